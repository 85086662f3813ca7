package main

import (
	"context"
	"io"
	"time"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/render"
)

const (
	outputChunk = 128 << 10

	// stalledWrite is how long Ctrl-C waits for a consumer to take the rest of a write.
	stalledWrite = time.Second
)

// An output prints rows and writes them in chunks of whole rows, one chunk while the next is printed.
// After a failed write or a cancellation, err is set and nothing more is written.
type output struct {
	ctx        context.Context
	w          io.Writer
	printer    render.Printer
	buf, spare []byte
	writing    chan error // the result of writing spare; nil if no write is under way
	err        error
}

func newOutput(ctx context.Context, w io.Writer, printer render.Printer) *output {
	return &output{ctx: ctx, w: w, printer: printer}
}

func (o *output) startFile(meta *format.Meta) { o.printer.StartFile(meta) }

func (o *output) endFile() { o.buf = o.printer.EndFile(o.buf) }

// print returns an error only if row cannot be printed. The caller looks at o.err for a failed write.
func (o *output) print(row *format.XRow) (err error) {
	if o.buf, err = o.printer.AppendRow(o.buf, row); len(o.buf) >= outputChunk {
		o.send()
	}
	return err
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
