// Command fixuuid copies a journal file with another instance UUID in its header. That mends one file that
// does not match its directory. To give a whole instance a new identity, rows must change too: see xlog clone.
//
//	go run ./examples/fixuuid IN OUT UUID
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/google/uuid"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/tools"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: fixuuid IN OUT UUID")
	}
	id, err := uuid.Parse(os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	var old uuid.UUID
	err = tools.RewriteMeta(os.Args[1], os.Args[2], func(meta *format.Meta) *format.Meta {
		old, meta.InstanceUUID = meta.InstanceUUID, id
		return meta
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(old, "is now", id)
}
