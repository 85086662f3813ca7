package format_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/xlog/xlog/format"
)

func tuple(values ...any) []byte { return must(format.EncodeTuple(nil, values...)) }

var sampleOps = tuple([]any{"=", 2, nil}, []any{"#", -1, 1}, []any{"+", "a.b[2]", 5}, []any{":", 3, -1, 0, "X"})

func TestOperationsDecode(t *testing.T) {
	want := []format.UpdateOp{
		{Op: '=', Field: 2, Arg: unhex("c0")},
		{Op: '#', Field: -1, Arg: unhex("01")},
		{Op: '+', Path: "a.b[2]", Arg: unhex("05")},
		{Op: ':', Field: 3, SplicePos: -1, Arg: unhex("a158")},
	}
	if got, err := format.DecodeUpdateOps(sampleOps); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("DecodeUpdateOps = %+v, %v", got, err)
	}
	for name, tc := range map[string]struct {
		ops  []byte
		want [][]format.UpdateOp
	}{
		"one flat list": {sampleOps, [][]format.UpdateOp{want}},
		"lists":         {slices.Concat(unhex("93 90"), sampleOps, sampleOps), [][]format.UpdateOp{{}, want, want}},
		"none":          {unhex("90"), nil},
	} {
		if got, err := format.DecodeVyUpsertOps(tc.ops); err != nil || !reflect.DeepEqual(got, tc.want) {
			t.Errorf("%s: DecodeVyUpsertOps = %+v, %v", name, got, err)
		}
	}
}

func TestBadOperationsNameTheirCause(t *testing.T) {
	set := []any{"=", 1, 1}
	for want, ops := range map[string][]byte{
		"operation 2: it is empty":          tuple(set, []any{}),
		`unknown operator "?"`:              tuple([]any{"?", 1, 1}),
		"takes 5 items, not 3":              tuple([]any{":", 1, 1}),
		"takes 3 items, not 4":              tuple([]any{"=", 1, 1, 1}),
		"the field name is empty":           tuple([]any{"=", "", 1}),
		"found a float64":                   tuple([]any{"=", 1.5, 1}),
		"4001 exceed the limit of 4000":     tuple(slices.Repeat([]any{set}, 4001)...),
		"cut short":                         unhex("dd7fffffff"),
		"bytes follow":                      append(tuple(set), 0),
		"found a map where an array belong": unhex("80"),
	} {
		_, err := format.DecodeUpdateOps(ops)
		_, vyErr := format.DecodeVyUpsertOps(ops)
		for _, err := range []error{err, vyErr} {
			if !errors.Is(err, format.ErrMalformed) || !strings.Contains(err.Error(), want) {
				t.Errorf("error %v, want %q", err, want)
			}
		}
	}
}

func FuzzDecodeUpdateOps(f *testing.F) {
	f.Add(sampleOps)
	f.Add(append(unhex("91"), sampleOps...))
	f.Fuzz(func(t *testing.T, ops []byte) {
		list, err := format.DecodeUpdateOps(ops)
		lists, vyErr := format.DecodeVyUpsertOps(ops)
		if err != nil && !errors.Is(err, format.ErrMalformed) || vyErr != nil && !errors.Is(vyErr, format.ErrMalformed) {
			t.Errorf("an error of no known kind: %v, %v", err, vyErr)
		}
		if len(list) > 0 && !reflect.DeepEqual(lists, [][]format.UpdateOp{list}) {
			t.Errorf("%+v reads in a run file as %+v, %v", list, lists, vyErr)
		}
	})
}
