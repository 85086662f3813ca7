// Command wal keeps counters in a durable log. It rebuilds them from the log, then adds 1 to each that is named.
//
//	go run ./examples/wal DIR NAME...
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/xlog/xlog/ndjson"
	"github.com/xlog/xlog/wal"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: wal DIR NAME...")
	}
	if err := count(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func count(dir string, names []string) error {
	l, err := wal.Open(dir, wal.NDJSON)
	if err != nil {
		return err
	}
	defer l.Close()

	counters := map[string]int64{}
	for tx, err := range l.Replay() {
		if err != nil {
			return err
		}
		for _, change := range tx.Items {
			counters[change.ID] = change.Version
		}
	}

	var changes []ndjson.Change
	for _, name := range names {
		counters[name]++
		changes = append(changes, ndjson.Change{Op: ndjson.Put, ID: name, Version: counters[name], Doc: []byte("{}")})
	}
	// Once Append returns, all of the changes are on disk. A crash before that keeps all or none.
	number, err := l.Append(context.Background(), changes...)
	if err != nil {
		return err
	}
	fmt.Println("transaction", number, counters)
	return l.Close()
}
