package rowinfo

import (
	"encoding/hex"
	"math/rand/v2"
	"strings"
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
		raw, err := hex.DecodeString(strings.ReplaceAll(body, " ", ""))
		if err != nil {
			t.Fatal(err)
		}
		if got, ok := SpaceID(&format.XRow{BodyRaw: raw}); got != want || ok != (want != 0) {
			t.Errorf("%s: got %d, %v; want %d", body, got, ok, want)
		}
	}
}

func TestTimestampSurvivesBeingATime(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 10000 {
		if want := 1e9 + 2e9*rng.Float64(); Seconds(Time(want)) != want {
			t.Fatalf("%f came back as %f", want, Seconds(Time(want)))
		}
	}
}
