package reader

import (
	"io"
	"io/fs"
	"os"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/cursor"
)

// Open opens a file and reads its header.
func Open(path string, opts ...Option) (*Reader, error) { return OpenAt(path, 0, opts...) }

// OpenAt is [Open] that goes on from an earlier [Reader.Offset]. Offset 0 is the first block.
func OpenAt(path string, offset int64, opts ...Option) (*Reader, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	c, err := cursor.FromFile(f, configure(path, opts))
	if err != nil {
		return nil, err
	}
	if err := c.StartAt(offset); err != nil {
		return nil, err
	}
	return (*Reader)(c), nil
}

// OpenFS is [Open] for a file in fsys.
func OpenFS(fsys fs.FS, name string, opts ...Option) (*Reader, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	c, err := cursor.FromFile(f, configure(name, opts))
	return (*Reader)(c), err
}

// OpenMmap is [Open] through a memory mapping, which only [Reader.Close] releases.
// Where the file cannot be mapped, it is read as usual.
//
// If the file shrinks, reads fail with [ErrTruncated]. Bytes that were lent from the mapping
// before that are not protected, so use [WithAliasBodies] only on files that nobody changes.
func OpenMmap(path string, opts ...Option) (*Reader, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	c, err := cursor.Map(f, configure(path, opts))
	return (*Reader)(c), err
}

// NewReader reads a file from r, which it does not close. It calls r only during calls
// on the Reader, and delivers the rows that have arrived before it waits for more.
// Since it cannot look ahead, a damaged length makes it buffer what follows, up to the limit.
func NewReader(r io.Reader, opts ...Option) (*Reader, error) {
	c, err := cursor.FromStream(r, configure("", opts))
	return (*Reader)(c), err
}

// NewReaderBytes reads a file that is in b. The caller must not change b while reading.
func NewReaderBytes(b []byte, opts ...Option) (*Reader, error) {
	c, err := cursor.FromBytes(b, configure("", opts))
	return (*Reader)(c), err
}

// ReadHeader returns a file's header without looking at its blocks.
func ReadHeader(path string, opts ...Option) (*format.Meta, error) {
	r, err := Open(path, opts...)
	if err != nil {
		return nil, err
	}
	return r.Meta(), r.Close()
}
