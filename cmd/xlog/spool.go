package main

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// spool saves a stream that must be read twice in a private temporary file, and makes in that file.
// The caller defers remove.
func (c *console) spool(ctx context.Context, in *input) (remove func(), err error) {
	f, err := os.CreateTemp("", "xlog-spool-")
	if err != nil {
		return nil, err
	}
	remove = func() {
		if err := errors.Join(f.Close(), os.Remove(f.Name())); err != nil {
			c.notef("%v", err)
		}
	}
	// A read of a pipe cannot be interrupted, so it is left to a goroutine.
	source, done := in.path, make(chan error, 1)
	go func() { done <- c.copyStream(f, source) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	var saved input
	if err == nil {
		saved, err = statFile(f.Name())
	}
	if err != nil {
		remove()
		return nil, fmt.Errorf("saving %s: %w", in.name(), err)
	}
	saved.label = in.name()
	*in = saved
	return remove, nil
}
