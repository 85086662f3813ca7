package wal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path/filepath"

	"github.com/xlog/xlog/internal/state"
)

type savedCheckpoint struct {
	Number int64 `json:"number"`
}

var checkpointKind = state.Kind[savedCheckpoint]{Name: "checkpoint", Version: 1}

func (s store[T]) checkpointPath() string { return filepath.Join(s.dir, "checkpoint") }

func (s store[T]) saveCheckpoint(number int64) error {
	return checkpointKind.Save(s.disk, s.checkpointPath(), savedCheckpoint{number})
}

// Checkpoint returns the saved checkpoint, or 0.
func (l *Log[T]) Checkpoint() int64 {
	l.state.RLock()
	defer l.state.RUnlock()
	return l.checkpoint
}

// SaveCheckpoint durably records that the application no longer needs the transactions up to number
// to rebuild its state. It syncs those first. A number past Last or before the saved one is an fs.ErrInvalid.
func (l *Log[T]) SaveCheckpoint(number int64) error {
	l.state.Lock()
	defer l.state.Unlock()
	switch err := l.queue.usable(); {
	case err != nil || number == l.checkpoint:
		return err
	case number < l.checkpoint || number > l.Last():
		return l.invalid("checkpoint %d is not between the saved one, %d, and the end of the log, %d", number, l.checkpoint, l.Last())
	}
	if err := l.syncThrough(number); err != nil {
		return err
	}
	if err := l.saveCheckpoint(number); err != nil {
		return l.fail(err)
	}
	l.checkpoint = number
	select {
	case l.pruneSoon <- struct{}{}:
	default:
	}
	return nil
}

// Replay yields the transactions after the checkpoint, up to the last one
// that was acknowledged when the loop began. It reads no older file.
func (l *Log[T]) Replay() iter.Seq2[Tx[T], error] {
	return func(yield func(Tx[T], error) bool) {
		w, err := l.Watch(Start{from: fromCheckpoint})
		if err == nil {
			defer w.Close() //nolint:errcheck // it only read
		}
		end := l.Last()
		if err == nil {
			err = l.syncThrough(end)
		}
		yieldAll(yield, func() (Tx[T], error) {
			switch {
			case err != nil:
				return Tx[T]{}, err
			case w.position.Load() >= end:
				return Tx[T]{}, io.EOF
			}
			return w.read()
		})
	}
}

// A mark is a saved position: the checkpoint, or a cursor's.
type mark struct {
	cursor   string // "" for the checkpoint
	path     string
	position int64
}

func (m mark) String() string {
	if m.cursor == "" {
		return "the checkpoint"
	}
	return fmt.Sprintf("cursor %q", m.cursor)
}

// loadMarks returns the checkpoint, and then the cursors.
func (s store[T]) loadMarks() ([]mark, error) {
	saved, err := checkpointKind.Load(s.checkpointPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	marks := []mark{{position: saved.Number}}
	cursors, err := state.ListCursors(s.dir)
	for _, c := range cursors {
		marks = append(marks, mark{c.Name, c.Path, positionOf(c.Cursor)})
	}
	return marks, err
}

// positionOf returns the last number that c has acknowledged in either encoding, or 0.
func positionOf(c state.Cursor) int64 { return max(c.Tx, c.VClock[replicaID]) }
