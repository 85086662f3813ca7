package reader

import (
	"fmt"
	"unsafe"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/frame"
	"github.com/xlog/xlog/internal/txn"
)

// The kinds of bad input. One more is [format.ErrMalformed], for a block
// whose checksum holds and whose zstd frame or rows cannot be decoded.
var (
	// ErrTruncated reports a file that ends early: in its header, in a block, or with no EOF marker.
	ErrTruncated = frame.ErrTruncated
	// ErrBadHeader reports a file that is not a journal, or whose text header is damaged.
	ErrBadHeader = frame.ErrBadHeader
	// ErrCorruptCRC reports a block whose payload, length or checksum is damaged.
	ErrCorruptCRC = frame.ErrCorruptCRC
	// ErrUnknownMagic reports other bytes where a block should start, or any after the EOF marker.
	ErrUnknownMagic = frame.ErrUnknownMagic
	// ErrZeroLengthDecode reports a block with no rows, which Tarantool never writes.
	ErrZeroLengthDecode = frame.ErrEmptyBlock
	// ErrTxTooLarge reports input past a limit; see [WithMaxTxSize].
	ErrTxTooLarge = frame.ErrTooLarge
	// ErrIncompleteTx reports a transaction that lacks its first or last row.
	ErrIncompleteTx = txn.ErrIncomplete
)

// A Loss is what [SkipCorruptTx] passed over between two deliveries.
type Loss struct {
	// The bytes from Start up to End hold the damage, and the rows of any transaction that was dropped.
	Start, End int64
	// Before and After are the rows delivered on either side. They are zero
	// where there is none, or none yet, or where blocks were read raw.
	Before, After format.Position
	// Err is the first cause.
	Err error
}

// String describes the loss on one line.
func (l Loss) String() string {
	where := fmt.Sprintf("bytes %d to %d", l.Start, l.End)
	if l.Before != (format.Position{}) {
		where += ", after row " + l.Before.String()
	}
	if l.After != (format.Position{}) {
		where += ", before row " + l.After.String()
	}
	return fmt.Sprintf("%s: %v", where, l.Err)
}

// Losses returns what [SkipCorruptTx] has passed over so far. The newest
// entries may still grow until the next delivery. The slice must not be changed.
func (r *Reader) Losses() []Loss {
	losses := r.cursor().Losses()
	// The conversion compiles only while the two structs are the same.
	return unsafe.Slice((*Loss)(unsafe.SliceData(losses)), len(losses))
}
