package cursor

import (
	"fmt"
	"io/fs"
	"sort"

	"github.com/xlog/xlog/format"
)

var errInsideBlock = fmt.Errorf("%w: a stored block was asked for while rows of the last one are unread", fs.ErrInvalid)

// AtBoundary reports whether all that was read has been delivered, up to the end of a block.
func (c *Cursor) AtBoundary() bool {
	if len(c.open) > 0 || len(c.queued) > 0 {
		return false
	}
	return c.cur == nil || c.cur.mode == modeRaw || c.pos == c.cur.before(c.currentBlock()).rowEnd
}

// NextStored lends up to limit consecutive blocks as stored, and at least one.
// Their checksums hold; their rows are not looked at.
func (c *Cursor) NextStored(limit int) (stored []byte, blocks int, err error) {
	if c.err == nil && !c.AtBoundary() {
		c.fail(c.Offset(), errInsideBlock)
	}
	if !c.more(modeRaw) {
		return nil, 0, c.err
	}
	blocks = min(limit, c.end-c.block)
	stored = c.storedBlocks(blocks)
	if c.mapping != nil && !c.probe() {
		return nil, 0, c.err
	}
	c.skipBlocks(blocks)
	return stored, blocks, nil
}

// PeekBlock lends the next block, as stored and as rows, without passing it.
// The cursor must be AtBoundary. The rows may then be read as usual, or passed with SkipRows.
func (c *Cursor) PeekBlock() (stored []byte, rows []format.XRow, err error) {
	if !c.ready(modeAlias) {
		return nil, nil, c.err
	}
	return c.storedBlocks(1), c.rows[c.pos:c.cur.blocks[c.block].rowEnd], nil
}

// SkipRows passes the first n of the rows that PeekBlock returned, which must end a transaction.
func (c *Cursor) SkipRows(n int) {
	if c.pos+n == c.cur.blocks[c.block].rowEnd {
		c.skipBlocks(1)
	} else {
		c.pos += n
	}
}

// Moved reports whether the cursor stands anywhere but at the file's first row.
func (c *Cursor) Moved() bool { return c.Offset() != c.pipe.first || !c.AtBoundary() }

// Refuse stops the cursor where it stands, even at a clean end, unless it has failed already.
func (c *Cursor) Refuse(cause error) {
	if c.Err() == nil {
		c.fail(c.Offset(), cause)
	}
}

// Record starts to keep a copy of the blocks that are read from here on. The cursor must be AtBoundary.
func (c *Cursor) Record() { c.tape = &tape{from: c.Offset(), losses: len(c.losses.all)} }

// A tape is a copy of consecutive blocks.
type tape struct {
	from   int64 // where the next block to copy starts
	stored []byte
	blocks int
	losses int // before the first block
}

// Recorded ends the recording, and returns its blocks. It reports false if they do not hold
// exactly what was delivered, since something was skipped or the cursor is not AtBoundary.
func (c *Cursor) Recorded() (stored []byte, blocks int, ok bool) {
	if ok = c.err == nil && c.AtBoundary() && len(c.losses.all) == c.tape.losses; ok && c.cur != nil {
		ok = c.record(c.currentBlock())
	}
	t := c.tape
	c.tape = nil
	return t.stored, t.blocks, ok
}

// record adds the current batch's blocks before end to the tape.
func (c *Cursor) record(end int) bool {
	b, t := c.cur, c.tape
	first := sort.Search(end, func(i int) bool { return b.offsetOf(i) >= t.from })
	t.from, t.blocks = b.offsetOf(end), t.blocks+end-first
	return c.Guard(func() { t.stored = append(t.stored, b.stored[b.before(first).end:b.before(end).end]...) })
}

func (c *Cursor) storedBlocks(n int) []byte {
	first := c.currentBlock()
	end := c.cur.blocks[first+n-1].end
	return c.cur.stored[c.cur.before(first).end:end:end]
}

func (c *Cursor) skipBlocks(n int) {
	var first format.Position
	if c.block += n; c.cur.mode != modeRaw {
		first, c.pos = c.rows[c.pos].Position(), c.cur.blocks[c.block-1].rowEnd
	}
	if c.cfg.SkipCorrupt {
		c.losses.delivered(first, c.lastRow())
	}
}
