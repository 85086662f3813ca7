package render

import (
	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/mp"
)

// SpaceID returns the space_id of row's body, and whether it has one. It reads no further than that key.
func SpaceID(row *format.XRow) (uint64, bool) {
	const key = byte(iproto.IPROTO_SPACE_ID)
	if b := row.BodyRaw; len(b) > 4 && b[0]-0x81 < 15 && b[1] == key && b[2] == 0xcd {
		return uint64(b[3])<<8 | uint64(b[4]), true
	}
	s := mp.NewScanner(row.BodyRaw)
	for n := s.Map(); n > 0 && s.Err() == nil; n-- {
		if s.Kind() != mp.Uint {
			s.Raw()
		} else if s.Uint() == uint64(key) {
			id := s.Uint()
			return id, s.Err() == nil
		}
		s.Raw()
	}
	return 0, false
}
