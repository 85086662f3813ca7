package main

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressWaitsASecondAndMakesWayForNotes(t *testing.T) {
	for _, total := range []int64{1000, 0} {
		synctest.Test(t, func(t *testing.T) {
			var screen bytes.Buffer
			con := &console{stderr: &screen, progress: newProgress(&screen, "job", total)}
			time.Sleep(progressDelay - time.Millisecond)
			con.progress.set(100)
			if con.progress.erase(); screen.Len() > 0 {
				t.Fatalf("shown early: %q", &screen)
			}
			time.Sleep(time.Millisecond)
			if con.progress.set(500); !strings.Contains(screen.String(), "job") || !strings.Contains(screen.String(), "500") {
				t.Fatalf("not shown: %q", &screen)
			}
			if con.notef("a note"); !strings.HasSuffix(screen.String(), " \rxlog: a note\n") {
				t.Errorf("not erased: %q", &screen)
			}
		})
	}
}

func TestProgressNeedsATerminal(t *testing.T) {
	con := &console{stderr: new(bytes.Buffer)}
	if p := con.startProgress("job", 10); p != nil {
		t.Errorf("got %+v", p)
	}
}
