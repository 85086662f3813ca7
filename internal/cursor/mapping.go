package cursor

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/frame"
)

var errShrank = fmt.Errorf("%w: the mapped file shrank or became unreadable", frame.ErrTruncated)

// Pages are given back to the kernel in steps of this size, a multiple of every page size.
const releaseStep = 4 << 20

// A mapping is a file mapped into memory.
type mapping struct {
	file     *os.File
	data     []byte
	released int64
}

func (m *mapping) Close() error { return errors.Join(unmap(m.data), m.file.Close()) }

func (m *mapping) shrank() bool {
	info, err := m.file.Stat()
	return err != nil || info.Size() < int64(len(m.data))
}

// releaseBefore keeps the resident size flat. The pages come back if the caller touches them again.
func (m *mapping) releaseBefore(offset int64) {
	if offset -= offset % releaseStep; offset > m.released {
		release(m.data[m.released:offset])
		m.released = offset
	}
}

// guard runs f, turning a fault in mapped memory into an error.
func guard(f func()) (err error) {
	defer catchFault(debug.SetPanicOnFault(true), &err)
	f()
	return nil
}

func catchFault(previous bool, err *error) {
	debug.SetPanicOnFault(previous)
	switch r := recover().(type) {
	case nil:
	case interface{ Addr() uintptr }:
		*err = errShrank
	default:
		panic(r)
	}
}

// guard runs f, which reads rows or blocks that c has lent, and stops c if they have vanished.
func (c *Cursor) guard(f func()) bool {
	if c.mapping == nil {
		f()
	} else if err := guard(f); err != nil {
		c.fail(c.Offset(), err)
		return false
	}
	return true
}

// lendsMapping reports whether the current rows may point into a mapped file.
func (c *Cursor) lendsMapping() bool {
	return c.mapping != nil && c.cur.mode == modeAlias && c.cur.total > len(c.cur.scratch)
}

func (c *Cursor) probeRow(row *format.XRow) bool {
	if row.BodyRaw == nil {
		return c.probe(row.HeaderRaw)
	}
	return c.probe(row.BodyRaw)
}

func (c *Cursor) probeTx() bool {
	for i := range c.tx {
		if !c.probeRow(&c.tx[i]) {
			return false
		}
	}
	return true
}

// probe touches the end of b before it is lent, so that a file that has
// shrunk since b was decoded fails the call rather than the caller.
func (c *Cursor) probe(b []byte) bool {
	if len(b) == 0 {
		return true
	}
	if _, err := touch(&b[len(b)-1]); err != nil {
		c.fail(c.Offset(), err)
		return false
	}
	return true
}

//go:noinline
func touch(p *byte) (_ byte, err error) {
	defer catchFault(debug.SetPanicOnFault(true), &err)
	return *p, nil
}
