package rotate_test

import (
	"fmt"
	"log"
	"os"

	"github.com/google/uuid"
	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/rotate"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	// A nil start goes on wherever the chain in dir ends.
	w, err := rotate.New(dir, format.FiletypeXLOG, uuid.New(), nil, rotate.MaxFileSize(1024), rotate.PublishEarly())
	check(err)
	for key := range 50 {
		tuple, err := format.EncodeTuple(nil, key, "value")
		check(err)
		body, err := format.EncodeDMLBody(nil, iproto.IPROTO_INSERT, format.DMLBody{SpaceID: 512, Tuple: tuple})
		check(err)
		check(w.WriteTx([]format.XRow{{Type: iproto.IPROTO_INSERT, ReplicaID: 1, LSN: w.VClock()[1] + 1, BodyRaw: body}}))
	}
	check(w.Close())

	files, err := os.ReadDir(dir)
	check(err)
	for _, file := range files {
		fmt.Println(file.Name())
	}
	fmt.Println(w.VClock())
	// Output:
	// 00000000000000000000.xlog
	// 00000000000000000024.xlog
	// 00000000000000000048.xlog
	// {1: 50}
}
