package reader_test

import (
	"fmt"
	"log"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/reader"
)

func Example() {
	r, err := reader.Open("../testdata/3.8/synchro/00000000000000000037.xlog", reader.IgnoreMissingEOF())
	if err != nil {
		log.Fatal(err)
	}
	for tx, err := range r.Txs() {
		if err != nil {
			log.Fatal(err)
		}
		for _, row := range tx.Rows {
			fmt.Println(row.Position(), format.TypeName(row.Type))
		}
	}
	if err := r.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1:34 INSERT
	// 1:35 RAFT_CONFIRM
	// 1:36 INSERT
	// 1:37 UPDATE
	// 1:38 INSERT
}

func ExampleReader_Scan() {
	r, err := reader.OpenMmap("../testdata/3.8/bigtx/00000000000000000905.snap", reader.WithAliasBodies())
	if err != nil {
		log.Fatal(err)
	}
	var body format.DMLBody
	tuples := 0
	for r.Scan() {
		row := r.Row()
		if format.DecodeDMLBodyInto(&body, row.Type, row.BodyRaw) == nil && body.SpaceID == 512 {
			tuples++
		}
	}
	fmt.Println(tuples, r.Err(), r.Close())
	// Output: 803 <nil> <nil>
}
