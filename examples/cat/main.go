// Command cat prints the requests in an xlog or snapshot, one a line.
//
//	go run ./examples/cat FILE
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/reader"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: cat FILE")
	}
	if err := cat(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func cat(path string) error {
	r, err := reader.Open(path)
	if err != nil {
		return err
	}
	defer r.Close()
	for row, err := range r.Rows() {
		if err != nil {
			return err // names the file, the offset and the last good row
		}
		text, err := describe(row)
		if err != nil {
			return r.RowError(row, err)
		}
		fmt.Println(row.Position(), text)
	}
	return nil
}

func describe(row format.XRow) (string, error) {
	name := format.TypeName(row.Type)
	switch row.Type {
	case iproto.IPROTO_INSERT, iproto.IPROTO_REPLACE, iproto.IPROTO_UPSERT, iproto.IPROTO_UPDATE, iproto.IPROTO_DELETE:
	default:
		return name, nil
	}
	body, err := format.DecodeDMLBody(row.Type, row.BodyRaw)
	if err != nil {
		return "", err
	}
	raw := body.Tuple
	if raw == nil {
		raw = body.Key
	}
	values, err := format.DecodeTuple(raw)
	return fmt.Sprintf("%s %d %q", name, body.SpaceID, fmt.Sprint(values)), err
}
