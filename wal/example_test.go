package wal_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/ndjson"
	"github.com/xlog/xlog/wal"
)

// A store keeps the version of each document, and refuses a change that does not follow it.
func Example() {
	dir, err := os.MkdirTemp("", "wal")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	l, err := wal.Open(dir, wal.NDJSON)
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	versions := map[string]int64{}
	apply := func(tx wal.Tx[ndjson.Change]) {
		for _, c := range tx.Items {
			versions[c.ID] = c.Version
		}
	}
	for tx, err := range l.Replay() {
		if err != nil {
			log.Fatal(err)
		}
		apply(tx)
	}
	l.SetCheck(func(tx wal.Tx[ndjson.Change]) error {
		for _, c := range tx.Items {
			if c.Version != versions[c.ID]+1 {
				return fmt.Errorf("%s is at version %d", c.ID, versions[c.ID])
			}
		}
		apply(tx)
		return nil
	})

	for _, version := range []int64{1, 1, 2} {
		change := ndjson.Change{Op: ndjson.Put, ID: "c1", Version: version, Doc: []byte(`{"status":"answered"}`)}
		fmt.Println(l.Append(context.Background(), change))
	}
	// Output:
	// 1 <nil>
	// 0 c1 is at version 1
	// 2 <nil>
}

// In the xlog encoding the items are rows, which get their LSNs from the log.
func Example_xlog() {
	dir, err := os.MkdirTemp("", "wal")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	l, err := wal.Open(dir, wal.Xlog)
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	tuple, err := format.EncodeTuple(nil, "c1", "answered")
	if err != nil {
		log.Fatal(err)
	}
	body, err := format.EncodeDMLBody(nil, iproto.IPROTO_REPLACE, format.DMLBody{SpaceID: 512, Tuple: tuple})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := l.Append(context.Background(), format.XRow{Type: iproto.IPROTO_REPLACE, BodyRaw: body}); err != nil {
		log.Fatal(err)
	}

	for tx, err := range l.Replay() {
		if err != nil {
			log.Fatal(err)
		}
		row := tx.Items[0]
		dml, err := format.DecodeDMLBody(row.Type, row.BodyRaw)
		if err != nil {
			log.Fatal(err)
		}
		fields, err := format.DecodeTuple(dml.Tuple)
		fmt.Println(row.LSN, dml.SpaceID, fields, err)
	}
	// Output: 1 512 [c1 answered] <nil>
}
