// Package sink is the engine of package writer. It is apart so that other packages
// of this module can use its block-level calls: a *writer.Writer converts to a *Sink.
//
// Rows are validated and encoded into the open block at once. Blocks that end are
// compressed in parallel and written in order.
package sink

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/frame"
	"github.com/xlog/xlog/internal/fsys"
	"github.com/xlog/xlog/internal/ordered"
)

// Config is what writer's options set. Zero values are the defaults.
type Config struct {
	fsys.DraftOptions
	FS          fsys.FS
	Compression frame.Policy
	Version     string
	Workers     int
	// Preallocate reserves disk space this far ahead of the writes.
	Preallocate int64
}

// A Sink writes one file. Package writer documents the calls that it exposes.
type Sink struct {
	err error // sticky
	out output
	// draft is the file until it is published; nil for a stream or a file that grows under its final name.
	draft    *fsys.Draft
	syncMode fsys.SyncMode
	released bool // the file is closed
	sealed   bool // and Close succeeded

	rules       rules
	policy      frame.Policy
	rowPerBlock bool

	pending []format.XRow // from WriteRow, with their bytes in held
	held    []byte

	block    []byte // the payload of the open block
	blockTxs int
	budget   int
	blocks   int64
	queue    *ordered.Queue[*job]
	queued   int // at least the bytes in queue
	workers  int
	idle     []*job
}

// prepare returns a Sink with no output yet, and the header that it starts with.
func prepare(name string, meta *format.Meta, cfg Config) (*Sink, []byte, error) {
	s := &Sink{out: output{name: name, allocStep: cfg.Preallocate}, syncMode: cfg.Sync, policy: cfg.Compression}
	header, err := EncodeHeader(meta, cfg.Version)
	if err = cmp.Or(err, cfg.check()); err != nil {
		return nil, nil, s.refuse(err)
	}
	s.rules.filetype = meta.Filetype
	for id, lsn := range meta.VClock {
		s.rules.clock[id] = lsn
	}
	if s.rowPerBlock = cmp.Or(meta.FormatVer, format.FormatVersion) != format.FormatVersion; s.rowPerBlock {
		s.policy.Disabled = true
	}
	s.workers = min(cmp.Or(cfg.Workers, ordered.DefaultWorkers()), ordered.MaxWorkers)
	s.queue, s.out.parallel = newQueue(s.workers), s.workers > 1
	return s, header, nil
}

func (cfg Config) check() error {
	if cfg.Workers < 0 {
		return fmt.Errorf("the number of workers is %d", cfg.Workers)
	}
	if cfg.Sync < fsys.SyncAll || cfg.Sync > fsys.SyncData {
		return fmt.Errorf("unknown sync mode %d", cfg.Sync)
	}
	return cfg.Compression.Check()
}

// Disk returns the file system to write through.
func (cfg Config) Disk() fsys.FS {
	if cfg.FS == nil {
		return fsys.OS{}
	}
	return cfg.FS
}

// EncodeHeader returns meta as Tarantool can read it, with version if it names none.
func EncodeHeader(meta *format.Meta, version string) ([]byte, error) {
	const limit = 1858 // Tarantool reads no more when it reopens a file
	if meta = meta.Clone(); meta != nil {
		meta.Version = cmp.Or(meta.Version, version)
		if meta.VClock == nil && meta.Filetype != format.FiletypeRUN && meta.Filetype != format.FiletypeINDEX {
			meta.VClock = format.VClock{}
		}
	}
	header, err := format.EncodeMeta(nil, meta)
	if len(header) > limit {
		return nil, fmt.Errorf("a header of %d bytes exceeds Tarantool's limit of %d", len(header), limit)
	}
	return header, err
}

// Create starts a file that Close publishes at path.
func Create(path string, meta *format.Meta, cfg Config) (*Sink, error) {
	s, header, err := prepare(path, meta, cfg)
	if err != nil {
		return nil, err
	}
	if s.draft, err = fsys.NewDraft(cfg.Disk(), path, cfg.DraftOptions); err != nil {
		return nil, err
	}
	s.out.file = s.draft
	if err := s.out.writeNow(header); err != nil {
		return nil, errors.Join(err, s.Discard())
	}
	return s, nil
}

