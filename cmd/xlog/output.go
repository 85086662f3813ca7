package main

import (
	"context"
	"io"
	"time"
)

const (
	outputChunk = 128 << 10

	// stalledWrite is how long Ctrl-C waits for a consumer to take the rest of a write.
	stalledWrite = time.Second
)

// An output writes printed rows in chunks of whole rows, one chunk while the next is printed.
// After a failed write or a cancellation, err is set and nothing more is written.
type output struct {
	ctx        context.Context
	w          io.Writer
	buf, spare []byte
	writing    chan error // the result of writing spare; nil if no write is under way
	err        error
}

func newOutput(ctx context.Context, w io.Writer) *output { return &output{ctx: ctx, w: w} }

// sendIfFull is called whenever whole rows have been appended to buf.
func (o *output) sendIfFull() {
	if len(o.buf) >= outputChunk {
		o.send()
	}
}

// flush returns once all that was printed has been written.
func (o *output) flush() error {
	o.send()
	o.wait()
	return o.err
}

func (o *output) send() {
	if o.wait(); o.err == nil {
		o.err = o.ctx.Err()
	}
	if o.err != nil || len(o.buf) == 0 {
		o.buf = o.buf[:0]
		return
	}
	chunk, done := o.buf, make(chan error, 1)
	o.buf, o.spare, o.writing = o.spare[:0], chunk, done
	go func() {
		_, err := o.w.Write(chunk)
		done <- err
	}()
}

func (o *output) wait() {
	if o.writing == nil {
		return
	}
	select {
	case o.err = <-o.writing:
	case <-o.ctx.Done():
		select {
		case o.err = <-o.writing:
		case <-time.After(stalledWrite):
			o.err = o.ctx.Err()
		}
	}
	o.writing = nil
}
