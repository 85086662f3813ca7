//go:build unix

package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xlog/xlog/follow"
	"github.com/xlog/xlog/internal/corpus"
	"github.com/xlog/xlog/internal/sample"
)

func savedLSN(t *testing.T, path string) int64 {
	t.Helper()
	cursor, err := follow.LoadCursor(path)
	must(t, err)
	return cursor.Position()[1]
}

func TestTailPrintsAtOnceAndResumesAfterInterrupt(t *testing.T) {
	log := sample.NewFile(t, sample.Meta()).Block(sample.Row(1, 1))
	path := sample.Save(t, "00000000000000000000.xlog", log.Bytes)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer file.Close()
	write := func(lsn int64) {
		end := len(log.Bytes)
		_, err := file.Write(log.Block(sample.Row(1, lsn)).Bytes[end:])
		must(t, err)
	}
	dir := filepath.Dir(path)
	cursor := filepath.Join(dir, "cursors", "feed.cursor")

	p := start(t, "tail", "--from-head", "--cursor", cursor, "--format", "json", dir)
	p.wantLine(t, `"lsn":1`)
	write(2)
	p.wantLine(t, `"lsn":2`)
	must(t, p.Process.Signal(os.Interrupt))
	p.wantQuietExit(t, 130)

	write(3)
	p = start(t, "tail", "--cursor", cursor, "--format", "json", dir)
	p.wantLine(t, `"lsn":3`)
	must(t, p.Process.Signal(os.Interrupt))
	if p.wantQuietExit(t, 130); savedLSN(t, cursor) != 3 {
		t.Errorf("the cursor is at %d", savedLSN(t, cursor))
	}
}

func TestTailSavesNoCursorForRowsThatWereNotWritten(t *testing.T) {
	cursor := filepath.Join(t.TempDir(), "c")
	p := start(t, "tail", "--from-head", "--cursor", cursor, "--format", "json", longLog(t))
	p.wantLine(t, `"lsn":1`)
	must(t, p.pipe.Close())
	if p.wantQuietExit(t, 141); savedLSN(t, cursor) != 0 {
		t.Errorf("the cursor is at %d", savedLSN(t, cursor))
	}
}

func TestTailCommitted(t *testing.T) {
	p := start(t, "tail", "--from-head", "--committed", "--format", "json", corpus.Path("2.6/synchro"))
	var text string
	for !strings.Contains(text, "after snapshot") {
		line, err := p.out.ReadString('\n')
		must(t, err)
		text += line
	}
	must(t, p.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(p.out)
	must(t, err)
	if p.wantQuietExit(t, 130); len(rest) > 0 || strings.Contains(text, "rolled back") || !strings.Contains(text, "confirmed late") {
		t.Errorf("got %s%s", text, rest)
	}
}
