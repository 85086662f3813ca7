// Package reader reads one Tarantool journal file of any type, from start to end.
//
// There are three ways to read, all of which verify every checksum:
//
//   - [Reader.Txs], [Reader.Rows], [Reader.NextTx] and [Reader.Next] return memory that
//     the caller owns for good. Start with these.
//   - [Reader.Scan] and [Reader.ScanTx] lend it, and allocate nothing per row.
//   - [Reader.NextBlockRaw] lends blocks as stored.
//
// Blocks are unpacked and parsed on several cores and delivered in order. Memory
// follows the largest transaction, not the file.
//
// An error about the input is a [*format.PosError] that names the file, the offset and the last
// good row, and matches one of this package's sentinels or an I/O error. Every later call returns it again.
package reader

import (
	"io"
	"iter"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/cursor"
)

// A Reader is a position in one file. It is not safe for concurrent use.
type Reader cursor.Cursor

func (r *Reader) cursor() *cursor.Cursor { return (*cursor.Cursor)(r) }

// A Transaction is rows that were committed together. Outside xlogs, each row is one.
type Transaction struct {
	Rows []format.XRow
	// StartLSN is the TSN: the LSN of the first non-local row, or of the first row if all are local.
	StartLSN int64
}

// Meta returns the file's header. Reading does not depend on it, so the caller may change it.
func (r *Reader) Meta() *format.Meta { return r.cursor().Meta() }

// Next returns the next row in file order, or io.EOF at the end.
//
// The caller owns the row. Its body shares an allocation of a few hundred KiB with
// its neighbours; to keep a few rows out of many, clone their bodies.
func (r *Reader) Next() (format.XRow, error) { return r.cursor().Next() }

// NextTx returns the next whole transaction, or io.EOF at the end. The caller owns it, as with [Reader.Next].
// Interleaved transactions come in commit order. One that lacks rows is an [ErrIncompleteTx].
func (r *Reader) NextTx() (*Transaction, error) {
	tx, err := r.cursor().NextTx()
	return (*Transaction)(tx), err
}

// Rows iterates over [Reader.Next]. An error is the last thing that it yields.
func (r *Reader) Rows() iter.Seq2[format.XRow, error] {
	return func(yield func(format.XRow, error) bool) { iterate(r.Next, yield) }
}

// Txs iterates over [Reader.NextTx]. An error is the last thing that it yields.
func (r *Reader) Txs() iter.Seq2[*Transaction, error] {
	return func(yield func(*Transaction, error) bool) { iterate(r.NextTx, yield) }
}

func iterate[T format.XRow | *Transaction](next func() (T, error), yield func(T, error) bool) {
	for {
		v, err := next()
		if err == io.EOF || !yield(v, err) || err != nil { //nolint:errorlint // a clean end is bare
			return
		}
	}
}

// Scan moves to the next row in file order. It returns false at the end or on an error; see [Reader.Err].
func (r *Reader) Scan() bool { return r.cursor().Scan() }

// Row returns the row that Scan moved to.
//
// Its body is lent: it stays valid until [Reader.Recycle], or as [WithAliasBodies] says.
func (r *Reader) Row() format.XRow { return *r.cursor().Row() }

// ScanTx is [Reader.Scan] for whole transactions, grouped as by [Reader.NextTx].
func (r *Reader) ScanTx() bool { return r.cursor().ScanTx() }

// Tx returns the rows that ScanTx moved to.
//
// The slice is lent until the next read. The bodies stay valid until [Reader.Recycle], or as [WithAliasBodies] says.
func (r *Reader) Tx() []format.XRow { return r.cursor().Tx() }

// Err returns the error that ended reading, or nil if there was none.
func (r *Reader) Err() error { return r.cursor().Err() }

// Recycle declares that no body from Row or Tx is in use, so that its memory can be used
// again. It saves allocations; without it the garbage collector frees what the caller drops.
func (r *Reader) Recycle() { r.cursor().Recycle() }

// NextBlockRaw returns the next block as stored, fixheader included, or io.EOF at the end.
// It verifies the checksum and does not look at the rows. It fails if only a part of a block has been read.
//
// The bytes are lent until the next read.
func (r *Reader) NextBlockRaw() ([]byte, error) {
	block, _, err := r.cursor().NextStored(1)
	return block, err
}

// Offset returns the start of the first block that has not been delivered in full, or of
// the EOF marker. [OpenAt] that offset misses nothing, and repeats the delivered part of that block.
// When reading by transaction, it is never a block that starts inside one.
func (r *Reader) Offset() int64 { return r.cursor().Offset() }

// SawEOFMarker reports whether reading has ended at the marker of a closed file.
func (r *Reader) SawEOFMarker() bool { return r.cursor().Sealed() }

// Leftover returns the length of the torn block that reading has ended at, or 0.
func (r *Reader) Leftover() int64 { return r.cursor().Leftover() }

// RowError turns the caller's own error about a row, such as a body that does not decode, into a
// [*format.PosError]. The row must be the one just read, or one of the transaction just read.
func (r *Reader) RowError(row format.XRow, err error) error {
	return r.cursor().RowError(row.Position(), err)
}

// Close releases the file. Later reads fail with fs.ErrClosed, and a second Close does nothing.
func (r *Reader) Close() error { return r.cursor().Close() }
