// Command follow prints the committed transactions of a data directory as they are written, until Ctrl-C.
// It keeps its place in a cursor file, and goes on from there the next time.
//
//	go run ./examples/follow DIR CURSOR-FILE
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/signal"

	"github.com/xlog/xlog/follow"
	"github.com/xlog/xlog/format"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: follow DIR CURSOR-FILE")
	}
	if err := tail(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func tail(dir, cursorFile string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cursor, err := follow.LoadCursor(cursorFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // with no cursor, it starts at the oldest row
		return err
	}
	var f *follow.Follower
	save := func() error { return f.Cursor().Save(cursorFile) }
	f, err = follow.OpenDir(ctx, dir, format.FiletypeXLOG,
		follow.WithCursor(cursor), follow.WithCommittedOnly(), follow.WithOnCaughtUp(save))
	if err != nil {
		return err
	}
	defer f.Close()
	if err := save(); err != nil { // so that a crash does not move the start
		return err
	}
	for {
		tx, err := f.NextTx(ctx)
		if errors.Is(err, context.Canceled) {
			return save()
		}
		if err != nil {
			return err
		}
		fmt.Println(tx.Rows[0].Position(), "rows:", len(tx.Rows))
	}
}
