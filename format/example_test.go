package format_test

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/tarantool/go-iproto"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/xlog/xlog/format"
)

// A row is built from the inside out: tuple, body, row, block. Decoding goes the other way.
func Example() {
	tuple, err := format.EncodeTuple(nil, 1, "alpha")
	if err != nil {
		log.Fatal(err)
	}
	body, err := format.EncodeDMLBody(nil, iproto.IPROTO_INSERT, format.DMLBody{SpaceID: 512, Tuple: tuple})
	if err != nil {
		log.Fatal(err)
	}
	row := format.XRow{Type: iproto.IPROTO_INSERT, ReplicaID: 1, LSN: 4, BodyRaw: body}
	block, err := format.EncodeTxBlock(nil, []format.XRow{row}, format.Compression{})
	if err != nil {
		log.Fatal(err)
	}

	rows, _, err := format.DecodeTxBlock(block)
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range rows {
		dml, err := format.DecodeDMLBody(row.Type, row.BodyRaw)
		if err != nil {
			log.Fatal(err)
		}
		values, err := format.DecodeTuple(dml.Tuple)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(row.Position(), format.TypeName(row.Type), dml.SpaceID, values)
	}
	// Output: 1:4 INSERT 512 [1 alpha]
}

func ExampleDecodeMeta() {
	data, err := os.ReadFile("../testdata/3.8/types/00000000000000000051.snap")
	if err != nil {
		log.Fatal(err)
	}
	meta, _, err := format.DecodeMeta(data)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(meta.Filetype, meta.Version, meta.VClock)
	// Output: SNAP 3.8.0-0-gdce7be8a79 {1: 51}
}

func ExampleEncodeTuple() {
	price, err := format.ParseDecimal("9.90")
	if err != nil {
		log.Fatal(err)
	}
	at := time.Date(2024, 2, 29, 12, 0, 0, 0, time.UTC)
	tuple, err := format.EncodeTuple(nil, 1, price, at, map[string]int{"size": 42})
	if err != nil {
		log.Fatal(err)
	}
	values, err := format.DecodeTuple(tuple)
	if err != nil {
		log.Fatal(err)
	}
	for _, v := range values {
		fmt.Printf("%T %v\n", v, v)
	}
	// Output:
	// int64 1
	// format.Decimal 9.90
	// format.Datetime 2024-02-29T12:00:00Z
	// format.Map [{size 42}]
}

func ExampleDecodeTuple_struct() {
	tuple := []byte("\x93\x07\xa3tea\xd6\x01\x02\x01\x23\x4c")
	var item struct {
		ID    uint64
		Name  string
		Price format.Decimal
	}
	if err := msgpack.Unmarshal(tuple, &item); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", item)
	// Output: {ID:7 Name:tea Price:12.34}
}

func ExampleDecodeUpdateOps() {
	raw, err := format.EncodeTuple(nil, []any{"+", 2, 10}, []any{"=", "address.city", "Oslo"})
	if err != nil {
		log.Fatal(err)
	}
	ops, err := format.DecodeUpdateOps(raw)
	if err != nil {
		log.Fatal(err)
	}
	for _, op := range ops {
		fmt.Printf("%c field %d, path %q, argument %x\n", op.Op, op.Field, op.Path, op.Arg)
	}
	// Output:
	// + field 2, path "", argument 0a
	// = field 0, path "address.city", argument a44f736c6f
}

func ExampleVClock_Compare() {
	v, err := format.ParseVClock("{0: 1, 1: 20, 2: 7}")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(v.Signature())
	fmt.Println(v.Compare(format.VClock{1: 20}))
	fmt.Println(v.Compare(format.VClock{1: 21}))
	// Output:
	// 28
	// 1 true
	// 0 false
}
