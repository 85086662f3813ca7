package main

import (
	"strings"
	"testing"
	"time"

	"github.com/xlog/xlog/backup"
)

func TestFindingsKeepUsersTextAsText(t *testing.T) {
	var text reportText
	text.findings([]backup.Finding{{Severity: backup.SeverityError, File: "a\x1b[2J\nverdict: restorable", Offset: 7, Message: "bad\xff", Advice: "fetch\r"}})
	want := `error: a\x1b[2J\nverdict: restorable: offset 7: bad\xff` + "\n" + `  what to do: fetch\r` + "\n"
	if text.String() != want {
		t.Errorf("got %q, want %q", text.String(), want)
	}
}

func TestProgressFollowsAGrowingTotal(t *testing.T) {
	var screen strings.Builder
	p := newProgress(&screen, "verify", 1)
	if p.setOf(10, 100); screen.Len() > 0 {
		t.Errorf("it drew %q before it was due", screen.String())
	}
	for total, want := range map[int64]string{1000: "50%", 2000: "25%"} {
		p.due = time.Time{}
		if p.setOf(500, total); !strings.Contains(screen.String(), want) {
			t.Errorf("got %q, want %s", screen.String(), want)
		}
	}
}
