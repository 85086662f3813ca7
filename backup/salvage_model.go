package backup

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/mp"
	"github.com/xlog/xlog/internal/rowinfo"
	"github.com/xlog/xlog/schema"
)

// A model is the state that Tarantool will be in while it recovers from the result, as far as that fits in memory.
type model struct {
	schema  *schema.Schema
	version string // of the current xlog
	// tables has each space that has a primary index.
	tables      map[uint32]*table
	wanted      func(space uint32) bool
	size, limit int
	// displaced has the objects whose creation was dropped since an older one still has their id.
	displaced map[object]bool

	strict   bool // the transaction follows a loss, so it is checked and can be undone
	undo     []func()
	verdicts []verdict
}

// A verdict is what must be said of a row that is kept.
type verdict struct {
	space   uint32
	replace string // why it has to become a REPLACE
	doubt   string // why it may yet fail
}

func newModel(b *base, limit int, wanted func(uint32) bool) *model {
	m := &model{schema: b.schema.Clone(), tables: map[uint32]*table{}, wanted: wanted, limit: limit, displaced: map[object]bool{}}
	for _, space := range m.schema.Spaces() {
		m.empty(space.ID)
	}
	for _, r := range b.state.liveRuns() {
		m.setTable(r.space, &table{blind: blindVinyl})
	}
	return m
}

func (m *model) onUndo(f func()) {
	if m.strict {
		m.undo = append(m.undo, f)
	}
}

// setTable replaces the table of a space, or removes it if t is nil.
func (m *model) setTable(id uint32, t *table) {
	swap := func(from, to *table) {
		if delete(m.tables, id); from != nil {
			m.size -= from.size
		}
		if to != nil {
			m.tables[id], m.size = to, m.size+to.size
		}
	}
	old := m.tables[id]
	swap(old, t)
	m.onUndo(func() { swap(t, old) })
}

// empty gives a space no tuples, or no table if it cannot hold any.
func (m *model) empty(id uint32) {
	switch space := m.schema.Space(id); {
	case space.Index(0) == nil || !storesTuples(space):
		m.setTable(id, nil)
	case m.wanted(id) || rowinfo.IsSystemSpace(uint64(id)):
		m.setTable(id, newTable(space))
	default:
		m.setTable(id, &table{blind: blindRow})
	}
}

func storesTuples(space *schema.Space) bool {
	return space.Engine == "memtx" || space.Engine == "vinyl"
}

// shrink lets go of the largest spaces until the rest fit. System spaces stay.
func (m *model) shrink() {
	for m.strict = false; m.size > m.limit; {
		largest, size := uint32(0), 0
		for _, id := range slices.Sorted(maps.Keys(m.tables)) {
			if t := m.tables[id]; t.size > size && !rowinfo.IsSystemSpace(uint64(id)) {
				largest, size = id, t.size
			}
		}
		if size == 0 {
			return
		}
		m.setTable(largest, &table{blind: blindMemory})
	}
}

// load takes a tuple of the snapshot.
func (m *model) load(row *format.XRow) {
	id, _ := rowinfo.SpaceID(row)
	if t := m.tables[uint32(id)]; t != nil && t.blind == "" {
		body, _ := format.DecodeDMLBody(row.Type, row.BodyRaw) // it has been checked
		space := m.schema.Space(body.SpaceID)
		m.size += t.set(space, keyIn(space.Index(0), body.Tuple), bytes.Clone(body.Tuple))
		m.shrink()
	}
}

// replay takes a transaction from before the first loss. It applies, so a failure here is the model's.
func (m *model) replay(tx []format.XRow) {
	for i := range tx {
		if v, err := m.apply(&tx[i]); err != nil {
			_ = m.schema.Apply(tx[i]) // what it cannot follow becomes unknown
			_, subject := schema.Classify(tx[i])
			m.setTable(v.space, &table{blind: blindRow})
			m.setTable(subject, &table{blind: blindRow})
		}
	}
	m.shrink()
}

// try takes a transaction that follows a loss, and lends a verdict on each row.
// If one of them would stop recovery, it takes none, and says which and why.
func (m *model) try(tx []format.XRow) (_ []verdict, failed int, _ error) {
	m.strict, m.undo, m.verdicts = true, m.undo[:0], m.verdicts[:0]
	defer m.shrink()
	defer func() { clear(m.undo) }()
	for i := range tx {
		v, err := m.apply(&tx[i])
		if err != nil {
			for _, undo := range slices.Backward(m.undo) {
				undo()
			}
			return nil, i, err
		}
		m.verdicts = append(m.verdicts, v)
	}
	return m.verdicts, 0, nil
}

