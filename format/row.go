package format

import (
	"strconv"

	"github.com/tarantool/go-iproto"
)

// TypeDeleteRange is the row type DELETE_RANGE, which go-iproto does not define.
const TypeDeleteRange iproto.Type = 18

// An XRow is one row of a file: a decoded header and an undecoded body.
type XRow struct {
	Type      iproto.Type
	ReplicaID uint32 // 0 in local rows and outside xlogs
	GroupID   uint32 // 1 in local rows, which are not replicated
	LSN       int64  // in a snapshot, a row counter

	// TSN identifies the transaction: it is the LSN of its first non-local row, or of its
	// first row if all are local. A row that stands alone decodes with its own LSN here,
	// and a row with TSN 0 encodes as one that stands alone.
	TSN int64

	Timestamp float64     // Unix seconds; 0 if absent
	Flags     iproto.Flag // a decoded row has IPROTO_FLAG_COMMIT if it ends its transaction
	StreamID  uint64

	// BodyRaw is a MessagePack map, or nil for a NOP.
	BodyRaw []byte

	// HeaderRaw is the header map as stored. Decoding sets it only if the fields alone would
	// encode to other bytes, as with unknown keys. Encoding uses it whole if no field was
	// changed, and otherwise keeps its unknown keys. It lives as long as BodyRaw.
	HeaderRaw []byte
}

// IsCommit reports whether r is the last row of its transaction.
func (r XRow) IsCommit() bool { return r.Flags&iproto.IPROTO_FLAG_COMMIT != 0 }

// Position returns r's replica id and LSN.
func (r XRow) Position() Position { return Position{r.ReplicaID, r.LSN} }

var typeNames = [...]string{
	iproto.IPROTO_INSERT:        "INSERT",
	iproto.IPROTO_REPLACE:       "REPLACE",
	iproto.IPROTO_UPDATE:        "UPDATE",
	iproto.IPROTO_DELETE:        "DELETE",
	iproto.IPROTO_UPSERT:        "UPSERT",
	iproto.IPROTO_NOP:           "NOP",
	iproto.IPROTO_INSERT_ARROW:  "INSERT_ARROW",
	TypeDeleteRange:             "DELETE_RANGE",
	iproto.IPROTO_RAFT:          "RAFT",
	iproto.IPROTO_RAFT_PROMOTE:  "RAFT_PROMOTE",
	iproto.IPROTO_RAFT_DEMOTE:   "RAFT_DEMOTE",
	iproto.IPROTO_RAFT_CONFIRM:  "RAFT_CONFIRM",
	iproto.IPROTO_RAFT_ROLLBACK: "RAFT_ROLLBACK",
	iproto.VY_INDEX_RUN_INFO:    "RUNINFO",
	iproto.VY_INDEX_PAGE_INFO:   "PAGEINFO",
	iproto.VY_RUN_ROW_INDEX:     "ROWINDEX",
}

// TypeName returns the name that Tarantool 3 prints for a row type, such as "INSERT".
// A type that does not occur in files gives its number.
func TypeName(t iproto.Type) string {
	if t >= 0 && int(t) < len(typeNames) && typeNames[t] != "" {
		return typeNames[t]
	}
	return strconv.Itoa(int(t))
}

// The keys of a row header, untyped so that they compare with bytes and integers alike.
const (
	headerType      = 0x00
	headerReplicaID = 0x02
	headerLSN       = 0x03
	headerTimestamp = 0x04
	headerGroupID   = 0x07
	headerTSN       = 0x08
	headerFlags     = 0x09
	headerStreamID  = 0x0a
)

const commit = iproto.IPROTO_FLAG_COMMIT
