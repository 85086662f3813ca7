package rowinfo

import (
	"errors"
	"fmt"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/mp"
)

// CheckDecoded is [Check] for a row from a reader, whose body is known to be one whole map.
// It need not walk the tuple of the usual INSERT or REPLACE again.
func CheckDecoded(filetype format.Filetype, row *format.XRow) error {
	const space, tuple = byte(iproto.IPROTO_SPACE_ID), byte(iproto.IPROTO_TUPLE)
	b, isLog := row.BodyRaw, filetype == format.FiletypeXLOG
	if row.Type == iproto.IPROTO_INSERT && (isLog || filetype == format.FiletypeSNAP) || row.Type == iproto.IPROTO_REPLACE && isLog {
		if len(b) > 8 && b[0] == 0x82 && b[1] == space &&
			(b[2] == 0xcd && b[5] == tuple && mp.KindOf(b[6]) == mp.Array || b[2] == 0xce && b[7] == tuple && mp.KindOf(b[8]) == mp.Array) {
			return nil
		}
	}
	return Check(filetype, row)
}

// Check returns why Tarantool could not load row from a file of the given type, if it could not.
func Check(filetype format.Filetype, row *format.XRow) error {
	typ, body := row.Type, row.BodyRaw
	switch {
	case !allows(filetype, typ):
		return fmt.Errorf("a file of type %s cannot hold rows of type %s", filetype, format.TypeName(typ))
	case typ == iproto.IPROTO_NOP && len(body) > 0:
		return errors.New("a NOP cannot have a body")
	case typ == iproto.IPROTO_NOP:
		return nil
	case len(body) == 0:
		return fmt.Errorf("a row of type %s needs a body", format.TypeName(typ))
	}
	var err error
	switch {
	case filetype == format.FiletypeVYLOG:
		_, err = format.DecodeVyLogBody(body)
	case IsData(typ) && filetype == format.FiletypeRUN:
		_, err = format.DecodeVyStmtBody(body)
	case IsData(typ):
		var dml format.DMLBody
		err = format.DecodeDMLBodyInto(&dml, typ, body)
	case typ == iproto.IPROTO_RAFT:
		_, err = format.DecodeRaftBody(body)
	case IsSynchro(typ):
		_, err = format.DecodeSynchroBody(body)
	case typ == iproto.VY_RUN_ROW_INDEX:
		_, err = format.DecodeVyRowIndexBody(body)
	case typ == iproto.VY_INDEX_RUN_INFO:
		_, err = format.DecodeVyRunInfoBody(body)
	case typ == iproto.VY_INDEX_PAGE_INFO:
		_, err = format.DecodeVyPageInfoBody(body)
	default:
		s := mp.NewScanner(body)
		s.RawOf(mp.Map)
		err = s.Finish()
	}
	return err
}

func allows(filetype format.Filetype, t iproto.Type) bool {
	switch filetype {
	case format.FiletypeXLOG:
		// Types from 19 to 63 are left open for what a newer Tarantool may log.
		return IsData(t) || t == iproto.IPROTO_NOP || t > format.TypeDeleteRange && t < iproto.IPROTO_PING
	case format.FiletypeSNAP:
		return t == iproto.IPROTO_INSERT || t == iproto.IPROTO_RAFT || IsSynchro(t)
	case format.FiletypeVYLOG:
		return t == iproto.IPROTO_INSERT
	case format.FiletypeRUN:
		return IsData(t) || t == iproto.VY_RUN_ROW_INDEX
	}
	return t == iproto.VY_INDEX_RUN_INFO || t == iproto.VY_INDEX_PAGE_INFO
}
