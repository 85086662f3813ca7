package rotor_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/chain"
	"github.com/xlog/xlog/internal/fsys"
	"github.com/xlog/xlog/internal/fsys/faultfs"
	"github.com/xlog/xlog/internal/rotor"
	"github.com/xlog/xlog/internal/sample"
	"github.com/xlog/xlog/internal/sink"
)

func TestABatchIsOneBlockOneWriteAndOneSync(t *testing.T) {
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	disk := faultfs.Wrap(t, t.TempDir())
	cfg := rotor.Config{Dir: disk.Dir(), Instance: sample.Instance, MaxFileSize: 1000, Live: true}
	cfg.Sink = sink.Config{FS: disk, Preallocate: 1 << 20, DraftOptions: fsys.DraftOptions{Sync: fsys.SyncData}}
	r, err := rotor.Open(cfg)
	must(err, r.WriteTx(sample.Rows(1, 1, 1), rotor.Batch), r.Sync(), r.RotateIfFull())

	const last = 10000 // far past both the file's limit and a usual block
	before := disk.Count()
	for lsn := int64(2); lsn <= last; lsn++ {
		must(r.WriteTx(sample.Rows(1, lsn, lsn), rotor.Batch))
	}
	must(r.Flush(), r.Sync())
	ops := disk.Ops()[before:]
	if len(ops) != 2 || ops[0].Kind != faultfs.Write || !ops[1].DataOnly || disk.Count(faultfs.Allocate) != 1 {
		t.Fatalf("the batch took %+v, after %d allocations", ops, disk.Count(faultfs.Allocate))
	}
	rows, _, err := format.DecodeTxBlock(sample.Load(t, ops[0].Path)[ops[0].Offset:])
	if must(err); len(rows) != last-1 {
		t.Errorf("the block has %d rows", len(rows))
	}

	must(r.RotateIfFull(), r.WriteTx(sample.Rows(1, last+1, last+1), rotor.Batch), r.Close())
	var names []string
	for _, op := range disk.Ops(faultfs.Rename) {
		names = append(names, op.To)
	}
	if want := []string{disk.Path(chain.FileName(0, format.FiletypeXLOG)), disk.Path(chain.FileName(last, format.FiletypeXLOG))}; !slices.Equal(names, want) {
		t.Errorf("the files are %q, want %q", names, want)
	}
}
