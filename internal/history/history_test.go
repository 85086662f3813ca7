package history_test

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xlog/xlog/dir"
	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/chain"
	"github.com/xlog/xlog/internal/corpus"
	"github.com/xlog/xlog/internal/history"
	"github.com/xlog/xlog/internal/synchro"
	"github.com/xlog/xlog/reader"
)

// A logged is a transaction with its file and the position before it.
type logged struct {
	rows   []format.XRow
	path   string
	meta   *format.Meta
	before format.VClock
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func readLog(path string) (log []logged) {
	for _, file := range must(dir.OpenDir(path, format.FiletypeXLOG)).Files() {
		r := must(file.Open(reader.IgnoreMissingEOF()))
		clock := chain.ClockOf(file.VClock)
		for {
			tx, err := r.NextTx()
			if err == io.EOF {
				break
			}
			log = append(log, logged{must(tx, err).Rows, file.Path, r.Meta(), clock.VClock()})
			clock.Follow(tx.Rows)
		}
		must(0, r.Close())
	}
	return log
}

// track feeds log to t, skipping what is before from, and returns the fate of each transaction in the order of release.
func track(t *synchro.Tracker[int], log []logged, from int) (fates []string, err error) {
	note := func(i int, fate synchro.Fate) {
		fates = append(fates, fmt.Sprint(log[i].rows[0].Position(), " ", fate))
	}
	for i, tx := range log {
		if i == 0 || tx.path != log[i-1].path {
			if err := t.Enter(tx.path, tx.meta); err != nil {
				return fates, err
			}
		}
		if i < from {
			err = t.Skip(tx.rows)
		} else if t.Pass(tx.rows) {
			note(i, synchro.Committed)
		} else {
			err = t.Add(tx.rows, i)
		}
		if err != nil {
			return fates, err
		}
		for e, ok := t.Next(); ok; e, ok = t.Next() {
			note(e.Payload, e.Fate)
		}
	}
	for _, e := range t.Held() {
		note(e.Payload, e.Fate)
	}
	return fates, nil
}

// labelled returns the fates that the workloads wrote into their own tuples.
func labelled(log []logged) (fates []string) {
	for _, tx := range log {
		fate := synchro.Committed
		if body := string(tx.rows[0].BodyRaw); strings.Contains(body, "rolled back") {
			fate = synchro.RolledBack
		} else if strings.Contains(body, "unconfirmed") {
			fate = synchro.Pending
		}
		fates = append(fates, fmt.Sprint(tx.rows[0].Position(), " ", fate))
	}
	return fates
}

// checkEveryStart primes a tracker before each transaction in turn.
func checkEveryStart(t *testing.T, path string) {
	log := readLog(path)
	want := labelled(log)
	for i, tx := range log {
		top := i
		for top > 0 && log[top-1].path == tx.path {
			top--
		}
		for _, first := range []int{i, top} {
			tracker, err := history.Prime[int](t.Context(), history.Source{Logs: path}, tx.before)
			if err != nil {
				t.Fatalf("after %v: %v", tx.before, err)
			}
			got, err := track(tracker, log[first:], i-first)
			if diff := cmp.Diff(want[i:], got); err != nil || diff != "" {
				t.Fatalf("after %v, in %s, skipping %d: %v\n%s", tx.before, filepath.Base(tx.path), i-first, err, diff)
			}
		}
	}
}

func TestFatesAreRightFromEveryStart(t *testing.T) {
	for _, name := range []string{
		"2.6/synchro", "2.11/synchro", "3.8/synchro", "3.8/sortdata", "2.6/multimaster/b",
		"2.11/failover/a", "2.11/failover/b", "3.8/failover/a", "3.8/failover/b",
	} {
		t.Run(name, func(t *testing.T) { checkEveryStart(t, corpus.Path(name)) })
	}
}
