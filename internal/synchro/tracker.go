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
	"cmp"
	"errors"
	"fmt"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/chain"
	"github.com/xlog/xlog/internal/rowinfo"
	"github.com/xlog/xlog/schema"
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

// A Start is what is known of the place where a Tracker begins. The zero value is the top of the first file.
type Start struct {
	// After is the position. The first transactions that are skipped count as seen if it covers them.
	After format.VClock
	// Settled says that nothing before the position can be rolled back, except for Waiting.
	// That is so at a snapshot. It need not be said for the empty vclock.
	Settled bool
	// Waiting has the Last of each synchronous transaction that is pending at the position, in order.
	Waiting []format.Position
	// Schema is the schema at the position. The Tracker takes it over and keeps it current.
	Schema *schema.Schema
	// Past, if set, is asked for what the Tracker turns out to need.
	Past Past
}

// A Past looks up what happened before a position.
type Past interface {
	// Waiting returns Start.Waiting for a position, and whether that can be known.
	Waiting(at format.VClock) ([]format.Position, bool)
	// Start returns a Start with a schema for the top of the file that begins at a position.
	Start(at format.VClock) (Start, error)
}

// A Tracker takes every transaction of a log, whole and in order, and releases them in the same order once
// they are decided. Whatever follows a pending one waits its turn, so the position after the last
// released transaction is always one to resume from. It keeps no rows that it was given.
//
// Where it is not known whether something was pending at the start, transactions that may be queued
// behind it are held until a later row shows that. The Past is asked before it comes to that.
//
// After an error the Tracker goes on with its best guess, which serves for the schema but not for fates.
// It is not safe for concurrent use.
type Tracker[T any] struct {
	queue[T]
	spaces

	path   string
	clock  chain.Clock // of all that was seen
	plain  chain.Clock // of the transactions that were taken to be committed at once
	placed bool        // clock is the position in the log
	begun  bool        // a transaction after the start was seen
	past   Past
	asked  bool // the Past has been asked what is waiting
}

// New returns a Tracker that begins at start.
func New[T any](start Start) *Tracker[T] {
	t := &Tracker[T]{past: start.Past}
	t.schema, t.keepSchema, t.unsure = start.Schema, start.Schema != nil, true
	if start.After != nil {
		t.place(chain.ClockOf(start.After))
	}
	if start.Settled {
		t.assume(start.Waiting)
	}
	return t
}

// Resume lets go of the schema where fates do not depend on it, unless keepSchema
// is set, and gives t a Past. It is for a Tracker that was brought to its start by Skip.
func (t *Tracker[T]) Resume(past Past, keepSchema bool) {
	t.past, t.keepSchema, t.begun = past, keepSchema, false
}

// place moves t to a position whose past it has not seen.
func (t *Tracker[T]) place(at chain.Clock) {
	t.clock, t.placed, t.asked = at, true, false
	t.horizon = at.Replicated()
	t.unsure = t.horizon != chain.Clock{}
	t.owner, t.ownerKnown = 0, !t.unsure
}

// Enter moves on to a file, whose header says how its synchronous transactions are marked.
// It fails if rows are missing before the file while a transaction is pending.
func (t *Tracker[T]) Enter(path string, meta *format.Meta) error {
	var err error
	t.path, t.marks = path, MarksOf(meta)
	if start := chain.ClockOf(meta.VClock); !t.placed {
		t.place(start)
	} else if !t.clock.Covers(start.Replicated()) {
		if e := t.firstPending(); e != nil {
			err = t.unknown("the rows after %v are missing, and %v was still pending", t.clock.VClock(), e.Last)
		}
		if t.place(t.clock.Max(start)); !t.keepSchema {
			t.schema = nil
		}
	}
	switch {
	case t.marks == Flags && !t.keepSchema:
		t.schema = nil
	case t.marks == Flags || t.schema != nil:
	case t.marks == NoFlags && t.past != nil:
		start, lookup := t.past.Start(meta.VClock)
		if t.schema = start.Schema; lookup != nil {
			t.schema, err = schema.New(), cmp.Or(err, lookup)
		} else if t.unsure && start.Settled && t.open == 0 {
			t.assume(start.Waiting)
		}
	default:
		t.schema = schema.New()
	}
	return err
}

// Pass takes tx if it is committed, is not a control row, and has nothing to wait for. Otherwise
// it does nothing and returns false, and tx goes to Add. It saves making a payload.
func (t *Tracker[T]) Pass(tx []format.XRow) bool {
	last := &tx[len(tx)-1]
	if len(t.items) > 0 || t.unsure || last.Flags&waitFlags != 0 || isControl(last.Type) || t.schema != nil && !t.ordinary(tx) {
		return false
	}
	at := lastOf(tx)
	t.advance(at)
	if last.Type != iproto.IPROTO_NOP || len(tx) > 1 {
		t.plain[at.ReplicaID] = at.LSN
	}
	return true
}

// Add takes the next transaction. Next returns the payload when its turn has come.
func (t *Tracker[T]) Add(tx []format.XRow, payload T) error {
	return t.add(tx, item[T]{Entry: Entry[T]{Payload: payload}})
}

// Skip is Add for a transaction that is not to be released, though it may decide or delay others.
func (t *Tracker[T]) Skip(tx []format.XRow) error {
	if at := lastOf(tx); !t.begun && (at.ReplicaID == 0 || at.LSN <= t.clock[at.ReplicaID]) || t.Pass(tx) {
		return nil
	}
	return t.add(tx, item[T]{hidden: true})
}

