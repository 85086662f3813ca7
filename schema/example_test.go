package schema_test

import (
	"fmt"
	"log"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/reader"
	"github.com/xlog/xlog/schema"
)

// Find the spaces that lost their tuples, under the names that they had then.
func Example() {
	snap, err := reader.Open("../testdata/2.11/basic/00000000000000000077.snap")
	if err != nil {
		log.Fatal(err)
	}
	defer snap.Close()
	s, err := schema.Load(snap)
	if err != nil {
		log.Fatal(err)
	}

	r, err := reader.Open("../testdata/2.11/basic/00000000000000000077.xlog")
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	for row, err := range r.Rows() {
		if err != nil {
			log.Fatal(err)
		}
		if kind, id := schema.Classify(row); kind == schema.KindTruncate || kind == schema.KindDrop {
			fmt.Println(kind, s.Space(id).Name)
		}
		if err := s.Apply(row); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// truncate queue
	// truncate queue
	// drop doomed
	// drop doomed
}

func ExampleSpace_After() {
	snap, err := reader.Open("../testdata/2.11/basic/00000000000000000134.snap")
	if err != nil {
		log.Fatal(err)
	}
	defer snap.Close()
	s, err := schema.Load(snap)
	if err != nil {
		log.Fatal(err)
	}

	old, _ := format.EncodeTuple(nil, 4, "resize", 2)
	ops, _ := format.EncodeTuple(nil, []any{"+", "count", 1}, []any{"=", "note", "retried"})
	tuple, err := s.SpaceByName("jobs").After(old, iproto.IPROTO_UPDATE, format.DMLBody{Ops: ops}, snap.Meta().Version)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(format.DecodeTuple(tuple))
	// Output: [4 resize 3 retried] <nil>
}
