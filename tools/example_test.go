package tools_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/reader"
	"github.com/xlog/xlog/tools"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	dst := filepath.Join(dir, "00000000000000000025.xlog")

	rename := tools.ReplaceInstanceUUID(uuid.MustParse("0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d"))
	renumber := tools.RemapVClock(map[uint32]uint32{1: 2})
	err = tools.RewriteMeta("../testdata/2.6/rotation/00000000000000000025.xlog", dst,
		func(meta *format.Meta) *format.Meta { return renumber(rename(meta)) })
	if err != nil {
		log.Fatal(err)
	}

	meta, err := reader.ReadHeader(dst)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(meta.InstanceUUID, meta.VClock)
	// Output: 0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d {2: 25}
}
