package cursor

import (
	"errors"

	"github.com/xlog/xlog/format"
)

var errInsideBlock = errors.New("a stored block was asked for while rows of the last one are unread")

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
	if c.mapping != nil && !c.probe(stored) {
		return nil, 0, c.err
	}
	c.skipBlocks(blocks)
	return stored, blocks, nil
}

// PeekBlock lends the next block, as stored and as rows, without passing it.
// The cursor must be AtBoundary. The rows may then be read as usual, or passed with SkipBlock.
func (c *Cursor) PeekBlock() (stored []byte, rows []format.XRow, err error) {
	if !c.ready(modeAlias) {
		return nil, nil, c.err
	}
	return c.storedBlocks(1), c.rows[c.pos:c.cur.blocks[c.block].rowEnd], nil
}

// SkipBlock passes the block that PeekBlock returned.
func (c *Cursor) SkipBlock() { c.skipBlocks(1) }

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
		c.delivered(first, c.lastRow())
	}
}