func (m *model) apply(row *format.XRow) (v verdict, err error) {
	if !rowinfo.IsData(row.Type) {
		return v, nil
	}
	body, _ := format.DecodeDMLBody(row.Type, row.BodyRaw) // it has been checked
	v.space = body.SpaceID
	space, t := m.schema.Space(body.SpaceID), m.tables[body.SpaceID]
	if m.strict {
		if err := m.checkRequest(space, row.Type, &body); err != nil {
			return v, err
		}
	}
	if space == nil || t == nil {
		return v, m.checkSystem(body.SpaceID, nil, body.Tuple)
	}
	if t.blind == "" {
		if err = m.write(&v, space, t, row.Type, &body); errors.Is(err, errors.ErrUnsupported) {
			t, err = &table{blind: blindRow}, nil
			m.setTable(space.ID, t)
		}
	}
	if t.blind != "" {
		v = guess(space, t.blind, row.Type)
	}
	if err != nil || !rowinfo.IsSystemSpace(uint64(space.ID)) {
		return v, err
	}
	return v, m.define(&v, row, &body)
}

// checkRequest returns why a request fails whatever tuples there are.
func (m *model) checkRequest(space *schema.Space, typ iproto.Type, body *format.DMLBody) error {
	switch {
	case space == nil:
		return fmt.Errorf("space %d does not exist", body.SpaceID)
	case m.displaced[objectAt(rowinfo.SpaceSpace, space.ID)]:
		return fmt.Errorf("it is meant for a later space with the id of %q", space.Name)
	case !storesTuples(space):
		return nil
	case space.Index(0) == nil:
		return fmt.Errorf("space %q has no primary index", space.Name)
	case body.Tuple != nil && !suits(space, body.Tuple):
		return fmt.Errorf("its tuple does not suit the format of space %q", space.Name)
	case typ != iproto.IPROTO_UPDATE && typ != iproto.IPROTO_DELETE:
		return nil
	}
	index, key := space.Index(body.IndexID), mp.NewScanner(body.Key)
	if index == nil || !index.IsUnique || key.Array() != len(index.Parts) || !keySuits(index, body.Key) ||
		body.IndexID > 0 && m.displaced[objectAt(rowinfo.SpaceIndex, space.ID, index.ID)] {
		return fmt.Errorf("space %q has no unique index %d that suits its key", space.Name, body.IndexID)
	}
	return nil
}

// guess judges a request to a space whose tuples are not known.
func guess(space *schema.Space, blind string, typ iproto.Type) verdict {
	v := verdict{space: space.ID}
	if typ == iproto.IPROTO_INSERT && !rowinfo.IsSystemSpace(uint64(space.ID)) {
		v.replace = "its key may be taken, by a tuple whose removal was lost"
	}
	hasUnique := slices.ContainsFunc(space.Indexes[1:], func(x schema.Index) bool { return x.IsUnique })
	// With no secondary index, vinyl stores an UPSERT without looking at the tuple.
	reads := typ == iproto.IPROTO_UPDATE || typ == iproto.IPROTO_UPSERT && (space.Engine != "vinyl" || len(space.Indexes) > 1)
	if reads || hasUnique && typ != iproto.IPROTO_DELETE || rowinfo.IsSystemSpace(uint64(space.ID)) {
		v.doubt = blind
	}
	return v
}

// write applies a request to the tuples. It returns errors.ErrUnsupported if it cannot tell what that does.
func (m *model) write(v *verdict, space *schema.Space, t *table, typ iproto.Type, body *format.DMLBody) error {
	if typ == iproto.IPROTO_INSERT_ARROW || typ == format.TypeDeleteRange {
		return errors.ErrUnsupported
	}
	primary, err := t.find(space, typ, body)
	if err != nil {
		return err
	}
	if m.displaced[object{space.ID, primary}] {
		return fmt.Errorf("it is about an entry of %s whose creation was dropped", space.Name)
	}
	old := t.tuples[primary]
	// What this would do depends on whether the version builds secondary indexes before or after recovery.
	if old != nil && body.IndexID > 0 && body.Key != nil && (space.Engine != "vinyl" || typ != iproto.IPROTO_DELETE) {
		return errors.New("it matched nothing when it was logged, and would now find a stale tuple")
	}
	if old != nil && typ == iproto.IPROTO_INSERT {
		if err := m.checkReplace(space, primary); err != nil {
			return err
		}
		v.replace = "its key is taken, by a tuple whose removal was lost"
	}
	tuple, err := m.after(space, old, typ, body)
	if err != nil || old == nil && tuple == nil {
		return err
	}
	if err := t.conflict(space, primary, tuple); err != nil {
		return err
	}
	if err := m.checkSystem(space.ID, old, tuple); err != nil {
		return err
	}
	if t.opaque && tuple != nil {
		v.doubt = blindKey
	}
	m.size += t.set(space, primary, bytes.Clone(tuple))
	m.onUndo(func() { m.size += t.set(space, primary, old) })
	return nil
}

// after is Space.After with the checks that a request passed when it was logged, but need not now.
func (m *model) after(space *schema.Space, old []byte, typ iproto.Type, body *format.DMLBody) ([]byte, error) {
	computed := m.strict && old != nil && (typ == iproto.IPROTO_UPDATE || typ == iproto.IPROTO_UPSERT)
	if computed && typ == iproto.IPROTO_UPDATE {
		if err := checkUpdate(space, old, body, m.version); err != nil {
			return nil, err
		}
	}
	tuple, err := space.After(old, typ, *body, m.version)
	if err == nil && computed && !suits(space, tuple) {
		err = fmt.Errorf("its result does not suit the format of space %q", space.Name)
	}
	return tuple, err
}
