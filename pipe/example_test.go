package pipe_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/pipe"
	"github.com/xlog/xlog/reader"
	"github.com/xlog/xlog/writer"
)

// Truncate a log at a recovery point.
func Example() {
	const name = "00000000000000000000.xlog"
	restored, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(restored)

	src, err := reader.Open("../testdata/3.8/synchro/"+name, reader.IgnoreMissingEOF())
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	dst, err := writer.Create(filepath.Join(restored, name), src.Meta())
	if err != nil {
		log.Fatal(err)
	}
	defer dst.Discard()

	// Rows 10 and 11 are one transaction, and one local row comes before them.
	var reached format.VClock
	if _, err := pipe.CopyRaw(src, dst, pipe.Through(format.VClock{1: 10}), pipe.WithReached(&reached)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(reached, dst.Close())
	// Output: {0: 1, 1: 11} <nil>
}
