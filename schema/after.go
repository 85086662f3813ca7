package schema

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/release"
	"github.com/xlog/xlog/internal/shape"
	"github.com/xlog/xlog/internal/update"
)

// ErrUpdate reports a request that cannot be applied to a tuple. Tarantool does not log such
// a request, so the tuple or the schema is not the one it had, unless the error also matches [errors.ErrUnsupported].
var ErrUpdate = errors.New("cannot apply the request")

// After returns the tuple that a logged request leaves in place of old, or nil for none. Old is the tuple that
// the request found, or nil for none. The result is old, body.Tuple or new memory. An error matches [ErrUpdate].
//
// Version is the [format.Meta.Version] of the file that holds the request. It decides the precision of
// decimals and which operations an UPSERT skips. If it names no version of Tarantool, the newest rules hold.
//
// Fields that no operation touches keep their bytes. As in Tarantool, the keys of a changed map may move.
// Where the outcome is not known, as for arithmetic on datetimes and intervals, the error also matches [errors.ErrUnsupported].
// On a nil Space, fields have no names, and an UPSERT cannot be applied to a tuple, since that needs the primary key.
func (s *Space) After(old []byte, typ iproto.Type, body format.DMLBody, version string) ([]byte, error) {
	switch {
	case typ == iproto.IPROTO_INSERT, typ == iproto.IPROTO_REPLACE, typ == iproto.IPROTO_UPSERT && old == nil:
		return body.Tuple, nil
	case typ == iproto.IPROTO_DELETE, typ == iproto.IPROTO_UPDATE && old == nil:
		return nil, nil
	}
	request := update.Request{Ops: body.Ops, Base: body.IndexBase, Rules: update.RulesOf(release.Parse(version))}
	if s != nil {
		request.Format = shape.Of(s).Format
	}
	tuple, err := []byte(nil), errors.ErrUnsupported
	switch typ {
	case iproto.IPROTO_UPDATE:
		tuple, err = s.update(old, &request)
	case iproto.IPROTO_UPSERT:
		tuple, err = s.upsert(old, &request)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrUpdate, format.TypeName(typ), err)
	}
	return tuple, nil
}

func (s *Space) update(old []byte, request *update.Request) ([]byte, error) {
	// It was logged, so it did not fail: the most lenient rules fit whichever release first had them.
	request.Rules.Sparse, request.Rules.Repeat, request.Rules.SpliceBinary = true, true, true
	tuple, err := request.Update(old)
	if err != nil {
		return nil, err
	}
	if changed, _ := s.Index(0).keyChanged(old, tuple); changed {
		return nil, errors.New("it changes the primary key")
	}
	return tuple, nil
}

func (s *Space) upsert(old []byte, request *update.Request) ([]byte, error) {
	tuple, err := request.Upsert(old)
	if err != nil {
		return nil, err
	}
	changed, err := s.Index(0).keyChanged(old, tuple)
	if err != nil {
		return nil, err
	}
	switch {
	case changed:
		return old, nil
	case s.Engine != "vinyl" || !request.Rules.VinylChecks || shape.Of(s).Admits(tuple):
		return tuple, nil
	case shape.Of(s).MayAdmit(tuple):
		return nil, fmt.Errorf("%w: a double field of space %q would hold another kind of number, and whether vinyl takes that is not known", errors.ErrUnsupported, s.Name)
	case shape.Of(s).Admits(old):
		return old, nil // vinyl logs an UPSERT before it knows the result, and ignores one that breaks the format
	}
	return nil, fmt.Errorf("%w: the old tuple does not seem to suit the format of space %q, so whether vinyl takes the new one is not known", errors.ErrUnsupported, s.Name)
}

// keyChanged reports whether two tuples have different keys, or why that cannot be known.
func (x *Index) keyChanged(a, b []byte) (changed bool, doubt error) {
	if x == nil {
		return false, fmt.Errorf("%w: the space's primary index is not known", errors.ErrUnsupported)
	}
	for i := range x.Parts {
		part := &x.Parts[i]
		switch was, is := part.in(a), part.in(b); {
		case bytes.Equal(was, is):
		case was == nil || is == nil:
			return true, nil
		case equalValues(was, is):
		case part.Collation != 0 && isString(was) && isString(is):
			doubt = fmt.Errorf("%w: whether the primary key changes depends on collation %d", errors.ErrUnsupported, part.Collation)
		default:
			return true, nil
		}
	}
	return false, doubt
}
