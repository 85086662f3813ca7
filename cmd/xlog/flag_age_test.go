package main

import (
	"testing"
	"time"
)

func TestAgeFlag(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "7d": 7 * day, "36h": 36 * time.Hour, "90m": 90 * time.Minute, "1.5d": 36 * time.Hour, "2w1d1h5s": 15*day + time.Hour + 5*time.Second,
	} {
		var f ageFlag
		if err := f.Set(text); err != nil || f.age != want {
			t.Errorf("%s gives %v, %v; want %v", text, f.age, err, want)
		}
	}
	for _, text := range []string{"", "7", "-1d", "d", "1M", "1mo", "1.2.3d", "999999d"} {
		if f := new(ageFlag); f.Set(text) == nil {
			t.Errorf("%q gives %v", text, f.age)
		}
	}
}
