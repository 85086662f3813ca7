package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xlog/xlog/internal/rowinfo"
)

// A timeFlag is a time in any of the accepted spellings.
type timeFlag struct {
	text string // empty if the flag was not given

	// seconds compares with a row's timestamp. A timestamp copied from the output gives the very same number.
	seconds float64

	local time.Time // zero unless the text had no zone
}

var unixSeconds = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)

func (f *timeFlag) given() bool { return f.text != "" }

// time returns a time that the library compares with rows exactly as seconds would compare.
func (f *timeFlag) time() time.Time {
	t := rowinfo.Time(f.seconds)
	if short := t.Round(time.Microsecond); rowinfo.Seconds(short) == f.seconds {
		return short // it reads as typed in messages
	}
	return t
}

// echo says how a time with no zone was understood.
func (f *timeFlag) echo(con *console, flag string) {
	if !f.local.IsZero() {
		con.notef("--%s is local time: %s", flag, f.local.Format("2006-01-02 15:04:05.999999999 -07:00 MST"))
	}
}

func (f *timeFlag) Type() string { return "TIME" }

func (f *timeFlag) String() string { return f.text }

func (f *timeFlag) Set(s string) (err error) {
	*f, err = parseTime(s, time.Local)
	return err
}

func parseTime(s string, zone *time.Location) (timeFlag, error) {
	const wallClock = "2006-01-02T15:04:05"
	f, number := timeFlag{text: s}, s
	if !unixSeconds.MatchString(s) {
		text := strings.Replace(strings.ToUpper(s), " ", "T", 1)
		t, err := time.Parse(time.RFC3339, text)
		if err != nil {
			if t, err = time.ParseInLocation(wallClock, text, zone); err != nil {
				return timeFlag{}, errors.New(`a time is Unix seconds, RFC 3339 such as 2026-01-31T10:00:00Z, or local as "2026-01-31 10:00:00"`)
			}
			if typed, _ := time.Parse(wallClock, text); typed.Format(wallClock) != t.Format(wallClock) {
				return timeFlag{}, errors.New("the local clock skipped that time; give it with a zone, as RFC 3339")
			}
			f.local = t
		}
		if t.Unix() < 0 {
			return timeFlag{}, errors.New("the time is before 1970")
		}
		number = fmt.Sprintf("%d.%09d", t.Unix(), t.Nanosecond())
	}
	const latest = 1 << 53 // a time.Time holds it, and a timestamp counts whole seconds up to it
	var err error
	if f.seconds, err = strconv.ParseFloat(number, 64); err != nil || f.seconds > latest {
		return timeFlag{}, errors.New("the time is out of range")
	}
	return f, nil
}
