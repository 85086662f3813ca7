package pipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"time"

	"github.com/xlog/xlog/filter"
	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/chain"
	"github.com/xlog/xlog/internal/cursor"
	"github.com/xlog/xlog/internal/rowinfo"
	"github.com/xlog/xlog/internal/sink"
	"github.com/xlog/xlog/reader"
	"github.com/xlog/xlog/writer"
)

// reportEvery is how many bytes of the source pass between looks at the context and reports of progress.
const reportEvery = 1 << 20

// A copier is one copy under way.
type copier struct {
	config
	src  *cursor.Cursor
	dst  *sink.Sink
	keep filter.Filter

	clock     chain.Clock // after the transactions taken so far
	timestamp float64     // of the last of them
	stopped   bool        // at the cut

	kept [][]format.XRow // of the current block

	rows, blocksBefore int64
	unreported         int
}

func newCopier(src *reader.Reader, dst *writer.Writer, keep filter.Filter, opts []Option) *copier {
	c := &copier{src: (*cursor.Cursor)(src), dst: (*sink.Sink)(dst), keep: keep, config: config{ctx: context.Background()}}
	for _, opt := range opts {
		opt(&c.config)
	}
	c.clock, c.blocksBefore = chain.ClockOf(c.src.Start()), c.dst.Blocks()
	return c
}

// run does the copy, looking at rows or not.
func (c *copier) run(byRows bool) error {
	step := c.copyStored
	if byRows {
		step = c.copyBlock
	}
	err := c.begin()
	// Lent blocks are read outside the cursor, and a mapped file may shrink meanwhile.
	if !c.src.Guard(func() {
		for err == nil && !c.stopped {
			if err = step(); err == nil && c.unreported >= reportEvery {
				err = c.report()
			}
		}
	}) {
		err = c.src.Err()
	}
	if err == nil || err == io.EOF { //nolint:errorlint // a clean end is bare
		err = cmp.Or(c.checkStopped(), c.dst.EndBlock(), c.report())
	}
	if c.reached != nil {
		*c.reached = c.clock.VClock()
	}
	if err != nil {
		if cleanup := c.dst.Abort(err); cleanup != nil {
			return errors.Join(err, cleanup)
		}
	}
	return err
}

func (c *copier) begin() error {
	filetype := c.src.Filetype()
	switch {
	case filetype != c.dst.Filetype():
		return c.refuse("it is a %s file, and the target is a %s file", filetype, c.dst.Filetype())
	case c.repack && filetype == format.FiletypeRUN:
		return c.refuse("repacking a run would break its .index")
	case c.cuts > 1:
		return c.refuse("more than one option says where to stop")
	case c.cut == nil:
		return c.ctx.Err()
	case filetype != format.FiletypeXLOG:
		return c.refuse("only an xlog can be cut, and this is a %s file", filetype)
	case c.cut.Check() != nil:
		return c.refuse("%w", c.cut.Check())
	}
	side := c.cut.Start(c.clock)
	if c.stopped = side == chain.Last; side == chain.Past {
		return fmt.Errorf("%s: cut %v: %w: it starts later, at %v", c.src.Name(), c.cut, ErrNotReached, c.clock.VClock())
	}
	return c.ctx.Err()
}

func (c *copier) refuse(text string, args ...any) error {
	return fmt.Errorf("%s: %w: %w", c.src.Name(), fs.ErrInvalid, fmt.Errorf(text, args...))
}

func (c *copier) checkStopped() error {
	if c.cut == nil || c.stopped {
		return nil
	}
	end := c.clock.VClock().String()
	if c.timestamp != 0 {
		end += ", written at " + rowinfo.Time(c.timestamp).UTC().Round(time.Microsecond).Format(time.RFC3339Nano)
	}
	return fmt.Errorf("%s: cut %v: %w: it ends at %s", c.src.Name(), c.cut, ErrNotReached, end)
}

func (c *copier) report() error {
	if c.unreported = 0; c.progress != nil {
		c.progress(c.src.Offset())
	}
	return c.ctx.Err()
}

// copyStored copies the blocks that the cursor has ready, unseen.
func (c *copier) copyStored() error {
	stored, blocks, err := c.src.NextStored(math.MaxInt)
	if err != nil {
		return err
	}
	c.unreported += len(stored)
	return c.dst.WriteStored(stored, blocks, nil)
}

// take decides on the next transaction of the source, and reports whether it is kept.
func (c *copier) take(tx []format.XRow) bool {
	if c.cut != nil {
		side := c.cut.Tx(&c.clock, tx)
		if c.stopped = side != chain.Ahead; side == chain.Past {
			return false
		}
	}
	if c.timestamp = tx[len(tx)-1].Timestamp; c.src.Filetype() == format.FiletypeXLOG {
		c.clock.Follow(tx)
	}
	for i := range tx {
		if c.keep == nil || c.keep(tx[i]) {
			c.rows += int64(len(tx))
			return true
		}
	}
	return false
}
