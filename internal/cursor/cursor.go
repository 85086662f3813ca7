// Package cursor is the engine of package reader. It is apart so that other packages
// of this module can use its block-level calls: a *reader.Reader converts to a *Cursor.
//
// Bytes flow from a window, through a framer that cuts them into batches and a
// pipeline that decodes those in parallel, to the Cursor, which hands out rows,
// transactions or blocks.
package cursor

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/txn"
)

// A Cursor reads one file forward. Package reader documents the calls that it exposes.
type Cursor struct {
	// rows is cur's rows up to the end of the current segment: a run of readable blocks.
	rows []format.XRow
	pos  int // the next of rows
	// Rows before given may be the caller's, and are not looked at again.
	given int
	// sameBlock is where the block ends that the last transaction began in, or 0 if the next needs more care.
	sameBlock int
	// direct lets Scan step through rows with no further thought.
	direct bool
	row    *format.XRow
	tx     []format.XRow
	err    error // sticky; io.EOF after a clean end

	cur        *batch
	block, end int // cur's blocks from block to end are the segment; block may lag behind pos
	fault      int // the next of cur's faults

	cfg      Config
	meta     *format.Meta
	filetype format.Filetype
	start    format.VClock
	pipe     pipeline
	lendMode mode
	mapping  *mapping
	closer   io.Closer

	open     txn.Set[held]
	heldSize int
	queued   []format.XRow   // the rest of a transaction that is being delivered row by row
	byTx     bool            // the last delivery was of a transaction, or of a row from one
	txOffset int64           // the first block of that transaction
	beforeTx format.Position // the row before it
	boundary int64           // the last block that did not start inside a transaction
	txSlab   []Tx
	tape     *tape

	last      format.Position // the last row before the batch, or before given
	offset    int64           // where the segment starts, or reading stopped
	leftover  int64
	resumable bool
	witness   witness
	sealed    bool
	losses    lossLog
}

var noRow format.XRow

// Meta returns the header.
func (c *Cursor) Meta() *format.Meta { return c.meta }

// Filetype returns the type in the header, whatever the caller has done to Meta.
func (c *Cursor) Filetype() format.Filetype { return c.filetype }

// Start returns the VClock in the header, likewise.
func (c *Cursor) Start() format.VClock { return c.start }

// Name returns the file's name in errors.
func (c *Cursor) Name() string { return c.cfg.Name }

// Sealed reports whether reading has reached the EOF marker.
func (c *Cursor) Sealed() bool { return c.sealed }

// Leftover returns the length of the torn tail that reading has reached.
func (c *Cursor) Leftover() int64 { return c.leftover }

// Err returns the error that stopped reading, or nil for a clean end.
func (c *Cursor) Err() error {
	if c.err == io.EOF { //nolint:errorlint // a source's wrapped EOF is a failure
		return nil
	}
	return c.err
}

// Offset returns the start of the first block that has not been delivered in full.
// When reading by transaction, that block does not start inside one.
func (c *Cursor) Offset() int64 {
	switch {
	case c.byTx && !c.AtBoundary():
		return c.boundary
	case c.cur != nil:
		return c.cur.offsetOf(c.currentBlock())
	}
	return c.offset
}

// currentBlock returns the index of the first block that has something left to deliver.
func (c *Cursor) currentBlock() int {
	for c.cur.mode != modeRaw && c.block < c.end && c.cur.blocks[c.block].rowEnd <= c.pos {
		c.block++
	}
	return c.block
}

// more makes sure that the segment has something left, decoded at least as far as need.
func (c *Cursor) more(need mode) bool {
	c.pipe.mode = need
	for c.err == nil {
		switch b := c.cur; {
		case b == nil:
			c.cur, c.block, c.end, c.fault = c.pipe.next(), 0, 0, 0
		case b.event.err != nil:
			c.handle(b.offset, b.event)
			c.leave(b.event.end)
		case c.currentBlock() == len(b.blocks):
			c.leave(b.offsetOf(len(b.blocks)))
		case b.mode < need:
			c.redecode(need)
		case c.block < c.end:
			return true
		default:
			c.nextSegment()
		}
	}
	return false
}

// nextSegment opens the run of readable blocks at c.block, or deals with the fault there.
func (c *Cursor) nextSegment() {
	b := c.cur
	for c.fault < len(b.faults) && b.faults[c.fault].block < c.block {
		c.fault++
	}
	c.end = len(b.blocks)
	if c.fault < len(b.faults) {
		c.end = b.faults[c.fault].block
	}
	if c.end == c.block {
		c.witness.note(b, c.block)
		c.handle(b.offsetOf(c.block), event{err: b.faults[c.fault].err, end: b.offsetOf(c.block + 1), skipped: c.cfg.SkipCorrupt})
		c.block++
		c.end++
	} else if b.mode != modeRaw {
		c.rows = b.rows[:b.blocks[c.end-1].rowEnd]
	}
}

