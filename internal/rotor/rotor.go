// Package rotor is the engine of package rotate: it appends to a chain of xlogs.
//
// It is apart so that other packages of this module can gather transactions in one block,
// choose when to rotate, and repair a directory between locking it and opening the chain.
package rotor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/chain"
	"github.com/xlog/xlog/internal/fsys"
	"github.com/xlog/xlog/internal/sink"
)

// Batch keeps transactions in one block until Flush or Sync, which then take one write.
var Batch = sink.Limits{MaxBytes: math.MaxInt}

// Config describes a chain and how to write it.
type Config struct {
	Dir         string
	Instance    uuid.UUID
	Start       format.VClock // nil for wherever the chain ends
	MaxFileSize int64
	Live        bool        // files grow under their final names
	Sink        sink.Config // its choices about overwriting are ignored
}

// Check refuses invalid values with sink.ErrInvalid, without touching the disk.
func (cfg Config) Check() error {
	if cfg.MaxFileSize <= 0 {
		return fmt.Errorf("%s: %w: the file size limit is %d", cfg.Dir, sink.ErrInvalid, cfg.MaxFileSize)
	}
	return cfg.rehearse(cfg.Dir, cfg.meta(cfg.Start, nil), nil)
}

func (cfg Config) meta(start, prev format.VClock) *format.Meta {
	return &format.Meta{Filetype: format.FiletypeXLOG, InstanceUUID: cfg.Instance, VClock: start, PrevVClock: prev}
}

func (cfg Config) path(signature int64) string {
	return filepath.Join(cfg.Dir, chain.FileName(signature, format.FiletypeXLOG))
}

// rehearse returns the refusal that a new file would give to its header or first transaction.
func (cfg Config) rehearse(name string, meta *format.Meta, rows []format.XRow) error {
	s, err := sink.ToStream(nowhere(name), meta, cfg.Sink)
	if err != nil {
		return err
	}
	return errors.Join(s.WriteTx(rows, Batch), s.Discard())
}

// nowhere is a stream with a name, which keeps nothing.
type nowhere string

func (n nowhere) Name() string              { return string(n) }
func (nowhere) Write(b []byte) (int, error) { return len(b), nil }

func (cfg Config) syncDir() error {
	if cfg.Sink.Sync == fsys.SyncNone {
		return nil
	}
	return cfg.Sink.Disk().SyncDir(cfg.Dir)
}

// A Rotor appends to a chain. It is not safe for concurrent use.
// An error that matches sink.ErrInvalid leaves it usable; any other is final.
type Rotor struct {
	cfg Config
	tip
	err    error // sticky
	wrote  bool
	closed bool // successfully

	file    *sink.Sink // nil between files
	unnamed bool       // the file's temporary name is not durable yet
}

// Open continues the chain in cfg.Dir, as rotate.New documents. The caller must
// hold the directory from before this call until after Close; see fsys.Claim.
func Open(cfg Config) (*Rotor, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	end, err := resume(cfg)
	if err != nil {
		return nil, err
	}
	cfg.Start = nil // it is the caller's
	return &Rotor{cfg: cfg, tip: end}, nil
}

// Clock returns the position after the last transaction that was accepted.
func (r *Rotor) Clock() chain.Clock { return r.clock }

// WriteTx adds a transaction to the open block, which ends once it is full. It
// starts a file if there is none, but never ends one; see RotateIfFull.
func (r *Rotor) WriteTx(rows []format.XRow, full sink.Limits) error {
	if r.err != nil || len(rows) == 0 {
		return r.err
	}
	if r.file == nil {
		if err := r.startFile(rows); err != nil {
			return r.note(err)
		}
	}
	if err := r.file.WriteTx(rows, full); err != nil {
		return r.note(err)
	}
	r.clock.Follow(rows)
	r.wrote = true
	return nil
}

// StartFile starts a file if there is none.
func (r *Rotor) StartFile() error {
	if r.err == nil && r.file == nil {
		return r.note(r.startFile(nil))
	}
	return r.err
}

