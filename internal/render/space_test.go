package render

import (
	"testing"

	"github.com/xlog/xlog/format"
)

func TestSpaceIDIsFoundInAnyPlaceAndWidth(t *testing.T) {
	for body, want := range map[string]uint64{
		"82 10cd0200 2190":              512,
		"83 219110 a11010 10ce00010000": 65536,
		"de0001 cc10 07":                7,
		"82 0210 0310":                  0,
		"81 10a161":                     0,
		"":                              0,
	} {
		if got, ok := SpaceID(&format.XRow{BodyRaw: unhex(body)}); got != want || ok != (want != 0) {
			t.Errorf("%s: got %d, %v; want %d", body, got, ok, want)
		}
	}
}
