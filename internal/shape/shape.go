// Package shape says what the tuples of a space must look like.
package shape

import (
	"slices"

	"github.com/xlog/xlog/internal/mp"
	"github.com/xlog/xlog/internal/update"
)

// A Place is a value in a tuple to which the format or an index gives a type.
type Place struct {
	Path       []update.Step // from the tuple down
	Type       string
	IsNullable bool
}

// A Shape is what a space asks of its tuples.
type Shape struct {
	Format update.Format

	fieldCount int
	places     []Place
}

// New returns the Shape of tuples whose first fields have the given names. A fieldCount of 0 allows any. It keeps places.
func New(names []string, fieldCount int, places []Place) Shape {
	s := Shape{Format: update.Format{Numbers: make(map[string]int, len(names))}, fieldCount: fieldCount, places: places}
	for i, name := range slices.Backward(names) {
		s.Format.Numbers[name] = i
	}
	for _, p := range places {
		if bits := floatBits[p.Type]; bits != 0 {
			s.Format.Floats = append(s.Format.Floats, update.Float{Path: p.Path, Bits: bits})
		}
	}
	return s
}

// Admits reports whether tuple has the field count and types. It does not look into the arrays of a multikey index.
func (s *Shape) Admits(tuple []byte) bool { return s.admits(tuple, isOfType) }

// MayAdmit is Admits that lets a double field hold any integer or float, as releases after 2.6 may.
func (s *Shape) MayAdmit(tuple []byte) bool {
	return s.admits(tuple, func(value []byte, name string) bool {
		return isOfType(value, name) || name == "double" && mp.KindOf(value[0]) != mp.Ext && isOfType(value, "number")
	})
}

func (s *Shape) admits(tuple []byte, isOfType func(value []byte, name string) bool) bool {
	if fields := mp.NewScanner(tuple); s.fieldCount != 0 && fields.Array() != s.fieldCount {
		return false
	}
	for _, p := range s.places {
		value := tuple
		for _, step := range p.Path {
			value = step.In(value)
		}
		switch {
		case slices.Contains(p.Path, update.Every):
		case p.IsNullable && (value == nil || mp.KindOf(value[0]) == mp.Nil):
		case value == nil || !isOfType(value, p.Type):
			return false
		}
	}
	return true
}

// A Holder is embedded in schema.Space. It lets this module, and no other, reach the Shape of a space.
type Holder struct{ shape Shape }

func (h *Holder) held() *Shape { return &h.shape }

// Of returns the Shape of a *schema.Space.
func Of(space interface{ held() *Shape }) *Shape { return space.held() }
