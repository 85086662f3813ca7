package ndjson

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/xlog/xlog/internal/rawjson"
)

const (
	txKey   = `{"_tx":`
	timeKey = `,"_ts":"`
	// maxEnvelope is the most that a line adds to its changes.
	maxEnvelope = len(txKey+"9223372036854775807"+timeKey+`2006-01-02T15:04:05.999999999Z",`) + trailerSize + len("\n")
)

// Encode appends the line of r, with its line feed, to dst. On failure it returns dst as it was.
func Encode(dst []byte, r Record) ([]byte, error) {
	line, err := new(Encoder).appendHead(dst, r.Tx, r.Time)
	if err == nil {
		line, err = appendChanges(line, r.Changes, nil)
	}
	if err != nil {
		return dst, err
	}
	return seal(line, len(dst)), nil
}

// A Draft is a record that is checked and encoded, but has no number or time yet. With an [Encoder]
// it lets a writer do the costly part of [Encode] outside its lock. Its memory is used again by Set.
type Draft struct {
	body    []byte
	changes []Change
}

// Set makes d a copy of changes, or fails as Encode does and leaves d empty.
func (d *Draft) Set(changes []Change) error {
	d.changes = append(d.changes[:0], changes...)
	body, err := appendChanges(d.body[:0], changes, func(i int, doc []byte) { d.changes[i].Doc = doc })
	if err != nil {
		clear(d.changes)
		body, d.changes = d.body[:0], d.changes[:0]
	}
	d.body = body
	return err
}

// Changes returns the changes as they will decode. They are valid until the next Set, and must not be changed.
func (d *Draft) Changes() []Change { return d.changes }

// MaxLen returns the length of the line with the longest number and time.
func (d *Draft) MaxLen() int { return len(d.body) + maxEnvelope }

// An Encoder numbers drafts. It spells a time once for all the lines in a row that share it. The zero value is ready.
type Encoder struct {
	time time.Time
	text [len(timeKey + time.RFC3339Nano)]byte
	size int // of text
}

// Encode is the function Encode for the changes in d.
func (e *Encoder) Encode(dst []byte, d *Draft, tx int64, t time.Time) ([]byte, error) {
	if len(d.body) == 0 {
		return dst, invalid(errNoChange)
	}
	line, err := e.appendHead(dst, tx, t)
	if err != nil {
		return dst, err
	}
	return seal(append(line, d.body...), len(dst)), nil
}

func (e *Encoder) appendHead(dst []byte, tx int64, t time.Time) ([]byte, error) {
	if tx < 1 {
		return nil, invalid(fmt.Errorf(`"_tx" is %d, and starts at 1`, tx))
	}
	if e.size == 0 || !t.Equal(e.time) {
		e.size = 0
		text, err := t.UTC().AppendText(append(e.text[:0], timeKey...))
		if err != nil {
			return nil, invalid(fmt.Errorf(`"_ts": %w`, err))
		}
		e.time, e.size = t.Round(0), len(append(text, `",`...))
	}
	return append(strconv.AppendInt(append(dst, txKey...), tx, 10), e.text[:e.size]...), nil
}

func seal(dst []byte, start int) []byte { return append(appendTrailer(dst, dst[start:]), '\n') }

var errNoChange = errors.New("it has no change")

// appendChanges appends the keys between "_ts" and "_crc", and shows each document as encoded to sawDoc, if that is set.
func appendChanges(dst []byte, changes []Change, sawDoc func(i int, doc []byte)) ([]byte, error) {
	if len(changes) == 0 {
		return nil, invalid(errNoChange)
	}
	limit, several := len(dst)+MaxLine-maxEnvelope, len(changes) > 1
	for i := range changes {
		switch {
		case len(changes[i].ID) > MaxLine || len(changes[i].Doc) > MaxLine || len(dst) > limit:
			return nil, tooLarge()
		case i > 0:
			dst = append(dst, "},{"...)
		case several:
			dst = append(dst, `"ops":[{`...)
		}
		var doc []byte
		var err error
		if dst, doc, err = appendChange(dst, changes[i]); err != nil && several {
			return nil, invalid(fmt.Errorf("change %d: %w", i+1, err))
		} else if err != nil {
			return nil, invalid(err)
		}
		if sawDoc != nil {
			sawDoc(i, doc)
		}
	}
	if several {
		dst = append(dst, "}]"...)
	}
	if len(dst) > limit {
		return nil, tooLarge()
	}
	return dst, nil
}

func appendChange(dst []byte, c Change) (out, doc []byte, err error) {
	s := rawjson.NewScanner(c.Doc)
	if len(c.Doc) > 0 && c.Doc[0] != '{' {
		if doc := bytes.TrimSpace(c.Doc); len(doc) > 0 {
			c.Doc = doc
		}
	}
	if err := c.check(); err != nil {
		return nil, nil, err
	}
	dst = append(append(dst, `"_op":"`...), c.Op...)
	dst = rawjson.AppendString(append(dst, `","_id":`...), c.ID)
	dst = strconv.AppendInt(append(dst, `,"_v":`...), c.Version, 10)
	if c.Op == Del {
		return dst, nil, nil
	}
	dst = append(dst, `,"doc":`...)
	start := len(dst)
	s.Space()
	dst = s.Compact(dst, MaxDepth)
	s.Space()
	if s.End(); s.Err() != nil {
		return nil, nil, fmt.Errorf(`"doc": %w`, s.Err())
	}
	return dst, dst[start:len(dst):len(dst)], nil
}