func (t *Tracker[T]) add(tx []format.XRow, it item[T]) error {
	last := &tx[len(tx)-1]
	it.Last, it.Fate = lastOf(tx), Committed
	defer t.advance(it.Last)
	if it.Control = isControl(last.Type); it.Control {
		err := t.control(last)
		t.push(it)
		return err
	}

	flagged := last.Flags&waitFlags != 0
	if flagged {
		t.marks = Flags // whatever the header says
	}
	it.Sync = last.Flags&iproto.IPROTO_FLAG_WAIT_ACK != 0
	var err error
	if t.schema != nil {
		var sync bool
		sync, it.ddl, err = t.follow(tx, flagged || t.open > 0 || t.marks != Flags && (t.unsure || len(tx) > 1))
		if errors.Is(err, errNoSpace) {
			err = t.unknown("%v", err)
		} else if err != nil {
			err = fmt.Errorf("%s: %w", t.path, err)
		}
		it.Sync = it.Sync || sync
	}

	// Without flags, all that is logged while the queue is not empty joins it.
	queued := flagged || t.marks == NoFlags || t.marks == Unstated && t.open > 0
	if queued && !it.Sync && t.unsure && t.open == 0 && !t.asked && t.past != nil && (!it.hidden || it.ddl != nil) {
		t.asked = true
		if waiting, ok := t.past.Waiting(t.clock.VClock()); ok {
			t.assume(waiting)
		}
	}
	switch {
	case it.Sync || queued && (t.open > 0 || t.unsure):
		it.Fate = Pending
	case replicatesData(tx):
		t.plain[it.Last.ReplicaID] = it.Last.LSN
		if !queued && t.syncs == 0 {
			t.confirm(0, 0) // it would have been queued if anything were pending
			t.unsure = false
			t.trim()
		}
	}
	t.push(it)
	return err
}

func (t *Tracker[T]) advance(at format.Position) {
	t.clock[at.ReplicaID], t.placed, t.begun = max(t.clock[at.ReplicaID], at.LSN), true, true
}

// control lets a row act on the queue.
func (t *Tracker[T]) control(row *format.XRow) error {
	if !rowinfo.IsSynchro(row.Type) {
		return nil
	}
	body, err := format.DecodeSynchroBody(row.BodyRaw)
	if err == nil && body.ReplicaID > format.MaxReplicaID {
		err = fmt.Errorf("%w: it names replica %d", format.ErrMalformed, body.ReplicaID)
	}
	if err != nil {
		return fmt.Errorf("%s: %s row %v: %w", t.path, format.TypeName(row.Type), row.Position(), err)
	}
	named := format.Position{ReplicaID: body.ReplicaID, LSN: body.LSN}
	if t.missed(row.Type, named) {
		err = t.unknown("row %v decides %v, which has no WAIT flag and was not known to be synchronous", row.Position(), named)
	}
	if !t.decide(row, body) {
		err = t.unknown("row %v discards what was pending after %v, and the log that shows what was is missing", row.Position(), named)
	}
	t.undo()
	t.trim()
	return err
}

// missed reports whether a row shows that a synchronous transaction was taken for an ordinary one.
func (t *Tracker[T]) missed(typ iproto.Type, named format.Position) bool {
	if t.marks == Flags || named.LSN > t.plain[named.ReplicaID] {
		return false
	}
	// A CONFIRM means that the guess was right, but with none recognised so far the next may not be.
	blind := t.marks == Unstated && t.owner == 0 && named.LSN > t.horizon[named.ReplicaID]
	return typ == iproto.IPROTO_RAFT_CONFIRM && blind || typ == iproto.IPROTO_RAFT_ROLLBACK && !t.holds(named)
}

// undo takes the schema back to before the changes that were rolled back, and repeats later ones that were not.
func (t *Tracker[T]) undo() {
	if t.schema == nil || !t.discarded {
		return
	}
	t.discarded = false
	undone := false
	for i := t.head; i < len(t.items); i++ {
		switch it := &t.items[i]; {
		case it.ddl == nil:
		case it.Fate == RolledBack:
			if !undone {
				t.schema, undone = it.ddl.before, true
			}
			it.ddl = nil
		case undone:
			it.ddl.redo(t.schema)
		}
	}
}

func (t *Tracker[T]) unknown(why string, args ...any) error {
	return fmt.Errorf("%s: %w: %s", cmp.Or(t.path, "log"), ErrUnknownFate, fmt.Sprintf(why, args...))
}

// Schema returns the schema after the last transaction that was taken, if Start had one. It includes
// pending changes until they are rolled back. The caller must not change it, and must ask again after each transaction.
func (t *Tracker[T]) Schema() *schema.Schema { return t.schema }

const waitFlags = iproto.IPROTO_FLAG_WAIT_SYNC | iproto.IPROTO_FLAG_WAIT_ACK

func isControl(t iproto.Type) bool {
	return t >= iproto.IPROTO_RAFT && (t == iproto.IPROTO_RAFT || rowinfo.IsSynchro(t))
}

// lastOf returns Entry.Last.
func lastOf(tx []format.XRow) format.Position {
	for i := len(tx) - 1; i >= 0; i-- {
		if row := &tx[i]; row.ReplicaID != 0 {
			return format.Position{ReplicaID: row.ReplicaID, LSN: row.LSN}
		}
	}
	return format.Position{LSN: tx[len(tx)-1].LSN}
}

// replicatesData is false for the transactions that may bypass the queue: those of only NOPs and local rows.
func replicatesData(tx []format.XRow) bool {
	for i := range tx {
		if tx[i].ReplicaID != 0 && rowinfo.IsData(tx[i].Type) {
			return true
		}
	}
	return false
}
