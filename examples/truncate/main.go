// Command truncate copies an xlog up to the transaction that holds a position, block by block.
//
//	go run ./examples/truncate IN OUT '{1: 20}'
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/pipe"
	"github.com/xlog/xlog/reader"
	"github.com/xlog/xlog/writer"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: truncate IN OUT VCLOCK")
	}
	if err := truncate(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func truncate(in, out, position string) error {
	through, err := format.ParseVClock(position)
	if err != nil {
		return err
	}
	src, err := reader.Open(in, reader.IgnoreMissingEOF())
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := writer.Create(out, src.Meta())
	if err != nil {
		return err
	}
	defer dst.Discard() // harmless after Close

	var reached format.VClock
	if _, err := pipe.CopyRaw(src, dst, pipe.Through(through), pipe.WithReached(&reached)); err != nil {
		return err
	}
	if err := dst.Close(); err != nil { // only now does the file appear
		return err
	}
	fmt.Println(out, "ends at", reached)
	return nil
}
