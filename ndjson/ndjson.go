// Package ndjson encodes and decodes the lines of an NDJSON log. It does no I/O; package wal keeps the files.
//
// A transaction is one compact line, with its keys in this order:
//
//	{"_tx":1,"_ts":"2026-11-05T19:38:03.730304Z","_op":"put","_id":"c1","_v":1,"doc":{"_id":"c1","status":"answered","duration":42},"_crc":"47d5d3bb"}
//
// Several changes go in "ops":[{"_op":…,"_id":…,"_v":…,"doc":…},…] in place of those four keys.
// "_crc" is the standard CRC-32C of the bytes before its comma.
package ndjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/xlog/xlog/internal/frame"
)

const (
	// MaxLine is the length of the longest line, its line feed included.
	MaxLine = 64 << 20
	// MaxDepth is how deep a document that is written may nest. Every version of jq reads that much.
	MaxDepth = 100
)

var (
	// ErrChecksum reports a line that does not end in the checksum of its contents: it is torn, damaged or no log's.
	ErrChecksum = errors.New("bad checksum")
	// ErrInvalid reports a record that breaks the rules of the format.
	ErrInvalid = errors.New("invalid record")
	// ErrTooLarge reports a line beyond [MaxLine].
	ErrTooLarge = frame.ErrTooLarge
)

// An Op is what a change does.
type Op string

// The operations.
const (
	Put Op = "put"
	Del Op = "del"
)

// A Change puts or deletes one document.
type Change struct {
	Op      Op
	ID      string // UTF-8, and not empty
	Version int64  // not negative; its meaning is the application's
	// Doc is a JSON object in valid Unicode, or empty for Del. Encoding drops its white space and escapes
	// U+0085, U+2028 and U+2029. All else stays as spelled: key order, repeated keys, digits and escapes.
	Doc json.RawMessage
}

// A Record is one line.
type Record struct {
	Tx      int64 // from 1
	Time    time.Time
	Changes []Change // at least one
}

// check applies the rules, except that of the document it looks only at the first byte.
func (c *Change) check() error {
	switch {
	case c.Op != Put && c.Op != Del:
		return fmt.Errorf(`"_op" is %.40q, not "put" or "del"`, c.Op)
	case c.ID == "":
		return errors.New(`"_id" is empty`)
	case !utf8.ValidString(c.ID):
		return errors.New(`"_id" is not valid UTF-8`)
	case c.Version < 0:
		return errors.New(`"_v" is negative`)
	case c.Op == Del && len(c.Doc) > 0:
		return errors.New(`a del cannot have a "doc"`)
	case c.Op == Put && len(c.Doc) == 0:
		return errors.New(`a put needs a "doc"`)
	case c.Op == Put && c.Doc[0] != '{':
		return errors.New(`"doc" is not a JSON object`)
	}
	return nil
}

func invalid(cause error) error { return fmt.Errorf("%w: %w", ErrInvalid, cause) }

func tooLarge() error { return frame.TooLarge("the line", MaxLine) }
