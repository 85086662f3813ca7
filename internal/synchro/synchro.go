// Package synchro tracks the queue of synchronous transactions along a log.
//
// Tarantool logs such a transaction before it is decided. It stays in the file when it is rolled
// back, and so does each transaction that was queued behind it. A Tracker holds them until a
// CONFIRM, ROLLBACK, PROMOTE or DEMOTE row gives their fate. Package history starts one
// at any position of a directory.
//
//	err := t.Enter(path, meta) // for each file
//	for each transaction tx of the file {
//		if !wanted(tx) {
//			err = t.Skip(tx)
//		} else if t.Pass(tx) {
//			use(tx)
//		} else {
//			err = t.Add(tx, clone(tx))
//		}
//		for e, ok := t.Next(); ok; e, ok = t.Next() {
//			if e.Fate == synchro.Committed && !e.Control {
//				use(e.Payload)
//			}
//		}
//	}
package synchro

import (
	"errors"

	"github.com/xlog/xlog/format"
)

// ErrUnknownFate reports that the files at hand do not show whether a transaction was committed.
var ErrUnknownFate = errors.New("cannot tell which transactions were committed")

// A Fate is what became of a transaction.
type Fate uint8

// The fates.
const (
	Pending Fate = iota
	Committed
	RolledBack
)

func (f Fate) String() string { return [...]string{"pending", "committed", "rolled back"}[f] }

// An Entry is a transaction that was added to a Tracker.
type Entry[T any] struct {
	Payload T
	Fate    Fate
	// Last is the last row that is not local, by which CONFIRM and ROLLBACK name
	// the transaction, or the last row if all are local.
	Last format.Position
	// Sync means that it needs a quorum itself, rather than waiting behind one that does.
	Sync bool
	// Control means that it is a RAFT, PROMOTE, DEMOTE, CONFIRM or ROLLBACK row. Those are always Committed.
	Control bool
}
