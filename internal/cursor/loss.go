package cursor

import "github.com/xlog/xlog/format"

// A Loss has the fields of reader.Loss.
type Loss struct {
	Start, End    int64
	Before, After format.Position
	Err           error
}

// Losses returns what has been skipped so far.
func (c *Cursor) Losses() []Loss { return c.losses.all }

// loseBytes records bytes that cannot be read. Open transactions may have had rows in them.
func (c *Cursor) loseBytes(start, end int64, cause error) {
	c.losses.add(start, end, c.losses.last, cause)
	c.dropOpen()
}

type lossLog struct {
	all     []Loss
	settled int             // how many have had a delivery after them
	last    format.Position // the last row delivered
}

// add records a loss that began after the row before. Losses between the same two deliveries are one.
func (l *lossLog) add(start, end int64, before format.Position, cause error) {
	for i := l.settled; i < len(l.all); i++ {
		if loss := &l.all[i]; loss.Before == before {
			loss.Start, loss.End = min(loss.Start, start), max(loss.End, end)
			return
		}
	}
	l.all = append(l.all, Loss{Start: start, End: end, Before: before, Err: cause})
}

// delivered notes rows that reached the caller, for the losses before and after them.
func (l *lossLog) delivered(first, last format.Position) {
	for ; l.settled < len(l.all); l.settled++ {
		l.all[l.settled].After = first
	}
	l.last = last
}