// CreateLive publishes a file that has just its header, and then appends to it, as Tarantool does.
func CreateLive(path string, meta *format.Meta, cfg Config) (*Sink, error) {
	s, header, err := prepare(path, meta, cfg)
	if err != nil {
		return nil, err
	}
	if err := fsys.WriteFile(cfg.Disk(), path, header, cfg.DraftOptions); err != nil {
		return nil, err
	}
	s.out.startAt(int64(len(header)))
	if s.out.file, err = cfg.Disk().Open(path); err != nil {
		return nil, err
	}
	return s, nil
}

// ToStream starts a file on w.
func ToStream(w io.Writer, meta *format.Meta, cfg Config) (*Sink, error) {
	name := "<stream>"
	if f, ok := w.(interface{ Name() string }); ok {
		name = f.Name()
	}
	s, header, err := prepare(name, meta, cfg)
	if err != nil {
		return nil, err
	}
	s.out.stream = w
	if err := s.out.writeNow(header); err != nil {
		return nil, err
	}
	return s, nil
}

// Filetype returns the type of the file.
func (s *Sink) Filetype() format.Filetype { return s.rules.filetype }

// Reached reports whether the blocks that have ended make the file at least size bytes long.
func (s *Sink) Reached(size int64) bool {
	if s.out.size()+int64(s.queued) < size {
		return false
	}
	s.drain()
	return s.out.size() >= size
}

// Flush ends the open block and hands everything to the operating system.
// A page or an index, which must be one block, stays open.
func (s *Sink) Flush() error {
	if !s.paged() {
		s.endBlock()
	}
	if s.drain(); s.err == nil {
		s.err = s.out.flush()
	}
	return s.err
}

// Sync is Flush that also makes the bytes durable.
func (s *Sink) Sync() error {
	if s.Flush() == nil {
		s.err = s.out.sync(s.syncMode)
	}
	return s.err
}

// Close ends the file and publishes it. After a failure it only closes it.
func (s *Sink) Close() error {
	if s.sealed {
		return nil
	}
	if s.endBlock(); s.Flush() == nil {
		s.err = s.seal()
	}
	if err := s.release(); s.err == nil {
		s.err = err
	}
	if s.err != nil {
		return s.err
	}
	s.sealed, s.err = true, fmt.Errorf("%s: %w", s.out.name, fs.ErrClosed)
	return nil
}

func (s *Sink) seal() error {
	if err := s.usable(); err != nil {
		return err
	}
	if len(s.rules.open) > 0 {
		return s.refuse(s.rules.open[0].Unfinished())
	}
	if err := s.out.writeNow(frame.AppendEOF(nil)); err != nil {
		return err
	}
	switch {
	case s.draft != nil:
		return s.draft.Publish()
	case s.out.file == nil:
		return nil
	case s.out.allocated > s.out.written:
		if err := s.out.file.Truncate(s.out.written); err != nil { // gives back what was reserved
			return err
		}
	}
	return s.out.sync(s.syncMode)
}

func (s *Sink) release() error {
	s.queue.Cancel()
	_ = s.out.backlog.wait() // its error matters only to a Close, which has flushed
	if s.released || s.out.file == nil {
		return nil
	}
	s.released = true
	return s.out.file.Close()
}

// Discard gives the file up and removes it, unless it has been published.
func (s *Sink) Discard() error {
	return s.Abort(fmt.Errorf("%s: discarded: %w", s.out.name, fs.ErrClosed))
}

// Abort is Discard after which calls fail with cause, unless one has failed already.
func (s *Sink) Abort(cause error) error {
	if s.err == nil {
		s.err = cause
	}
	err := s.release()
	if s.draft == nil {
		return err
	}
	// Only once: by a later call the name may be another writer's.
	draft := s.draft
	if err = draft.Discard(); err == nil {
		s.draft = nil
	}
	return err
}
