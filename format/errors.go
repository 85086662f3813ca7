package format

import (
	"fmt"

	"github.com/xlog/xlog/internal/frame"
)

// ErrMalformed reports a row, body, value or zstd frame that cannot be decoded.
var ErrMalformed = frame.ErrMalformed

// malformed wraps the cause of a failure to decode what. A nil cause gives nil.
func malformed(what string, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %s: %w", ErrMalformed, what, cause)
}

// A PosError says where in a file reading failed. Every package of this module
// returns one for bad input: [errors.As] finds the place, and [errors.Is] the kind.
type PosError struct {
	File   string
	Offset int64    // first byte of the header or block that could not be read
	Last   Position // the last good row; zero if none was decoded
	Err    error
}

func (e *PosError) Error() string {
	last := "no row read"
	if e.Last != (Position{}) {
		last = "last good row " + e.Last.String()
	}
	return fmt.Sprintf("%s: offset %d (%s): %v", e.File, e.Offset, last, e.Err)
}

func (e *PosError) Unwrap() error { return e.Err }
