package tools

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/reader"
)

// maxHeader is the longest header that package format decodes.
const maxHeader = 64 << 10

// A source is an open file whose header is to be changed.
type source struct {
	file *os.File
	info fs.FileInfo
	head []byte // its first bytes, which hold the header if there is one
}

func openSource(path string) (*source, error) {
	switch info, err := os.Stat(path); { // opening a pipe would wait
	case err != nil:
		return nil, err
	case info.IsDir():
		_, err := reader.ReadHeader(path)
		return nil, cmp.Or(err, fs.ErrInvalid)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s: %w: it is not a regular file", path, fs.ErrInvalid)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	s := &source{file: file}
	if s.info, err = file.Stat(); err == nil {
		s.head, err = io.ReadAll(io.LimitReader(file, maxHeader))
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// changed reports whether the file has been replaced or written to since it was opened.
func (s *source) changed() bool {
	now, err := os.Stat(s.file.Name())
	return err != nil || !os.SameFile(now, s.info) || now.Size() != s.info.Size() || !now.ModTime().Equal(s.info.ModTime())
}

// close may be called again.
func (s *source) close() { _ = s.file.Close() } // it was only read

// decodeHeader returns the header at the start of head and its length, or the reader's error.
func decodeHeader(path string, head []byte) (*format.Meta, int64, error) {
	r, err := reader.NewReaderBytes(head, reader.WithName(path), reader.AcceptV012())
	if err != nil {
		return nil, 0, err
	}
	meta, size := r.Meta(), r.Offset()
	return meta, size, r.Close()
}
