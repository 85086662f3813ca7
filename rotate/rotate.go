// Package rotate writes a chain of xlogs as Tarantool does: each file is named after the
// position before its first row, and a new one starts between transactions, by size.
//
// By default a file is named *.xlog.inprogress until it is full or the writer is closed,
// so readers of the directory only ever meet whole files. For a log whose synced rows
// must survive a crash with nobody's help, use [PublishEarly].
//
// No call changes or keeps the caller's rows or vclock.
package rotate

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/google/uuid"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/fsys"
	"github.com/xlog/xlog/internal/rotor"
	"github.com/xlog/xlog/internal/sink"
)

// The reasons for which [New] refuses a directory, besides the reader's errors for a damaged file.
var (
	// ErrLocked reports a directory that a running Tarantool, another writer or a header rewrite holds.
	ErrLocked = fsys.ErrLocked
	// ErrMismatch reports a newest xlog or snapshot that is of another instance, does not end at the start, or is misnamed.
	ErrMismatch = rotor.ErrMismatch
	// ErrLeftover reports an *.xlog.inprogress file that has, or may have, rows.
	ErrLeftover = rotor.ErrLeftover
)

// A RotatingWriter appends to a chain. It is not safe for concurrent use.
// A failed write or sync is final: every later call returns it.
type RotatingWriter struct {
	rotor *rotor.Rotor
	lock  io.Closer // nil once released
}

// New starts or continues the chain in dir, which it creates if need be and locks as Tarantool does,
// until Close. filetype must be XLOG, since no other type forms a chain; that and
// other invalid arguments are a writer.ErrInvalid. A file is created only for a transaction.
//
// A new chain begins at start. Otherwise the newest xlog, which is read to its end, and the newest
// snapshot must be of instance, and start must be nil or where the later of the two ends.
//
// Writing always goes on in a new file. The last xlog may lack its EOF marker or have a torn
// tail, and stays as it is; other damage to it is refused. A last xlog with no rows is replaced, atomically,
// by the file that needs its name. An *.xlog.inprogress file with no rows is removed.
func New(dir string, filetype format.Filetype, instance uuid.UUID, start format.VClock, opts ...Option) (*RotatingWriter, error) {
	if filetype != format.FiletypeXLOG {
		return nil, fmt.Errorf("%s: %w: only xlogs form a chain; write a file of type %q with package writer", dir, sink.ErrInvalid, filetype)
	}
	cfg := rotor.Config{Dir: dir, Instance: instance, Start: start, MaxFileSize: defaultMaxFileSize}
	for _, opt := range opts {
		opt(&cfg)
	}
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	lock, err := fsys.Claim(cfg.Sink.Disk(), dir)
	if err != nil {
		return nil, err
	}
	r, err := rotor.Open(cfg)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &RotatingWriter{r, lock}, nil
}

// WriteTx writes rows as one transaction, as writer's WriteTx does, and ends the file if that fills it.
// Rows that are refused with writer.ErrInvalid leave no trace, and w stays usable. Writes are buffered.
func (w *RotatingWriter) WriteTx(rows []format.XRow) error {
	if err := w.rotor.WriteTx(rows, sink.OneTx); err != nil {
		return err
	}
	return w.rotor.RotateIfFull()
}

// Sync makes the transactions written so far durable, and visible in the current file.
// Without [PublishEarly] that file keeps its temporary name, which Tarantool deletes on start.
func (w *RotatingWriter) Sync() error { return w.rotor.Sync() }

// VClock returns the position after the last transaction, synced or not. The caller owns it.
func (w *RotatingWriter) VClock() format.VClock { return w.rotor.Clock().VClock() }

// Close seals, syncs and publishes the current file, and unlocks the directory. A second Close does nothing.
// After a failure it returns that, and leaves the current file as a crash would.
//
// Unlike Tarantool it leaves no empty xlog, with one exception: where a snapshot has
// appeared that lies inside the last file, since recent versions need one to start then.
func (w *RotatingWriter) Close() error {
	err := w.rotor.Close()
	if lock := w.lock; lock != nil {
		w.lock = nil
		err = cmp.Or(err, lock.Close())
	}
	return err
}
