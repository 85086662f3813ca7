package cursor

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/frame"
	"github.com/xlog/xlog/internal/txn"
)

const (
	rowSize   = int(unsafe.Sizeof(format.XRow{}))
	txSlabLen = 256
)

// A Tx has the fields of reader.Transaction.
type Tx struct {
	Rows     []format.XRow
	StartLSN int64
}

// ScanTx moves to the next transaction, which is lent.
func (c *Cursor) ScanTx() bool { return c.nextTx(c.lendMode) }

// Tx returns the current transaction.
func (c *Cursor) Tx() []format.XRow { return c.tx }

// NextTx returns the next transaction, which the caller owns.
func (c *Cursor) NextTx() (*Tx, error) {
	if !c.nextTx(modeCopy) {
		return nil, c.err
	}
	c.cur.kept, c.last, c.given = true, c.lastRow(), c.pos
	if len(c.txSlab) == 0 {
		c.txSlab = make([]Tx, min(txSlabLen, len(c.rows)-c.pos+1))
	}
	tx := &c.txSlab[0]
	c.txSlab = c.txSlab[1:]
	tx.Rows, tx.StartLSN = c.tx, c.tx[0].TSN
	return tx, nil
}

// nextTx sets tx to the next whole transaction. As a rule that is a slice of the
// batch's rows; one that is interleaved or spans batches is gathered row by row.
func (c *Cursor) nextTx(need mode) bool {
	// Most transactions follow another in the same block, which leaves nothing to work out.
	if c.pos < c.sameBlock && c.byTx && c.cur.mode >= need {
		if n := txn.Whole(c.rows[c.pos:c.sameBlock]); n > 0 {
			c.beforeTx, c.tx = c.lastRow(), c.rows[c.pos:c.pos+n:c.pos+n]
			c.pos += n
			return true
		}
	}
	c.sameBlock = 0
	if len(c.queued) > 0 {
		c.fail(c.txOffset, fmt.Errorf("%w: some of its rows were read one by one", txn.ErrIncomplete))
	}
	for c.ready(need) {
		block := c.currentBlock()
		c.txOffset, c.beforeTx = c.cur.offsetOf(block), c.lastRow()
		n := 0
		if len(c.open) == 0 {
			if n = txn.Whole(c.rows[c.pos:]); !c.byTx || c.pos == c.cur.before(block).rowEnd {
				c.boundary = c.txOffset
			}
		}
		c.byTx, c.direct = true, false
		if n > 0 && (n == 1 || c.fitsLimit(n)) {
			c.tx = c.rows[c.pos : c.pos+n : c.pos+n]
			c.pos += n
			if c.lendsMapping() {
				if !c.probe() {
					return false
				}
			} else if !c.cfg.SkipCorrupt {
				c.sameBlock = c.cur.blocks[block].rowEnd
			}
		} else if !c.gather() {
			continue
		}
		if c.cfg.SkipCorrupt {
			c.losses.delivered(c.tx[0].Position(), c.tx[len(c.tx)-1].Position())
			// What may be left of a dropped transaction now lacks its head, and is dropped for that.
			c.open = slices.DeleteFunc(c.open, func(tx *txn.Open[held]) bool { return tx.Data.dropped })
		}
		return true
	}
	return false
}

// fitsLimit reports whether the next n rows are within the limit. Their blocks
// are, but under a small limit a batch can hold several of those.
func (c *Cursor) fitsLimit(n int) bool {
	if c.cur.total+n*rowSize <= c.pipe.limit {
		return true
	}
	size := 0
	for i := range n {
		size += heldSize(&c.rows[c.pos+i])
	}
	return size <= c.pipe.limit
}

func heldSize(row *format.XRow) int { return rowSize + len(row.BodyRaw) + len(row.HeaderRaw) }

// gather adds the next row to its open transaction, and reports whether that set tx.
func (c *Cursor) gather() bool {
	block, row := c.currentBlock(), &c.rows[c.pos]
	tx, abandoned := c.open.Add(row)
	if abandoned != nil {
		if c.drop(abandoned, abandoned.Unfinished()); c.err != nil {
			return false
		}
	}
	h := &tx.Data
	if h.end == 0 {
		h.start, h.before, h.since = c.txOffset, c.beforeTx, c.losses.last
	}
	h.end = c.cur.offsetOf(block + 1)
	if !h.dropped && heldSize(row) > c.pipe.limit-c.heldSize {
		c.drop(tx, frame.TxTooLarge(fmt.Sprintf("transaction %d:%d", row.ReplicaID, row.TSN), c.pipe.limit))
	}
	if !h.dropped && txn.Ends(row) && tx.Headless() != nil {
		c.drop(tx, tx.Headless())
	}
	if c.err != nil || !h.dropped && !c.Guard(func() { h.add(row) }) {
		return false
	}
	c.pos++
	if h.dropped {
		c.losses.add(c.txOffset, h.end, c.losses.last, tx.Unfinished())
		return false
	}
	if c.heldSize += heldSize(row); !txn.Ends(row) {
		return false
	}
	c.heldSize -= h.size
	c.tx, c.txOffset, c.beforeTx = h.decode(), h.start, h.before
	return true
}

// drop gives up a transaction, whose further rows are then passed over. That is a loss or an error.
func (c *Cursor) drop(tx *txn.Open[held], cause error) {
	h := &tx.Data
	if h.dropped {
		return
	}
	c.heldSize -= h.size
	h.rows, h.slab, h.size, h.dropped = nil, nil, 0, true
	if c.cfg.SkipCorrupt {
		c.losses.add(h.start, h.end, h.since, cause)
	} else if c.err == nil {
		c.fail(h.start, cause)
	}
}

// dropOpen gives up every open transaction.
func (c *Cursor) dropOpen() {
	for _, tx := range c.open {
		c.drop(tx, tx.Unfinished())
	}
}

// held is the rows of an open transaction. They are kept encoded, which
// is compact and does not pin the batches that they came from.
type held struct {
	rows       [][]byte
	slab       []byte
	size       int             // counted against the limit
	start, end int64           // its blocks so far
	before     format.Position // the row before its first
	since      format.Position // the last row delivered when it began
	dropped    bool
}

func (h *held) add(row *format.XRow) {
	const maxSlab = 1 << 20
	size := heldSize(row) // rowSize is more than any header takes
	if cap(h.slab)-len(h.slab) < size {
		h.slab = make([]byte, 0, max(size, min(h.size, maxSlab)))
	}
	start := len(h.slab)
	h.slab, _ = format.EncodeXRow(h.slab, *row) // a decoded row always encodes
	h.rows = append(h.rows, h.slab[start:])
	h.size += size
}

func (h *held) decode() []format.XRow {
	rows := make([]format.XRow, len(h.rows))
	for i, b := range h.rows {
		_, _ = format.DecodeXRowInto(&rows[i], b) // and decodes again
	}
	return rows
}
