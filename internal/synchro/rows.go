package synchro

import (
	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/rowinfo"
)

const waitFlags = iproto.IPROTO_FLAG_WAIT_SYNC | iproto.IPROTO_FLAG_WAIT_ACK

func isControl(t iproto.Type) bool {
	return t >= iproto.IPROTO_RAFT && (t == iproto.IPROTO_RAFT || rowinfo.IsSynchro(t))
}

// lastOf returns Entry.Last.
func lastOf(tx []format.XRow) format.Position {
	for i := len(tx) - 1; i >= 0; i-- {
		if row := &tx[i]; row.ReplicaID != 0 {
			return format.Position{ReplicaID: row.ReplicaID, LSN: row.LSN}
		}
	}
	return format.Position{LSN: tx[len(tx)-1].LSN}
}

// replicatesData is false for the transactions that may bypass the queue: those of only NOPs and local rows.
func replicatesData(tx []format.XRow) bool {
	for i := range tx {
		if tx[i].ReplicaID != 0 && rowinfo.IsData(tx[i].Type) {
			return true
		}
	}
	return false
}
