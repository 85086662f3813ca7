package format_test

import (
	"maps"
	"testing"

	"github.com/xlog/xlog/format"
)

// vclockTexts maps a text to its usual form, or to "" if it is refused.
var vclockTexts = map[string]string{
	"{}": "{}", "{ }": "{}", "{0: 1, 1: 23}": "{0: 1, 1: 23}", " {10 :2,\t9: 0 , } ": "{9: 0, 10: 2}",
	"{1: 0, 1: 5}": "{1: 5}", "{31: 9223372036854775807}": "{31: 9223372036854775807}",
	"": "", "{": "", "1: 2": "", "{,}": "", "{1}": "", "{1: 2 3: 4}": "", "{1: 2,, 3: 4}": "", "{1: 2} x": "",
	"{1: 5, 1: 5}": "", "{32: 1}": "", "{-1: 1}": "", "{1: -1}": "", "{1: 9223372036854775808}": "",
	"{1: 9223372036854775807, 2: 1}": "",
}

func TestParseVClock(t *testing.T) {
	for text, want := range vclockTexts {
		if v, err := format.ParseVClock(text); (err != nil) != (want == "") || (v == nil) != (want == "") || err == nil && v.String() != want {
			t.Errorf("ParseVClock(%q) = %v, %v; want %q", text, v, err, want)
		}
	}
}

func TestVClocksArePartiallyOrdered(t *testing.T) {
	for _, tc := range []struct {
		a, b    format.VClock
		order   int
		ordered bool
	}{
		{nil, format.VClock{1: 0}, 0, true},
		{format.VClock{1: 2}, format.VClock{1: 2, 2: 1}, -1, true},
		{format.VClock{0: 1, 1: 2}, format.VClock{1: 2}, 1, true},
		{format.VClock{1: 2}, format.VClock{1: 1, 2: 1}, 0, false},
	} {
		order, ordered := tc.a.Compare(tc.b)
		reverse, _ := tc.b.Compare(tc.a)
		if order != tc.order || ordered != tc.ordered || reverse != -order {
			t.Errorf("%v against %v: %d, %v, and %d in reverse", tc.a, tc.b, order, ordered, reverse)
		}
	}
}

func FuzzParseVClock(f *testing.F) {
	for text := range vclockTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := format.ParseVClock(text); err == nil {
			if back, err := format.ParseVClock(v.String()); err != nil || !maps.Equal(back, v) || v.Signature() < 0 {
				t.Errorf("%v, with signature %d, came back as %v, %v", v, v.Signature(), back, err)
			}
		}
	})
}
