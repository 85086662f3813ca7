package sink

import (
	"errors"
	"fmt"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/mp"
	"github.com/xlog/xlog/internal/rowinfo"
	"github.com/xlog/xlog/internal/txn"
)

// ErrInvalid reports rows or a block that were refused before anything was written.
var ErrInvalid = errors.New("refused")

// rules knows what Tarantool could not boot from.
type rules struct {
	filetype format.Filetype
	clock    [format.MaxReplicaID + 1]int64 // the last LSN of each replica in an xlog
	undo     []format.Position              // earlier values of clock, until accept or reject
	open     txn.Set[struct{}]              // transactions that WriteBlock left unfinished
}

func (r *rules) isLog() bool { return r.filetype == format.FiletypeXLOG }

// accept keeps the LSNs of the rows checked since the last accept or reject.
func (r *rules) accept() { r.undo = r.undo[:0] }

// reject forgets them.
func (r *rules) reject() {
	for i := len(r.undo) - 1; i >= 0; i-- {
		r.clock[r.undo[i].ReplicaID] = r.undo[i].LSN
	}
	r.accept()
}

// checkRow validates one row and notes its LSN.
func (r *rules) checkRow(row *format.XRow) error {
	if row.ReplicaID > format.MaxReplicaID {
		return fmt.Errorf("replica id %d is above %d", row.ReplicaID, format.MaxReplicaID)
	}
	if err := r.checkBody(row); err != nil {
		return err
	}
	return r.checkLSN(row)
}

func (r *rules) checkLSN(row *format.XRow) error {
	if !r.isLog() {
		return nil
	}
	last := r.clock[row.ReplicaID]
	if row.LSN <= last {
		return fmt.Errorf("its LSN is not above %d, which the log has reached", last)
	}
	r.undo = append(r.undo, format.Position{ReplicaID: row.ReplicaID, LSN: last})
	r.clock[row.ReplicaID] = row.LSN
	return nil
}

func (r *rules) checkBody(row *format.XRow) error {
	typ, body := row.Type, row.BodyRaw
	switch {
	case !r.allows(typ):
		return fmt.Errorf("a file of type %s cannot hold rows of type %s", r.filetype, format.TypeName(typ))
	case typ == iproto.IPROTO_NOP && len(body) > 0:
		return errors.New("a NOP cannot have a body")
	case typ == iproto.IPROTO_NOP:
		return nil
	case len(body) == 0:
		return fmt.Errorf("a row of type %s needs a body", format.TypeName(typ))
	}
	var err error
	switch {
	case r.filetype == format.FiletypeVYLOG:
		_, err = format.DecodeVyLogBody(body)
	case rowinfo.IsData(typ) && r.filetype == format.FiletypeRUN:
		_, err = format.DecodeVyStmtBody(body)
	case rowinfo.IsData(typ):
		var dml format.DMLBody
		err = format.DecodeDMLBodyInto(&dml, typ, body)
	case typ == iproto.IPROTO_RAFT:
		_, err = format.DecodeRaftBody(body)
	case rowinfo.IsSynchro(typ):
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

func (r *rules) allows(t iproto.Type) bool {
	switch r.filetype {
	case format.FiletypeXLOG:
		// Types from 19 to 63 are left open for what a newer Tarantool may log.
		return rowinfo.IsData(t) || t == iproto.IPROTO_NOP || t > format.TypeDeleteRange && t < iproto.IPROTO_PING
	case format.FiletypeSNAP:
		return t == iproto.IPROTO_INSERT || t == iproto.IPROTO_RAFT || rowinfo.IsSynchro(t)
	case format.FiletypeVYLOG:
		return t == iproto.IPROTO_INSERT
	case format.FiletypeRUN:
		return rowinfo.IsData(t) || t == iproto.VY_RUN_ROW_INDEX
	}
	return t == iproto.VY_INDEX_RUN_INFO || t == iproto.VY_INDEX_PAGE_INFO
}

// A member stamps the rows of one transaction with its TSN and commit flag.
type member struct {
	tsn   int64
	owner uint32
}

// newMember returns the stamp for rows, which are one whole transaction of an xlog.
func (r *rules) newMember(rows []format.XRow) (member, error) {
	if len(r.open) > 0 {
		return member{}, r.open[0].Unfinished()
	}
	m := member{tsn: txn.ID(rows)}
	if rows[0].TSN == rows[0].LSN && len(rows) > 1 && rows[len(rows)-1].TSN == rows[0].LSN {
		m.tsn = rows[0].LSN // as Tarantool had it before 2.5, even if that row is local
	}
	return m, nil
}

// stamp fills in what the caller left out of row, and refuses what contradicts the transaction.
func (m *member) stamp(row *format.XRow, last, alone bool) error {
	switch {
	case row.TSN != 0 && row.TSN != m.tsn:
		return fmt.Errorf("its TSN is %d, but the transaction's is %d; leave it 0 to have it filled in", row.TSN, m.tsn)
	case !last && txn.Ends(row):
		return errors.New("it has the commit flag, but is not the last row")
	case row.ReplicaID != 0 && m.owner != 0 && row.ReplicaID != m.owner:
		return fmt.Errorf("the transaction already has rows of replica %d", m.owner)
	case !alone && (row.Type == iproto.IPROTO_RAFT || rowinfo.IsSynchro(row.Type)):
		return fmt.Errorf("a row of type %s must stand alone", format.TypeName(row.Type))
	}
	m.owner, row.TSN = max(m.owner, row.ReplicaID), m.tsn
	if last {
		row.Flags |= iproto.IPROTO_FLAG_COMMIT
	}
	return nil
}

// standAlone marks a row that is in no transaction.
func standAlone(row *format.XRow) {
	row.TSN = row.LSN
	row.Flags |= iproto.IPROTO_FLAG_COMMIT
}
