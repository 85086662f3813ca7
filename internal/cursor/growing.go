package cursor

import (
	"errors"
	"fmt"
	"io"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/frame"
)

// Resume lets a Growing cursor on a regular file read on from the block where it stopped, at the end or at
// bytes that it could not read. What it had of that block is forgotten. It reports whether that was possible.
func (c *Cursor) Resume() bool {
	if !c.CanResume() {
		return false
	}
	c.pipe.seek(c.offset)
	c.pipe.done, c.pipe.readSize, c.pipe.wasted = false, 0, 0
	c.err, c.resumable, c.sealed, c.leftover = nil, false, false, 0
	return true
}

// CanResume reports what Resume would.
func (c *Cursor) CanResume() bool { return c.err != nil && c.resumable && c.pipe.file != nil }

// Unfinished returns an error if a transaction is open. A Growing cursor does not check that by itself.
func (c *Cursor) Unfinished() error {
	if len(c.open) == 0 {
		return nil
	}
	tx := c.open[0]
	return &format.PosError{File: c.cfg.Name, Offset: tx.Data.start, Last: tx.Data.before, Err: tx.Unfinished()}
}

// A witness is the last block that was read, which a file that has only grown still has.
type witness struct {
	offset int64 // 0 if there is none
	sum    uint32
}

// note records that the first n blocks of b have been read.
func (w *witness) note(b *batch, n int) {
	if n > 0 {
		*w = witness{b.offsetOf(n - 1), b.blocks[n-1].sum}
	}
}

// Intact returns an error if the file of a cursor that CanResume, now of the given size, has lost what was read.
func (c *Cursor) Intact(size int64) error {
	lost := func(cause error) error {
		return &format.PosError{File: c.cfg.Name, Offset: c.offset, Last: c.last, Err: cause}
	}
	if size < c.offset {
		return lost(fmt.Errorf("%w: the file has shrunk to %d bytes, below what was read", frame.ErrTruncated, size))
	}
	if c.witness.offset == 0 {
		return nil
	}
	var b [frame.HeaderSize]byte
	n, err := c.pipe.file.ReadAt(b[:], c.witness.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return lost(err)
	}
	if h, err := frame.Parse(b[:n]); err != nil || h.Sum != c.witness.sum {
		return lost(fmt.Errorf("%w: the file has been rewritten: the block at offset %d is not the one that was read",
			frame.ErrTruncated, c.witness.offset))
	}
	return nil
}

// Overruns reports whether a cursor that CanResume stopped at a block that goes past the given size.
func (c *Cursor) Overruns(size int64) bool {
	var b [frame.HeaderSize]byte
	n, _ := c.pipe.file.ReadAt(b[:], c.offset) // Parse refuses too few bytes
	h, err := frame.Parse(b[:n])
	return err == nil && c.offset+h.Len() > size
}
