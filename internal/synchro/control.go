package synchro

import (
	"fmt"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/rowinfo"
)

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
