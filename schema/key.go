package schema

import (
	"slices"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/mp"
	"github.com/xlog/xlog/internal/update"
)

// AppendKey appends the primary key of the tuple that a request is about to dst, as a MessagePack array.
// It returns dst and false where that cannot be known: the primary index is not, the request is of another
// type, or it goes by a secondary index that lacks a part of the primary one. Tarantool logs a request that
// way only if it matched nothing or is a vinyl DELETE. On a nil Space it still gives a key that the request holds.
func (s *Space) AppendKey(dst []byte, typ iproto.Type, body format.DMLBody) ([]byte, bool) {
	primary := s.Index(0)
	switch typ {
	case iproto.IPROTO_INSERT, iproto.IPROTO_REPLACE, iproto.IPROTO_UPSERT:
		return primary.AppendKey(dst, body.Tuple)
	case iproto.IPROTO_UPDATE, iproto.IPROTO_DELETE:
		if body.IndexID == 0 {
			return append(dst, body.Key...), body.Key != nil
		}
		if by := s.Index(body.IndexID); primary != nil && by != nil && !by.IsFunctional {
			return primary.appendParts(dst, func(p *Part) []byte { return by.valueOf(p, body.Key) })
		}
	}
	return dst, false
}

// AppendKey appends the key that tuple has in x to dst, as a MessagePack array. It returns
// dst and false if x is nil, functional or multikey, or if tuple lacks a part that is not nullable.
func (x *Index) AppendKey(dst, tuple []byte) ([]byte, bool) {
	if x == nil || x.IsFunctional {
		return dst, false
	}
	return x.appendParts(dst, func(p *Part) []byte { return p.in(tuple) })
}

func (x *Index) appendParts(dst []byte, find func(*Part) []byte) ([]byte, bool) {
	key := mp.AppendArray(dst, len(x.Parts))
	for i := range x.Parts {
		switch part, value := &x.Parts[i], find(&x.Parts[i]); {
		case value != nil:
			key = append(key, value...)
		case part.IsNullable && !slices.Contains(part.steps, update.Every):
			key = mp.AppendNil(key)
		default:
			return dst, false
		}
	}
	return key, true
}

// valueOf returns what a key of x holds for a part of another index, or nil.
func (x *Index) valueOf(p *Part, key []byte) []byte {
	for i, own := range x.Parts {
		if own.Field == p.Field && own.Collation == p.Collation && slices.Equal(own.steps, p.steps) {
			return update.Step{Number: i + 1}.In(key)
		}
	}
	return nil
}

// in returns the part's value in a tuple, or nil.
func (p *Part) in(tuple []byte) []byte {
	value := update.Step{Number: p.Field + 1}.In(tuple)
	for _, step := range p.steps {
		value = step.In(value)
	}
	return value
}
