package schema

import (
	"errors"
	"fmt"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
)

// ErrUpdate reports a request that cannot be applied to a tuple.
var ErrUpdate = errors.New("cannot apply the request")

// After returns the tuple that a request leaves in place of old.
func (s *Space) After(old []byte, typ iproto.Type, body format.DMLBody, _ string) ([]byte, error) {
	switch {
	case typ == iproto.IPROTO_INSERT, typ == iproto.IPROTO_REPLACE, typ == iproto.IPROTO_UPSERT && old == nil:
		return body.Tuple, nil
	case typ == iproto.IPROTO_DELETE, typ == iproto.IPROTO_UPDATE && old == nil:
		return nil, nil
	}
	return nil, fmt.Errorf("%w: %s is not supported", ErrUpdate, format.TypeName(typ))
}
