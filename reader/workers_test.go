package reader_test

import (
	"io"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/reader"
)

// A bubble fails the test if a goroutine started in it stays blocked.
func TestDroppedReaderLeavesNoGoroutine(t *testing.T) {
	f, _ := bigFile(t)
	synctest.Test(t, func(t *testing.T) {
		t.Helper()
		r, err := reader.NewReaderBytes(f.Sealed(), reader.WithWorkers(4))
		wantNoError(t, err)
		if !r.Scan() {
			t.Fatal(r.Err())
		}
	})
}

func TestOneWorkerStartsNoGoroutine(t *testing.T) {
	f, _ := bigFile(t)
	r := fromBytes(t, f.Sealed(), reader.WithWorkers(1))
	for before := runtime.NumGoroutine(); r.Scan(); {
		if now := runtime.NumGoroutine(); now > before {
			t.Fatalf("%d goroutines, up from %d", now, before)
		}
	}
	wantNoError(t, r.Err())
}

func TestPausedPipeDeliversWhatHasArrived(t *testing.T) {
	f, blocks := smallFile(t)
	data := f.Sealed()
	synctest.Test(t, func(t *testing.T) {
		t.Helper()
		pr, pw := io.Pipe()
		var got []format.XRow
		go func() {
			r, err := reader.NewReader(pr)
			for err == nil && r.ScanTx() {
				got = append(got, r.Tx()...)
			}
			if err != nil || r.Err() != nil {
				t.Error(err, r.Err())
			}
		}()
		for sent := 0; sent < len(data); {
			n, err := pw.Write(data[sent:min(sent+7, len(data))])
			wantNoError(t, err)
			sent += n
			synctest.Wait()
			wantRows(t, got, slices.Concat(blocks[:max(blockAt(f, sent), 0)]...))
		}
		wantNoError(t, pw.Close())
	})
}
