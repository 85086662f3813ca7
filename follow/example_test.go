package follow_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"

	"github.com/xlog/xlog/follow"
	"github.com/xlog/xlog/follow/notify"
	"github.com/xlog/xlog/format"
)

// Row 1:10 is in a transaction that begins with 1:9.
func ExampleDir() {
	ctx := context.Background()
	for row, err := range follow.Dir(ctx, "../testdata/3.8/rotation", format.FiletypeXLOG, follow.WithStartLSN(1, 10)) {
		if err != nil {
			log.Fatal(err)
		}
		if fmt.Println(row.Position()); row.LSN == 11 {
			break
		}
	}
	// Output:
	// 1:9
	// 1:10
	// 1:11
}

// A consumer that can be stopped at any moment, and goes on where it was.
func ExampleFollower() {
	ctx := context.Background()
	saved, err := follow.LoadCursor("feed.cursor")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Fatal(err)
	}
	watcher := notify.New()
	defer watcher.Close()
	f, err := follow.OpenDir(ctx, "/var/lib/tarantool", format.FiletypeXLOG,
		follow.WithCursor(saved), follow.WithCommittedOnly(), follow.WithWatcher(watcher))
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	for {
		// Saving before the first wait too keeps the start.
		if err := f.Cursor().Save("feed.cursor"); err != nil {
			log.Fatal(err)
		}
		tx, err := f.NextTx(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(tx.StartLSN)
	}
}
