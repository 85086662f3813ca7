// Package schema gives names and keys to the rows of a log.
//
// A [Schema] is loaded from a snapshot with [Load], or starts empty with [New], and is kept current by giving
// each row of the log to [Schema.Apply]. Its [Space] values name fields, find a row's primary key and
// work out the tuple that an UPDATE or UPSERT leaves. [Classify] tells truncates and schema changes from data.
//
// No call keeps or changes the rows, tuples and keys that it is given. A Space, with its slices and
// Indexes, is shared and must not be changed; any other slice that a call returns is the caller's.
//
// # Rolled-back changes
//
// A change to the schema that is part of a synchronous transaction, or queued behind one, stays in the log
// if it is rolled back, and Apply takes rows as they come. So either apply only committed transactions, as package
// follow can deliver them, or keep a [Schema.Clone] from before the transaction to go back to.
package schema

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/cursor"
	"github.com/xlog/xlog/internal/rowinfo"
	"github.com/xlog/xlog/reader"
)

// denseIDs bounds the space ids that are looked up without hashing.
const denseIDs = 4096

// A Schema is the spaces of an instance at one place in its log.
// Several goroutines may read it while none calls Apply or Forget.
type Schema struct {
	spaces   map[uint32]*Space
	dense    []*Space           // those with small ids again
	indexes  map[uint32][]Index // also those of spaces that are not known; the slices never change
	complete bool               // what is not here does not exist
	version  string             // of the snapshot
}

// New returns a Schema that knows no space. It learns those that the log creates or replaces.
func New() *Schema {
	return &Schema{spaces: map[uint32]*Space{}, indexes: map[uint32][]Index{}}
}

// Load reads the schema from a snapshot that r has just opened. The caller closes r.
// It stops after the definitions, which come first, so its cost does not depend on the data.
func Load(r *reader.Reader) (*Schema, error) {
	c := (*cursor.Cursor)(r)
	if t := r.Meta().Filetype; t != format.FiletypeSNAP {
		return nil, fmt.Errorf("%s: %w: a schema is loaded from a SNAP file, and this one is of type %s", c.Name(), fs.ErrInvalid, t)
	}
	s := New()
	s.complete, s.version = true, r.Meta().Version
	for r.Scan() {
		row := r.Row()
		if id, ok := rowinfo.SpaceID(&row); ok && (id > rowinfo.SpaceIndex || !rowinfo.IsSystemSpace(id) && len(s.indexes) > 0) {
			break
		}
		if err := s.apply(&row); err != nil {
			return nil, c.RowError(row.Position(), err)
		}
	}
	if err := r.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// Clone returns a Schema that changes independently of s. The two share their Spaces.
func (s *Schema) Clone() *Schema {
	c := *s
	c.spaces, c.dense, c.indexes = maps.Clone(s.spaces), slices.Clone(s.dense), maps.Clone(s.indexes)
	return &c
}

// Space returns the space with an id, or nil if there is none or it is not known.
func (s *Schema) Space(id uint32) *Space {
	if id < uint32(len(s.dense)) {
		return s.dense[id]
	}
	return s.spaces[id]
}

// SpaceByName is [Schema.Space] for a name. It looks through all spaces.
func (s *Schema) SpaceByName(name string) *Space {
	for _, space := range s.spaces {
		if space.Name == name {
			return space
		}
	}
	return nil
}

// Spaces returns the known spaces, ordered by id.
func (s *Schema) Spaces() []*Space {
	return slices.SortedFunc(maps.Values(s.spaces), func(a, b *Space) int { return cmp.Compare(a.ID, b.ID) })
}

// setSpace stores a space that has not been handed out, or removes it if that is nil.
func (s *Schema) setSpace(id uint32, space *Space) {
	if space == nil {
		delete(s.spaces, id)
	} else {
		space.Indexes, s.spaces[id] = s.indexes[id], space
		space.derive()
	}
	if id < denseIDs {
		s.dense = append(s.dense, make([]*Space, max(0, int(id)+1-len(s.dense)))...)
		s.dense[id] = space
	}
}

// setIndex stores an index, or removes it if that is nil.
func (s *Schema) setIndex(spaceID, id uint32, index *Index) {
	list := slices.DeleteFunc(slices.Clone(s.indexes[spaceID]), func(x Index) bool { return x.ID == id })
	if index != nil {
		list = append(list, *index)
		slices.SortFunc(list, func(a, b Index) int { return cmp.Compare(a.ID, b.ID) })
	}
	if s.indexes[spaceID] = list; len(list) == 0 {
		delete(s.indexes, spaceID)
	}
	if old := s.spaces[spaceID]; old != nil {
		space := *old
		s.setSpace(spaceID, &space)
	}
}
