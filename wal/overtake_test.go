package wal_test

import (
	"testing"

	"github.com/xlog/xlog/wal"
)

// overtaken runs use once for each name that it lists. At that name, a
// writer takes a log of 7 transactions to last and prunes up to checkpoint.
func (k kit[T]) overtaken(t *testing.T, last, checkpoint int64, use func(dir string, enc wal.Encoding[T])) {
	t.Helper()
	for at, names := 1, 1; at <= names; at++ {
		disk := newDisk(t)
		l := k.open(t, disk, k.perFile)
		k.fill(t, l, 7)
		must(t, l.SaveCheckpoint(6))
		names = 0
		use(disk.Dir(), wal.OnListing(k.enc, func() {
			if names++; names == at {
				k.fill(t, l, last)
				must(t, l.SaveCheckpoint(checkpoint))
				_, err := l.Prune(0)
				must(t, err)
			}
		}))
	}
}

func TestPruningBesideAReaderIsNotTakenForDamage(t *testing.T) { both(t, overtake, overtake) }

func overtake[T any](t *testing.T, k kit[T]) {
	k.overtaken(t, 10, 9, func(dir string, enc wal.Encoding[T]) {
		if _, err := k.collect(wal.Read(dir, enc, wal.FromPosition(6))); err != nil {
			wantError(t, err, wal.ErrHistoryTruncated)
		}
	})
	k.overtaken(t, 13, 12, func(dir string, enc wal.Encoding[T]) {
		files, err := wal.Files(dir, enc)
		if must(t, err); len(files) == 0 {
			t.Fatal("no file is listed")
		}
		for _, f := range files {
			must(t, f.Err)
		}
		_, err = wal.Prunable(dir, enc, 0)
		must(t, err)
	})
}

// The reader is in a file that has gone, and the one that it finds next goes before it is opened.
func TestAReaderThatIsOvertakenTwiceReportsDeletedHistory(t *testing.T) {
	both(t, overtakeTwice, overtakeTwice)
}

func overtakeTwice[T any](t *testing.T, k kit[T]) {
	for _, first := range []int64{3, 6} {
		disk := newDisk(t)
		l := k.open(t, disk, k.perFile)
		prune := func(checkpoint int64) {
			k.fill(t, l, checkpoint+1)
			must(t, l.SaveCheckpoint(checkpoint))
			_, err := l.Prune(0)
			must(t, err)
		}
		k.fill(t, l, 3)
		var err error
		reading := false
		enc := wal.OnListing(k.enc, func() {
			if reading {
				prune(l.Checkpoint() + 3)
			}
		})
		for _, err = range wal.Read(disk.Dir(), enc, wal.FromBeginning()) {
			if !reading {
				prune(first)
				reading = true
			}
		}
		wantError(t, err, wal.ErrHistoryTruncated)
	}
}
