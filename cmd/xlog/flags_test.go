package main

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestTimeSpellings(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		text  string
		want  float64
		local bool
	}{
		{"1769853600", 1769853600, false},
		{"1798167091.2172687", 1798167091.2172687, false},
		{"2026-01-31T10:00:00Z", 1769853600, false},
		{"2026-01-31t10:00:00.05z", 1769853600.05, false},
		{"2026-01-31 13:00:00+03:00", 1769853600, false},
		{"2026-01-31 11:00:00", 1769853600, true},
		{"2026-01-31T11:00:00.25", 1769853600.25, true},
	} {
		if got, err := parseTime(tc.text, berlin); err != nil || got.seconds != tc.want || got.local.IsZero() == tc.local {
			t.Errorf("%s gave %+v, %v", tc.text, got, err)
		}
	}
	for text, want := range map[string]string{
		"":                     "Unix seconds",
		"nan":                  "Unix seconds",
		"2026-02-30 10:00:00":  "Unix seconds",
		"2026-03-29 02:30:00":  "skipped",
		"1969-01-01T00:00:00Z": "before 1970",
	} {
		if _, err := parseTime(text, berlin); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func TestSizeSpellings(t *testing.T) {
	for text, want := range map[string]sizeFlag{
		"100": 100, "4k": 4 << 10, "64MiB": 64 << 20, "1G": 1 << 30,
		"": 0, "0": 0, "-1": 0, "1.5G": 0, "1MB": 0, "GiB": 0, "99999999999999G": 0,
	} {
		var got sizeFlag
		if err := got.Set(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %d, %v; want %d", text, got, err, want)
		}
	}
}
