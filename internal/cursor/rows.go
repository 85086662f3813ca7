package cursor

import "github.com/xlog/xlog/format"

// Scan moves to the next row, which is lent.
func (c *Cursor) Scan() bool {
	if c.direct && c.pos < len(c.rows) {
		c.row = &c.rows[c.pos]
		c.pos++
		return true
	}
	return c.step(c.lendMode)
}

// Row returns the current row.
func (c *Cursor) Row() *format.XRow { return c.row }

// Next returns the next row, which the caller owns.
func (c *Cursor) Next() (format.XRow, error) {
	if !c.step(modeCopy) {
		return format.XRow{}, c.err
	}
	if c.cur != nil {
		c.cur.kept = true
	}
	return *c.row, nil
}

// Recycle lets the memory of lent rows be used again.
func (c *Cursor) Recycle() {
	if len(c.pipe.lent) > 0 {
		c.pipe.recycle()
	}
}

// step moves to the next row the long way.
func (c *Cursor) step(need mode) bool {
	c.direct = false
	// Where rows may be lost or are being held, only whole transactions come out.
	if c.cfg.SkipCorrupt || len(c.open) > 0 || len(c.queued) > 0 {
		return c.stepInTx(need)
	}
	if !c.ready(need) {
		return false
	}
	c.row, c.byTx = &c.rows[c.pos], false
	c.pos++
	if c.lendsMapping() {
		return c.probe()
	}
	c.direct = true
	return true
}

func (c *Cursor) stepInTx(need mode) bool {
	if len(c.queued) == 0 {
		if !c.nextTx(need) {
			return false
		}
		c.queued = c.tx
	}
	if need == modeCopy && c.cur.mode < need {
		c.own(c.queued)
	}
	if c.err != nil || c.lendsMapping() && !c.probe() {
		return false
	}
	c.row, c.queued = &c.queued[0], c.queued[1:]
	return true
}

// ready makes sure that rows[pos] exists and is decoded at least as far as need.
func (c *Cursor) ready(need mode) bool {
	return c.pos < len(c.rows) && c.cur.mode >= need || c.more(need)
}

// own gives the first of rows memory of its own.
func (c *Cursor) own(rows []format.XRow) {
	var h held
	if c.Guard(func() { h.add(&rows[0]) }) {
		rows[0] = h.decode()[0]
	}
}
