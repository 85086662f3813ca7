package cursor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/frame"
	"github.com/xlog/xlog/internal/ordered"
)

// Config is what reader's options set. Zero values are the defaults.
type Config struct {
	Name             string
	SkipCorrupt      bool
	IgnoreMissingEOF bool
	AcceptV012       bool
	AliasBodies      bool
	Workers          int
	Limit            int
	// Check, if set, is asked about each row by the worker that decodes it. An error makes the row's block unreadable.
	Check func(*format.XRow) error
	// Growing keeps open transactions at the end of the file, for Resume.
	Growing bool
}

// InChain is the reader option for a file of a chain whose links are checked:
// a torn tail is normal, and nothing is skipped, since nobody would hear of it.
func InChain(cfg *Config) { cfg.IgnoreMissingEOF, cfg.SkipCorrupt = true, false }

// FromBytes reads a file that is in memory.
func FromBytes(b []byte, cfg Config) (*Cursor, error) {
	cfg.Name = cmp.Or(cfg.Name, "<bytes>")
	return start(&Cursor{cfg: cfg}, window{buf: b, end: true})
}

// FromStream reads r, which it does not close.
func FromStream(r io.Reader, cfg Config) (*Cursor, error) {
	w := window{stream: r, mayWait: true}
	switch r := r.(type) {
	case interface {
		Name() string
		Stat() (fs.FileInfo, error)
	}:
		info, err := r.Stat()
		w.mayWait, cfg.Name = err != nil || !info.Mode().IsRegular(), cmp.Or(cfg.Name, r.Name())
	case interface{ Size() int64 }: // such as bytes.Reader and io.SectionReader
		w.mayWait = false
	}
	cfg.Name = cmp.Or(cfg.Name, "<stream>")
	return start(&Cursor{cfg: cfg}, w)
}

// FromFile reads f, which it closes with the Cursor or on failure.
func FromFile(f fs.File, cfg Config) (*Cursor, error) {
	return fromFile(&Cursor{cfg: cfg, closer: f}, f)
}

func fromFile(c *Cursor, f fs.File) (*Cursor, error) {
	info, err := f.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%w: this is a directory, not a file", frame.ErrBadHeader)
	}
	if err != nil {
		return nil, c.refuse(0, err)
	}
	if at, ok := f.(io.ReaderAt); ok && info.Mode().IsRegular() {
		return start(c, window{file: at})
	}
	return start(c, window{stream: f, mayWait: !info.Mode().IsRegular()})
}

// Map is FromFile through a memory mapping, where f can be mapped.
func Map(f *os.File, cfg Config) (*Cursor, error) {
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && info.Size() <= math.MaxInt {
		if data, err := mmap(f, int(info.Size())); err == nil {
			m := &mapping{file: f, data: data}
			return start(&Cursor{cfg: cfg, closer: m, mapping: m}, window{buf: data, end: true})
		}
	}
	// Copied bodies are never reused under AliasBodies, so they last as long as mapped ones would.
	return fromFile(&Cursor{cfg: cfg, closer: f, lendMode: modeCopy}, f)
}

// start reads the header.
func start(c *Cursor, w window) (*Cursor, error) {
	if c.cfg.Workers < 0 || c.cfg.Limit < 0 {
		return nil, c.refuse(0, fmt.Errorf("%w: the number of workers and the size limit cannot be negative", fs.ErrInvalid))
	}
	const usualRowBytes = 64
	c.row = &noRow
	c.pipe = pipeline{
		framer:  framer{window: w, limit: cmp.Or(c.cfg.Limit, frame.DefaultLimit), skip: c.cfg.SkipCorrupt},
		workers: min(cmp.Or(c.cfg.Workers, ordered.DefaultWorkers()), ordered.MaxWorkers),
		mapped:  c.mapping != nil, rowBytes: usualRowBytes, check: c.cfg.Check,
	}
	if !c.cfg.AliasBodies {
		c.lendMode = modeCopy
	}
	c.lendMode = max(c.lendMode, modeAlias)
	var err error
	if !c.Guard(func() {
		if c.meta, err = readMeta(&c.pipe.window); err == nil && c.mapping != nil {
			c.mapping.chooseWitness()
		}
	}) {
		err = errShrank
	}
	if err == nil && c.meta.FormatVer != format.FormatVersion && !c.cfg.AcceptV012 {
		err = fmt.Errorf("%w: format %s is read only with the AcceptV012 option", frame.ErrBadHeader, c.meta.FormatVer)
	}
	if err != nil {
		return nil, c.refuse(0, err)
	}
	c.filetype, c.start = c.meta.Filetype, c.meta.VClock.Clone()
	c.offset, c.pipe.first = c.pipe.off, c.pipe.off
	return c, nil
}

func readMeta(w *window) (*format.Meta, error) {
	for {
		w.fill(len(w.buf) + 1)
		meta, n, err := format.DecodeMeta(w.buf)
		const enoughToName = 512 // a tar archive shows itself late
		switch {
		case err == nil:
			w.drop(n)
			return meta, nil
		case w.err != nil:
			return nil, w.err
		case w.end, !errors.Is(err, frame.ErrTruncated) && len(w.buf) >= enoughToName:
			return nil, err
		}
	}
}

// refuse closes a Cursor that could not be opened.
func (c *Cursor) refuse(offset int64, cause error) error {
	if c.closer != nil {
		_ = c.closer.Close() // it was only read
	}
	return &format.PosError{File: c.cfg.Name, Offset: offset, Err: cause}
}

// StartAt moves a Cursor that has read nothing to offset in its file. On failure it closes the Cursor.
func (c *Cursor) StartAt(offset int64) error {
	switch {
	case offset == 0 || offset == c.offset:
		return nil
	case c.pipe.file == nil:
		return c.refuse(offset, fmt.Errorf("%w: only a regular file can be opened at an offset", fs.ErrInvalid))
	case offset < c.offset:
		return c.refuse(offset, fmt.Errorf("%w: the offset is before the first block, at %d", fs.ErrInvalid, c.offset))
	}
	if n, err := c.pipe.file.ReadAt(make([]byte, 1), offset-1); n == 0 {
		if errors.Is(err, io.EOF) {
			err = fmt.Errorf("%w: the file ends before this offset", frame.ErrTruncated)
		}
		return c.refuse(offset, err)
	}
	c.pipe.seek(offset)
	c.offset = offset
	return nil
}