// WriteStored adds a block of whole transactions that the caller has validated,
// encoded and sealed. last is the last row of each replica in it.
func (r *Rotor) WriteStored(block []byte, last []format.XRow) error {
	if err := r.StartFile(); err != nil {
		return err
	}
	if err := r.file.WriteStored(block, 1, last); err != nil {
		return r.note(err)
	}
	r.clock.Follow(last)
	r.wrote = true
	return nil
}

// note makes err final, unless it is a refusal.
func (r *Rotor) note(err error) error {
	if !errors.Is(err, sink.ErrInvalid) {
		r.err = err
	}
	return err
}

// startFile creates the next file, unless it would refuse its first transaction and stay empty.
func (r *Rotor) startFile(first []format.XRow) (err error) {
	meta := r.cfg.meta(r.clock.VClock(), r.prev)
	path := r.cfg.path(meta.VClock.Signature())
	if err := r.cfg.rehearse(path, meta, first); err != nil {
		return err
	}
	cfg, create := r.cfg.Sink, sink.Create
	cfg.Overwrite, cfg.KeepDraft = r.replace, true
	if r.cfg.Live {
		create = sink.CreateLive
	}
	if r.file, err = create(path, meta, cfg); err != nil {
		return err
	}
	r.prev, r.replace, r.unnamed = meta.VClock, false, !r.cfg.Live
	return nil
}

// Path returns the final name of the file that was started last.
func (r *Rotor) Path() string { return r.cfg.path(r.prev.Signature()) }

// Full reports whether the blocks that have ended fill the current file.
func (r *Rotor) Full() bool { return r.file != nil && r.file.Reached(r.cfg.MaxFileSize) }

// RotateIfFull ends the file, durably, if it is Full.
func (r *Rotor) RotateIfFull() error {
	if r.err == nil && r.Full() {
		r.err = r.endFile()
	}
	return r.err
}

func (r *Rotor) endFile() error {
	file := r.file
	if r.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// Flush ends the open block and hands everything to the operating system.
func (r *Rotor) Flush() error {
	if r.err == nil && r.file != nil {
		r.err = r.file.Flush()
	}
	return r.err
}

// Sync is Flush that also makes the bytes durable.
func (r *Rotor) Sync() error {
	if r.err != nil || r.file == nil {
		return r.err
	}
	if r.unnamed {
		if err := r.cfg.syncDir(); err != nil {
			r.err = errors.Join(err, r.file.Abort(err)) // none of its rows was ever synced
			return r.err
		}
		r.unnamed = false
	}
	r.err = r.file.Sync()
	return r.err
}

// Close ends the file. After a failure it only closes it, and leaves it as a crash would.
func (r *Rotor) Close() error {
	switch {
	case r.closed:
		return nil
	case r.err != nil:
		_ = r.endFile() // a file that is still open is the one that failed, so it only repeats that
		return r.err
	}
	if r.err = r.endFile(); r.err == nil && r.wrote {
		r.err = r.endPastSnapshot()
	}
	if r.err != nil {
		return r.err
	}
	r.closed, r.err = true, fmt.Errorf("%s: %w", r.cfg.Dir, fs.ErrClosed)
	return nil
}

// Abandon closes the file with no further write, and leaves a live one as a crash would.
func (r *Rotor) Abandon() {
	r.err = cmp.Or(r.err, fmt.Errorf("%s: %w", r.cfg.Dir, fs.ErrClosed))
	if r.file != nil {
		_ = r.file.Abort(r.err) // the caller has a failure of its own to report
		r.file = nil
	}
}

// endPastSnapshot adds an xlog with no rows if the last one begins before the newest
// snapshot and goes on after it. Recent versions of Tarantool do not start from that.
func (r *Rotor) endPastSnapshot() error {
	found, err := list(r.cfg.Dir)
	if err != nil || found.snap.number <= r.prev.Signature() || found.snap.number >= r.clock.VClock().Signature() {
		return err
	}
	if err := r.startFile(nil); err != nil {
		return err
	}
	return r.endFile()
}
