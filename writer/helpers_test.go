package writer_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/sample"
	"github.com/xlog/xlog/reader"
	"github.com/xlog/xlog/writer"
)

const fileName = "00000000000000000000.xlog"

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v\nwant %q, saying %q", err, kind, words)
	}
}

func toBuffer(t *testing.T, meta *format.Meta, opts ...writer.Option) (*writer.Writer, *bytes.Buffer) {
	t.Helper()
	buf := new(bytes.Buffer)
	w, err := writer.NewWriter(buf, meta, opts...)
	must(t, err)
	return w, buf
}

func create(t *testing.T, opts ...writer.Option) (*writer.Writer, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), fileName)
	w, err := writer.Create(path, sample.Meta(), opts...)
	must(t, err)
	t.Cleanup(func() { must(t, w.Discard()) })
	return w, path
}

func open(t *testing.T, data []byte) *reader.Reader {
	t.Helper()
	r, err := reader.NewReaderBytes(data, reader.AcceptV012())
	must(t, err)
	return r
}

func wantTxs(t *testing.T, data []byte, want ...[]format.XRow) {
	t.Helper()
	var got [][]format.XRow
	for tx, err := range open(t, data).Txs() {
		must(t, err)
		got = append(got, tx.Rows)
	}
	if len(got) != len(want) {
		t.Fatalf("got %d transactions, want %d", len(got), len(want))
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("transaction %d (-want +got):\n%s", i, cmp.Diff(want[i], got[i]))
		}
	}
}

func storedBlocks(t *testing.T, r *reader.Reader) (blocks [][]byte) {
	t.Helper()
	for {
		block, err := r.NextBlockRaw()
		if errors.Is(err, io.EOF) {
			return blocks
		}
		must(t, err)
		blocks = append(blocks, bytes.Clone(block))
	}
}

func rowsPerBlock(t *testing.T, data []byte) (counts []int) {
	t.Helper()
	for _, block := range storedBlocks(t, open(t, data)) {
		rows, _, err := format.DecodeTxBlock(block)
		must(t, err)
		counts = append(counts, len(rows))
	}
	return counts
}

// bare returns rows without their TSNs and commit flags.
func bare(rows ...format.XRow) []format.XRow {
	var out []format.XRow
	for _, row := range rows {
		row.TSN, row.Flags = 0, 0
		out = append(out, row)
	}
	return out
}

func wantNames(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, e := range entries {
		got = append(got, e.Name())
	}
	if !cmp.Equal(got, want) {
		t.Fatalf("the directory holds %q, want %q", got, want)
	}
}
