package event

import (
	"context"
	"fmt"
	"math"

	"github.com/google/uuid"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/chain"
	"github.com/xlog/xlog/internal/rowinfo"
	"github.com/xlog/xlog/schema"
)

// A File is a file whose rows are about to be described.
type File struct {
	Name string // for messages
	Path string // blank for a stream, which cannot be opened again and has no directory
	Meta *format.Meta
}

// A Config sets up a Namer.
type Config struct {
	// SnapDir is where the snapshots are. If it is blank, they are with each log.
	SnapDir string
	// Note is told, once for each kind of doubt, where names are missing or may be wrong.
	// If it is nil, names are not wanted: no other file is read, and they are learnt from the rows alone.
	Note func(message string)
}

// A Namer describes the rows of one file after another, which need not continue each other.
// It must be given every row, in order. It is not safe for concurrent use.
type Namer struct {
	cfg   Config
	file  File
	event Event
	noted map[string]bool

	schema  *schema.Schema // as of the last row
	learns  bool           // rows change it
	partial bool           // it lacks spaces, and that has been said
	fates   fates

	inLog    bool // the file is an xlog, in which clock is the position
	instance uuid.UUID
	clock    chain.Clock
}

// NewNamer returns a Namer that has yet to enter a file.
func NewNamer(cfg Config) *Namer {
	return &Namer{cfg: cfg, schema: schema.New(), noted: map[string]bool{}}
}

// Enter moves to the top of a file. A log that continues the last one keeps its schema; another has it looked
// up, and a snapshot describes itself. The lack of a schema is a note, so the only error is that of ctx.
func (n *Namer) Enter(ctx context.Context, f File) error {
	continues := n.inLog && f.Meta.Filetype == format.FiletypeXLOG && f.Meta.InstanceUUID == n.instance &&
		chain.ClockOf(f.Meta.VClock).Replicated() == n.clock.Replicated()
	if !continues || n.partial && n.hasSnapshotAtTop(f) {
		return n.Seek(ctx, f, f.Meta.VClock)
	}
	n.Continue(f)
	return nil
}

// Continue is Enter for a log that is known to continue the last one.
func (n *Namer) Continue(f File) {
	n.file = f
	if before := n.fates.enter(f); before != nil {
		n.schema = before
	}
}

// Seek is Enter for the rows after a position in f, whatever came before.
func (n *Namer) Seek(ctx context.Context, f File, after format.VClock) error {
	n.Finish()
	n.file, n.instance, n.clock = f, f.Meta.InstanceUUID, chain.ClockOf(after)
	n.inLog = f.Meta.Filetype == format.FiletypeXLOG
	n.schema, n.learns, n.partial, n.fates = schema.New(), true, false, fates{}
	switch {
	case n.inLog:
		tracker, err := n.lookUp(ctx, f, after)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if n.partial = err != nil; n.partial {
			n.note("schema in "+f.dir(), "%s: %v; spaces and fields go by number unless the log defines them (--snap-dir says where the snapshots are)", f.Name, err)
		}
		n.schema, n.fates.tracker = tracker.Schema().Clone(), tracker
		n.fates.enter(f)
	case f.Meta.Filetype == format.FiletypeSNAP && f.Path != "":
		// Reading ahead names the rows that come before the definitions. Damage is reported when reading gets there.
		if s, err := loadSnapshot(f.Path); err == nil {
			n.schema, n.learns = s, false
		}
	}
	return nil
}

// CommittedOnly says, after a Seek, that the rows to come lack rolled-back transactions and the rows that decide fates.
func (n *Namer) CommittedOnly() { n.fates = fates{} }

// Lost says that rows of the file were skipped.
func (n *Namer) Lost() {
	n.note("lost", "%s: names after the damage are out of date if the lost rows changed the schema", n.file.Name)
	n.instance = uuid.Max // no file continues this one
}

// Finish notes the shown transactions that were never confirmed or rolled back. It is for the end of the input.
func (n *Namer) Finish() {
	if open := n.fates.undecided(); len(open) > 0 {
		n.note("undecided in "+n.file.Name, "%s: the log ends before it confirms or rolls back some transactions that were shown: %d of them, from %v on",
			n.file.Name, len(open), open[0])
	}
}

// Schema returns the spaces as of the last row. The caller must not change it.
func (n *Namer) Schema() *schema.Schema { return n.schema }

// Shown marks the transaction of the last row, so that a rollback of it has [Event.UndoesShown].
func (n *Namer) Shown() {
	if n.fates.current != nil {
		n.fates.current.shown = true
	}
	n.fates.shown = len(n.fates.digest) > 0
}

// Next describes the next row. The Event is lent until the next call, and refers to row.
func (n *Namer) Next(row *format.XRow) *Event {
	e := &n.event
	if e.Kind != schema.KindData {
		*e = Event{}
	}
	e.Row, e.Op, e.InSnapshot = row, Op(row.Type), !n.inLog && n.file.Meta.Filetype == format.FiletypeSNAP
	switch id, ok := rowinfo.SpaceID(row); {
	case !ok || id > math.MaxUint32 || !rowinfo.IsData(row.Type):
		e.Kind, e.Space, e.Table = schema.KindNone, Ref{}, Ref{}
	case rowinfo.IsSystemSpace(id):
		n.system(e, uint32(id))
	default:
		e.Kind, e.Table = schema.KindData, n.ref(uint32(id))
		if e.Space = e.Table; e.Table.Def == nil && !n.partial {
			n.partial = true
			n.note("schema in "+n.file.dir(), "%s: nothing at hand defines space %d at row %v; such spaces and their fields go by number", n.file.Name, id, row.Position())
		}
	}
	if n.inLog {
		n.clock[row.ReplicaID] = row.LSN
		if n.fates.tracker != nil {
			n.follow(e)
		}
	}
	return e
}

func (n *Namer) ref(id uint32) Ref { return Ref{id, n.schema.Space(id)} }

// system describes a write to a system space, and applies it to the schema.
func (n *Namer) system(e *Event, table uint32) {
	e.Kind, e.Table = schema.KindSystem, n.ref(table)
	if e.Space = e.Table; n.inLog {
		var subject uint32
		switch e.Kind, subject = schema.Classify(*e.Row); e.Kind {
		case schema.KindTruncate:
			e.Op = Truncate
		case schema.KindDDL, schema.KindDrop:
			if id, ok := attachedTo(table, e.Row); ok {
				subject = id
			}
			e.Op = DDL
		}
		e.Space = n.ref(subject)
	}
	if !n.learns || table != rowinfo.SpaceSpace && table != rowinfo.SpaceIndex {
		return
	}
	if err := n.schema.Apply(*e.Row); err != nil {
		n.note("definition", "%s: %v; what it defines goes by number", n.file.Name, err)
	}
	if !n.inLog {
		return
	}
	e.Action = actionOf(table, e.Row.Type)
	if after := n.ref(e.Space.ID); e.Space.Def == nil {
		e.Space = after
	} else if after.Def != nil && after.Name() != e.Space.Name() {
		e.NewName = after.Name()
	}
}

func (n *Namer) follow(e *Event) {
	before, err := n.fates.take(e)
	if before != nil {
		n.schema = before
	}
	if err != nil {
		n.note("fate", "%v; the list of what was rolled back may be incomplete", err)
	}
}

func (n *Namer) note(kind, message string, args ...any) {
	if n.cfg.Note != nil && !n.noted[kind] {
		n.noted[kind] = true
		n.cfg.Note(fmt.Sprintf(message, args...))
	}
}
