package wal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/frame"
	"github.com/xlog/xlog/internal/jsonline"
	"github.com/xlog/xlog/ndjson"
)

// ReadLines verifies and yields the transactions in r, which is one or more consecutive files of
// an NDJSON log, or their lines from any one on. Errors call it name. It ends as [Read] does.
func ReadLines(r io.Reader, name string) iter.Seq2[Tx[ndjson.Change], error] {
	return func(yield func(Tx[ndjson.Change], error) bool) {
		lines := newLineReader(r, name)
		yieldAll(yield, func() (Tx[ndjson.Change], error) {
			last := lines.at.tx
			tx, err := lines.next()
			switch {
			case isDamage(err):
				return tx, judgeTail(lines, err)
			case err == nil && last != 0 && tx.Number != last+1:
				return tx, lines.reject(jump(last, tx.Number-1))
			}
			return tx, err
		})
	}
}

const lineBufferSize = 64 << 10

type lineReader struct {
	name string
	in   *bufio.Reader
	file io.ReadSeeker // nil for a stream, which is not read again after a failure

	at, before linePlace // after and before the last good line
	stopped    bool      // in has gone past at
	bad        []byte    // the whole line that stopped it, if any
	unfinished bool      // or the input ended inside a line
}

// A linePlace is a boundary between lines.
type linePlace struct{ offset, lines, tx int64 }

func newLineReader(r io.Reader, name string) *lineReader {
	return &lineReader{name: name, in: bufio.NewReaderSize(r, lineBufferSize)}
}

func (r *lineReader) next() (tx Tx[ndjson.Change], _ error) {
	if r.stopped {
		if _, err := r.file.Seek(r.at.offset, io.SeekStart); err != nil {
			return tx, err
		}
		r.in.Reset(r.file)
	}
	line, err := r.readLine()
	r.stopped, r.bad, r.unfinished = true, nil, errors.Is(err, io.EOF)
	switch {
	case r.unfinished && len(line) == 0:
		return tx, io.EOF
	case r.unfinished:
		return tx, r.errorAt(r.at, fmt.Errorf("%w: the line ends after %d bytes, with no line feed", frame.ErrTruncated, len(line)))
	case err != nil:
		return tx, r.errorAt(r.at, err)
	}
	record, err := ndjson.Decode(line)
	if err != nil {
		r.bad = line
		return tx, r.errorAt(r.at, err)
	}
	r.stopped, r.before, r.at = false, r.at, linePlace{r.at.offset + int64(len(line)), r.at.lines + 1, record.Tx}
	return Tx[ndjson.Change]{Number: record.Tx, Time: record.Time, Items: record.Changes, Line: line}, nil
}

// readLine returns the next line in new memory, or with io.EOF what there is of it.
func (r *lineReader) readLine() (line []byte, _ error) {
	for {
		part, err := r.in.ReadSlice('\n')
		if len(line)+len(part) > ndjson.MaxLine {
			return nil, frame.TooLarge("the line", ndjson.MaxLine)
		}
		switch line = append(line, part...); {
		case err == nil || err == io.EOF:
			return line, err
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, readFailure(r.name, err)
		}
	}
}

// readFailure keeps an error of the source from passing for damage, or for the end.
func readFailure(name string, err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if errors.As(err, new(*fs.PathError)) {
		return err
	}
	return &fs.PathError{Op: "read", Path: name, Err: err}
}

func (r *lineReader) reject(cause error) error { return r.errorAt(r.before, cause) }

func (r *lineReader) offset() int64 { return r.at.offset }

func (r *lineReader) sealed() bool { return false }

func (r *lineReader) survey() (beyond, error) {
	if r.unfinished { // what a writer has added since is the rest of that line
		return nothingIntact, nil
	}
	for line := r.bad; !endsInRecord(line); {
		var err error
		if line, err = r.readLine(); errors.Is(err, io.EOF) {
			if endsInRecord(line) {
				break
			}
			return nothingIntact, nil
		} else if err != nil && !errors.Is(err, frame.ErrTooLarge) {
			return 0, err
		}
	}
	return intactRecords, nil
}

// endsInRecord reports whether a checksum holds for line or for an end of it, since damage
// can take the line feed before a record. Where there are too many ends to try, it says yes.
func endsInRecord(line []byte) bool {
	const patience = 64
	line = bytes.TrimRight(line, "\r\n") // a copy in text mode spoils every line, and loses no record
	for range patience {
		if _, err := ndjson.Decode(line); !errors.Is(err, ndjson.ErrChecksum) {
			return true
		}
		i := bytes.Index(line[min(1, len(line)):], []byte(`{"_tx":`))
		if i < 0 {
			return false
		}
		line = line[1+i:]
	}
	return true
}

func (r *lineReader) errorAt(at linePlace, cause error) error {
	return jsonline.ErrorAt(at.lines+1, format.PosError{File: r.name, Offset: at.offset, Last: format.Position{LSN: at.tx}, Err: cause})
}
