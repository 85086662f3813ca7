package format

import "github.com/tarantool/go-iproto"

// A RaftBody is the body of a RAFT row: an instance's election state.
// Files hold Term and Vote; the other fields are meant for the network.
type RaftBody struct {
	Term         uint64
	Vote         uint32 // the replica voted for, or 0
	State        uint32
	LeaderID     uint32
	IsLeaderSeen bool
	VClock       VClock // nil if absent
}

// DecodeRaftBody decodes the body of a RAFT row.
func DecodeRaftBody(body []byte, opts ...DecodeOptions) (RaftBody, error) {
	var b RaftBody
	err := DecodeRaftBodyInto(&b, body, opts...)
	return b, err
}

// DecodeRaftBodyInto is [DecodeRaftBody] into the caller's struct.
// It does not allocate, except for a vclock when b has no map to refill.
func DecodeRaftBodyInto(b *RaftBody, body []byte, opts ...DecodeOptions) error {
	reuse := b.VClock
	*b = RaftBody{}
	f := scanFields(body)
	for f.next() {
		switch f.key {
		case uint64(iproto.IPROTO_RAFT_TERM):
			b.Term = f.Uint()
		case uint64(iproto.IPROTO_RAFT_VOTE):
			b.Vote = f.Uint32()
		case uint64(iproto.IPROTO_RAFT_STATE):
			b.State = f.Uint32()
		case uint64(iproto.IPROTO_RAFT_LEADER_ID):
			b.LeaderID = f.Uint32()
		case uint64(iproto.IPROTO_RAFT_IS_LEADER_SEEN):
			b.IsLeaderSeen = f.Bool()
		case uint64(iproto.IPROTO_RAFT_VCLOCK):
			b.VClock = f.vclock(reuse)
		default:
			f.unknown(opts)
		}
	}
	return malformed("RAFT body", f.Finish())
}

// A SynchroBody is the body of a RAFT_PROMOTE, RAFT_DEMOTE, RAFT_CONFIRM or RAFT_ROLLBACK row.
type SynchroBody struct {
	ReplicaID uint32 // the owner of the synchronous queue that the row acts on
	LSN       int64  // confirmed through this LSN, or rolled back from it
	Term      uint64 // RAFT_PROMOTE and RAFT_DEMOTE
	VClock    VClock // confirmed LSNs, in newer snapshots; nil if absent
}

// DecodeSynchroBody decodes the body of a row that acts on the synchronous queue.
func DecodeSynchroBody(body []byte, opts ...DecodeOptions) (SynchroBody, error) {
	var b SynchroBody
	err := DecodeSynchroBodyInto(&b, body, opts...)
	return b, err
}

// DecodeSynchroBodyInto is [DecodeSynchroBody] into the caller's struct.
// It does not allocate, except for a vclock when b has no map to refill.
func DecodeSynchroBodyInto(b *SynchroBody, body []byte, opts ...DecodeOptions) error {
	reuse := b.VClock
	*b = SynchroBody{}
	f := scanFields(body)
	for f.next() {
		switch f.key {
		case uint64(iproto.IPROTO_REPLICA_ID):
			b.ReplicaID = f.Uint32()
		case uint64(iproto.IPROTO_LSN):
			b.LSN = f.Uint63()
		case uint64(iproto.IPROTO_TERM):
			b.Term = f.Uint()
		case uint64(iproto.IPROTO_VCLOCK):
			b.VClock = f.vclock(reuse)
		default:
			f.unknown(opts)
		}
	}
	f.require(uint64(iproto.IPROTO_REPLICA_ID), uint64(iproto.IPROTO_LSN))
	return malformed("synchro body", f.Finish())
}
