package sink

import (
	"fmt"
	"io"

	"github.com/xlog/xlog/internal/frame"
	"github.com/xlog/xlog/internal/fsys"
)

// Writes to a file are gathered up to bufferSize. From directSize on they are not worth copying.
const (
	bufferSize = 256 << 10
	directSize = 64 << 10
)

// An output is a file behind a buffer, or a stream that gets each write at once.
type output struct {
	name   string
	stream io.Writer
	file   fsys.File

	buf     []byte
	written int64

	allocStep, allocated int64
}

func (o *output) size() int64 { return o.written + int64(len(o.buf)) }

func (o *output) write(b []byte) error {
	if len(b) < directSize && o.stream == nil {
		o.buf = append(o.buf, b...)
		return o.flushIfFull()
	}
	if err := o.flush(); err != nil {
		return err
	}
	return o.writeThrough(b)
}

// frame writes payload as a plain block.
func (o *output) frame(payload []byte) (err error) {
	if o.buf, err = (frame.Policy{Disabled: true}).Append(o.buf, payload); err != nil {
		return err
	}
	return o.flushIfFull()
}

func (o *output) flushIfFull() error {
	if len(o.buf) < bufferSize && o.stream == nil {
		return nil
	}
	return o.flush()
}

func (o *output) flush() error {
	if len(o.buf) == 0 {
		return nil
	}
	b := o.buf
	o.buf = reusable(b)
	return o.writeThrough(b)
}

func (o *output) writeThrough(b []byte) error {
	var n int
	var err error
	if o.stream != nil {
		n, err = o.stream.Write(b)
	} else {
		o.allocate(o.written + int64(len(b)))
		n, err = o.file.WriteAt(b, o.written)
	}
	if err == nil && n < len(b) {
		err = io.ErrShortWrite
	}
	if err != nil {
		return fmt.Errorf("%s: offset %d: %w", o.name, o.written, err)
	}
	o.written += int64(n)
	return nil
}

// allocate reserves space ahead of the writes, which makes their syncs cheaper.
func (o *output) allocate(end int64) {
	if o.allocStep == 0 || end <= o.allocated {
		return
	}
	o.allocated = end + o.allocStep
	if o.file.Allocate(o.written, o.allocated-o.written) != nil {
		o.allocStep = 0 // the write may still fit, and says so if not
	}
}

func (o *output) sync(mode fsys.SyncMode) error {
	var err error
	if o.stream == nil {
		err = mode.Sync(o.file)
	} else if s, ok := o.stream.(interface{ Sync() error }); ok && mode != fsys.SyncNone {
		err = s.Sync()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", o.name, err)
	}
	return nil
}
