// Package writer writes one Tarantool journal file of any type.
//
// [Create] writes under a temporary name, and the file appears whole at [Writer.Close] or
// not at all. Rows that Tarantool could not boot from are refused with [ErrInvalid], and
// the Writer stays usable. A failed write or sync is final: every later call returns it.
//
// No call changes or keeps the caller's rows or header.
package writer

import (
	"io"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/sink"
)

// ErrInvalid reports a header, option, row or block that was refused with nothing written. It matches fs.ErrInvalid.
//
// A row is refused if its type does not belong in the file, its body does not decode as
// that type's, its replica id is above 31 or, in an xlog, its LSN is not above both
// the header's vclock and that replica's last row.
// Tuples and field names are not checked against their spaces.
var ErrInvalid = sink.ErrInvalid

// A Writer appends to one file. It is not safe for concurrent use.
type Writer sink.Sink

func (w *Writer) sink() *sink.Sink { return (*sink.Sink)(w) }

// Create starts a file at path+".inprogress", which [Writer.Close] renames to path. If either
// exists it fails with fs.ErrExist, unless [Overwrite] is given. Writes are buffered.
//
// An xlog, snapshot or vylog whose VClock is nil gets an empty one, since Tarantool needs the line.
// To boot from the file, it also needs its own InstanceUUID there, and the vclock's signature as the name.
func Create(path string, meta *format.Meta, opts ...Option) (*Writer, error) {
	s, err := sink.Create(path, meta, configure(opts))
	return (*Writer)(s), err
}

// NewWriter writes a file to w, each block in one Write. [Writer.Sync] calls
// w's Sync method if it has one; [Writer.Close] neither syncs nor closes w.
func NewWriter(w io.Writer, meta *format.Meta, opts ...Option) (*Writer, error) {
	s, err := sink.ToStream(w, meta, configure(opts))
	return (*Writer)(s), err
}

// WriteTx writes rows as one transaction, in a block of its own; no rows write nothing.
// It fills in a TSN of 0 and the last row's commit flag, and refuses ones that do not fit.
//
// Outside xlogs there are no transactions, and each row stands alone. Rows of a .run
// file gather in one block until a ROWINDEX row, and those of an .index until Close.
func (w *Writer) WriteTx(rows []format.XRow) error { return w.sink().WriteTx(rows, sink.OneTx) }

// WriteRow adds a row to the transaction that [Writer.CommitTx] will write.
// Until then the other write calls are refused. A refused row is not added, and the rows before it stay.
func (w *Writer) WriteRow(row format.XRow) error { return w.sink().WriteRow(row) }

// CommitTx is [Writer.WriteTx] of the rows from WriteRow. If it is refused, they are dropped.
func (w *Writer) CommitTx() error { return w.sink().CommitTx() }

// WriteBlock writes rows as one block. They carry their own TSNs and commit flags, and one
// with TSN 0 stands alone. A transaction may go on in the next block, though a crash can then cut it.
func (w *Writer) WriteBlock(rows []format.XRow) error { return w.sink().WriteBlock(rows) }

// WriteRawBlock writes one stored block, such as reader's NextBlockRaw returns, as it is.
// It verifies the framing and checksum. The rows are not looked at, so their order is up to the caller.
func (w *Writer) WriteRawBlock(block []byte) error { return w.sink().WriteRawBlock(block) }

// Sync makes the transactions written so far durable, as the [SyncMode] says.
// A file from Create keeps its temporary name until Close.
func (w *Writer) Sync() error { return w.sink().Sync() }

// Close adds the EOF marker, syncs the file, renames it and syncs the directory. A second Close does nothing.
//
// After an earlier failure, with a transaction unfinished, or if the target has appeared
// meanwhile, it fails and publishes nothing. The temporary file then stays, for [Writer.Discard].
func (w *Writer) Close() error { return w.sink().Close() }

// Discard gives up the file and removes it. After a successful Close it does nothing, so it can be deferred.
func (w *Writer) Discard() error { return w.sink().Discard() }