// redecode decodes the current batch further, because the caller has changed the way it reads.
func (c *Cursor) redecode(need mode) {
	b, wasRaw := c.cur, c.cur.mode == modeRaw
	c.last, c.row = c.lastRow(), &noRow
	b.mode = need
	b.Run()
	c.rows, c.end, c.fault, c.sameBlock = nil, c.block, 0, 0
	if b.event.err != nil {
		c.pos, c.block, c.end = 0, 0, 0
	} else if wasRaw {
		c.pos = b.before(c.block).rowEnd
	}
}

// leave gives the current batch back; the next starts at the given offset.
func (c *Cursor) leave(next int64) {
	if c.err != nil || c.tape != nil && !c.record(len(c.cur.blocks)) {
		return
	}
	c.last, c.offset = c.lastRow(), next
	c.witness.note(c.cur, len(c.cur.blocks))
	c.pipe.retire(c.cur, !c.cfg.AliasBodies)
	c.sameBlock = 0
	c.cur, c.rows, c.pos, c.given, c.row, c.tx = nil, nil, 0, 0, &noRow, nil
	if c.mapping != nil {
		c.mapping.releaseBefore(next)
	}
}

// lastRow returns the position of the last row that has been passed.
func (c *Cursor) lastRow() format.Position { return c.rowBefore(c.pos) }

func (c *Cursor) rowBefore(i int) format.Position {
	if i > c.given && i <= len(c.rows) {
		return format.Position{ReplicaID: c.rows[i-1].ReplicaID, LSN: c.rows[i-1].LSN}
	}
	return c.last
}

// handle acts on an event at offset: it records a loss or stops reading.
func (c *Cursor) handle(offset int64, e event) {
	if c.mapping != nil && e.err != io.EOF && c.mapping.shrank() { //nolint:errorlint // the framer's own value
		e = event{err: errShrank}
	}
	switch {
	case e.skipped:
		c.loseBytes(offset, e.end, e.err)
		return
	case e.err == io.EOF: //nolint:errorlint // the framer's own value
		c.sealed = true
	case e.torn:
		c.leftover = e.end - offset
	}
	if c.sealed || e.torn && c.cfg.IgnoreMissingEOF {
		c.finish(offset)
	} else {
		c.fail(offset, e.err)
	}
	c.resumable = c.cfg.Growing
}

// finish ends reading cleanly, unless a transaction is left open.
func (c *Cursor) finish(offset int64) {
	if !c.cfg.Growing {
		c.dropOpen()
	}
	if c.err == nil {
		c.stop(offset, io.EOF)
	}
}

func (c *Cursor) fail(offset int64, cause error) {
	c.stop(offset, &format.PosError{File: c.cfg.Name, Offset: offset, Last: c.lastRow(), Err: cause})
}

func (c *Cursor) stop(offset int64, err error) {
	c.last, c.offset, c.err = c.lastRow(), offset, err
	c.sameBlock = 0
	c.cur, c.rows, c.pos, c.given, c.row, c.tx, c.queued = nil, nil, 0, 0, &noRow, nil, nil
	c.pipe.cancel()
}

// RowError places cause at a row of the last delivery: at its block, or its transaction's first.
func (c *Cursor) RowError(row format.Position, cause error) error {
	e := &format.PosError{File: c.cfg.Name, Offset: c.offset, Last: c.last, Err: fmt.Errorf("row %v: %w", row, cause)}
	if c.byTx {
		e.Offset, e.Last = c.txOffset, c.beforeTx
	} else if c.pos > 0 && c.pos <= len(c.rows) {
		e.Offset, e.Last = c.cur.offsetOf(c.cur.blockOf(c.pos-1)), c.rowBefore(c.pos-1)
	}
	return e
}

// Close releases the source. It may be called again.
func (c *Cursor) Close() error {
	if errors.Is(c.err, errClosed) {
		return nil
	}
	if c.Err() != nil {
		c.stop(c.offset, fmt.Errorf("%w (%w)", c.err, errClosed))
	} else {
		c.fail(c.Offset(), errClosed)
	}
	c.pipe, c.open = pipeline{}, nil
	if c.closer == nil {
		return nil
	}
	return c.closer.Close()
}

var errClosed = fmt.Errorf("reader: %w", fs.ErrClosed)
