package copier

import (
	"math"
	"sync/atomic"
)

const (
	// A copy that has passed this many bytes is worth a second core.
	overlapFrom = 1 << 20
	// This many runs of blocks may wait to be written.
	writeBehind = 8
)

// A storedCopy copies blocks unseen. That is all reading and writing, so a long one does the two at once.
type storedCopy struct {
	*copier
	passed int

	// While writes is not nil, the sink belongs to the goroutine that drains it.
	writes chan storedRun
	spare  chan []byte
	done   chan error
	failed atomic.Bool
}

type storedRun struct {
	buffer, stored []byte
	blocks         int
}

// step copies the blocks that the cursor has ready.
func (c *storedCopy) step() error {
	if !c.src.AtBoundary() { // only at the start
		return c.copyEntangled(false)
	}
	stored, blocks, err := c.src.NextStored(math.MaxInt)
	if err != nil {
		return err
	}
	c.unreported += len(stored)
	if c.passed = min(c.passed+len(stored), overlapFrom); c.passed == overlapFrom && len(stored) <= overlapFrom &&
		c.src.Parallel() && c.dst.Parallel() && !c.failed.Load() {
		var spare []byte
		select {
		case spare = <-c.spare:
		default:
		}
		if buffer := c.src.Trade(spare); buffer != nil {
			c.start()
			c.writes <- storedRun{buffer, stored, blocks}
			return nil
		}
	}
	if err := c.wait(); err != nil {
		return err
	}
	return c.dst.WriteStored(stored, blocks, nil)
}

func (c *storedCopy) start() {
	if c.writes != nil {
		return
	}
	c.writes, c.spare, c.done = make(chan storedRun, writeBehind), make(chan []byte, writeBehind+2), make(chan error)
	go func(writes <-chan storedRun) {
		var err error
		for run := range writes {
			if err == nil {
				err = c.dst.WriteStored(run.stored, run.blocks, nil)
				c.failed.Store(err != nil)
			}
			c.spare <- run.buffer
		}
		c.done <- err
	}(c.writes)
}

// wait takes the sink back, once all that was read has been written.
func (c *storedCopy) wait() error {
	if c.writes == nil {
		return nil
	}
	close(c.writes)
	c.writes = nil
	return <-c.done
}
