package synchro

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/rowinfo"
	"github.com/xlog/xlog/schema"
)

var errNoSpace = errors.New("this version of Tarantool does not mark synchronous transactions, and no snapshot or earlier row defines that space")

// spaces follows the schema.
type spaces struct {
	marks      Marks
	schema     *schema.Schema // nil while it is not needed
	keepSchema bool           // the caller wants it
}

// A change is what a transaction that may be rolled back, or follows one, did to the schema.
type change struct {
	before *schema.Schema
	rows   []format.XRow
}

func (c *change) redo(s *schema.Schema) {
	c.before = s.Clone()
	for _, row := range c.rows {
		_ = s.Apply(row) // a bad row was reported when it first came
	}
}

// ordinary reports whether tx neither changes the schema nor may be synchronous because of it.
func (s *spaces) ordinary(tx []format.XRow) bool {
	for i := range tx {
		if id, ok := rowinfo.SpaceID(&tx[i]); ok {
			if sync, known := s.isSync(id); sync || !known || defines(id) {
				return false
			}
		}
	}
	return true
}

// follow applies tx to the schema, and reports whether it writes to a synchronous space.
func (s *spaces) follow(tx []format.XRow, undoable bool) (sync bool, ddl *change, err error) {
	for i := range tx {
		row := &tx[i]
		id, ok := rowinfo.SpaceID(row)
		if !ok {
			continue
		}
		is, known := s.isSync(id)
		if sync = sync || is; !known && err == nil {
			err = fmt.Errorf("row %v writes to space %d; %w", row.Position(), id, errNoSpace)
		}
		if !defines(id) {
			continue
		}
		if undoable {
			if ddl == nil {
				ddl = &change{before: s.schema.Clone()}
			}
			ddl.rows = append(ddl.rows, format.XRow{Type: row.Type, BodyRaw: bytes.Clone(row.BodyRaw)})
		}
		// An application's own log may use these ids for anything.
		if failed := s.schema.Apply(*row); s.keepSchema || s.marks == NoFlags {
			err = cmp.Or(err, failed)
		}
	}
	if sync && errors.Is(err, errNoSpace) {
		err = nil
	}
	return sync, ddl, err
}

// isSync reports whether a write to a space makes a transaction with no flags synchronous, and whether that is known well enough.
func (s *spaces) isSync(id uint64) (sync, known bool) {
	if s.marks == Flags {
		return false, true
	}
	if space := s.schema.Space(uint32(id)); space != nil {
		return space.IsSync, true
	}
	return false, s.marks == Unstated || rowinfo.IsSystemSpace(id)
}

func defines(id uint64) bool { return id == rowinfo.SpaceSpace || id == rowinfo.SpaceIndex }
