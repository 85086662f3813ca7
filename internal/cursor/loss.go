package cursor

import "github.com/xlog/xlog/format"

// A Loss has the fields of reader.Loss.
type Loss struct {
	Start, End    int64
	Before, After format.Position
	Err           error
}

// Losses returns what has been skipped so far.
func (c *Cursor) Losses() []Loss { return c.losses }

// loseBytes records bytes that cannot be read. Open transactions may have had rows in them.
func (c *Cursor) loseBytes(start, end int64, cause error) {
	c.loseTx(start, end, cause)
	c.losses[len(c.losses)-1].End = end
	c.dropOpen()
}

// loseTx records a loss, unless it continues the last one.
func (c *Cursor) loseTx(start, end int64, cause error) {
	if !c.lossOpen {
		c.losses = append(c.losses, Loss{Start: start, End: end, Before: c.lastDelivered, Err: cause})
	}
	c.lossOpen = true
}

// delivered notes rows that reached the caller, for the losses before and after them.
func (c *Cursor) delivered(first, last format.Position) {
	if c.lossOpen {
		c.losses[len(c.losses)-1].After = first
	}
	c.lossOpen, c.lastDelivered = false, last
}
