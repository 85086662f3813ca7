package main

import (
	"bufio"
	"context"
	"io"
)

const streamBufferSize = 256 << 10

// stream returns the bytes at path, or on standard input. Cancelling ctx ends a wait for them, and releases them.
func (c *console) stream(ctx context.Context, path string) io.Reader {
	if r, ok := c.peeked[path]; ok {
		delete(c.peeked, path)
		return r
	}
	// A read or open of a pipe cannot be interrupted, so it is left to a goroutine.
	pr, pw := io.Pipe()
	context.AfterFunc(ctx, func() { pw.CloseWithError(ctx.Err()) })
	go func() { pw.CloseWithError(c.copyStream(pw, path)) }()
	return pr
}

// peek returns the first n bytes of a stream, or what there is, and leaves them and any error for its reader.
func (c *console) peek(ctx context.Context, path string, n int) []byte {
	r := bufio.NewReaderSize(c.stream(ctx, path), streamBufferSize)
	c.peeked = map[string]io.Reader{path: r}
	start, _ := r.Peek(n) // the pipe repeats its error
	return start
}
