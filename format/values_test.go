package format_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/xlog/xlog/format"
)

func TestMapGet(t *testing.T) {
	m := format.Map{{"1", "text"}, {int64(1), "first"}, {int64(1), "second"}, {[]any{true}, "array"}, {uint64(math.MaxUint64), "huge"}, {nil, "nil"}}
	for _, tc := range []format.Pair{
		{"1", "text"}, {1, "first"}, {uint8(1), "first"}, {[]any{true}, "array"}, {uint64(math.MaxUint64), "huge"}, {nil, "nil"}, {-1, nil}, {1.0, nil},
	} {
		if got, ok := m.Get(tc.Key); got != tc.Value || ok != (tc.Value != nil) {
			t.Errorf("Get(%#v) = %v, %v; want %v", tc.Key, got, ok, tc.Value)
		}
	}
}

func TestDecimalConversions(t *testing.T) {
	d := decimal("-12.340")
	if d.Coefficient().Int64() != -12340 || d.Scale() != 3 || d.Float64() != -12.34 || !math.IsInf(decimal("1e400").Float64(), 1) {
		t.Errorf("%v has coefficient %v, scale %d and value %v", d, d.Coefficient(), d.Scale(), d.Float64())
	}
	var back format.Decimal
	text := must(json.Marshal(d))
	if err := json.Unmarshal(text, &back); string(text) != `"-12.340"` || back != d || err != nil {
		t.Errorf("the JSON %s reads back as %v, %v", text, back, err)
	}
	if err := back.UnmarshalText([]byte("1,5")); !errors.Is(err, format.ErrMalformed) || back != d {
		t.Errorf("bad text gives %v, %v", back, err)
	}
}

func TestDatetimeKeepsInstantAndZone(t *testing.T) {
	for want, zone := range map[string]*time.Location{
		"1970-01-01T00:00:00.500Z":              time.UTC,
		"1970-01-01T00:00:00.500 UTC":           time.FixedZone("UTC", 0),
		"1970-01-01T03:00:00.500 Europe/Moscow": time.FixedZone("Europe/Moscow", 3*3600),
		"1969-12-31T22:30:00.500-0130":          time.FixedZone("Nowhere", -90*60),
	} {
		at := time.Unix(0, 5e8).In(zone)
		d := must(format.NewDatetime(at))
		if d.String() != want || d.Time().Format(time.RFC3339Nano) != at.Format(time.RFC3339Nano) || must(format.NewDatetime(d.Time())) != d {
			t.Errorf("%v gives %v, and that %v; want %s", at, d, d.Time(), want)
		}
	}
	for _, at := range []time.Time{time.Unix(1<<50, 0).UTC(), time.Unix(0, 0).In(time.FixedZone("", 15*3600))} {
		if d, err := format.NewDatetime(at); !errors.Is(err, format.ErrMalformed) {
			t.Errorf("NewDatetime(%v) = %v, %v", at, d, err)
		}
	}
}

func TestValuesPrintAsText(t *testing.T) {
	for want, v := range map[string]fmt.Stringer{
		instance:                   format.UUID(sampleUUID),
		"ext(42, 01ff)":            format.Extension{Type: 42, Data: []byte{1, 0xff}},
		"1970-01-01T01:00:00+0100": format.Datetime{Offset: 60, Zone: 30000},
	} {
		if v.String() != want {
			t.Errorf("%#v prints as %s, want %s", v, v, want)
		}
	}
}

func TestPosErrorGivesPlaceAndKind(t *testing.T) {
	for want, last := range map[string]format.Position{"no row read": {}, "last good row 1:7": {ReplicaID: 1, LSN: 7}} {
		err := &format.PosError{File: "a.xlog", Offset: 90, Last: last, Err: format.ErrMalformed}
		if err.Error() != "a.xlog: offset 90 ("+want+"): malformed data" || !errors.Is(err, format.ErrMalformed) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}
