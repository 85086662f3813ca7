package writer_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/reader"
	"github.com/xlog/xlog/writer"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "example")
	check(err)
	path := filepath.Join(dir, "00000000000000000000.xlog")

	w, err := writer.Create(path, &format.Meta{Filetype: format.FiletypeXLOG, InstanceUUID: uuid.New()})
	check(err)
	for i, name := range []string{"alpha", "beta"} {
		tuple, err := format.EncodeTuple(nil, i, name)
		check(err)
		body, err := format.EncodeDMLBody(nil, iproto.IPROTO_INSERT, format.DMLBody{SpaceID: 512, Tuple: tuple})
		check(err)
		check(w.WriteRow(format.XRow{Type: iproto.IPROTO_INSERT, ReplicaID: 1, LSN: int64(i + 1), BodyRaw: body}))
	}
	check(w.CommitTx())
	check(w.Close())

	r, err := reader.Open(path)
	check(err)
	tx, err := r.NextTx()
	check(err)
	fmt.Println(len(tx.Rows), "rows from LSN", tx.StartLSN)
	check(r.Close())
	check(os.RemoveAll(dir))
	// Output: 2 rows from LSN 1
}
