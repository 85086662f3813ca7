package wal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/xlog/xlog/internal/fsys"
	"github.com/xlog/xlog/internal/state"
)

// A Recovery is what Open found and did.
type Recovery struct {
	// Last is the number of the last transaction that was kept, or 0.
	Last int64
	// Cut is the tail that was removed, or nil.
	Cut *Cut
	// Rewound is the checkpoint and cursors that [WithRepair] moved back to Last.
	Rewound []Rewind
}

// A Cut is a tail that was removed from the newest file.
type Cut struct {
	File         string
	Offset, Size int64  // of the removed bytes
	SavedAs      string // the file that keeps the removed bytes
	Cause        error  // an ErrBadTail or, after a repair, an ErrNeedsRepair
}

// String describes the cut on one line.
func (c Cut) String() string {
	return fmt.Sprintf("removed %d bytes and kept them in %s: %v", c.Size, c.SavedAs, c.Cause)
}

// A Rewind is a saved position that lay past the end of the log, and was moved back to it.
type Rewind struct {
	Cursor string // its name, or "" for the checkpoint
	Was    int64  // the position that it had
}

// Recovery returns what Open found and did. The caller owns it.
func (l *Log[T]) Recovery() Recovery {
	r := l.recovery
	if r.Rewound = slices.Clone(r.Rewound); r.Cut != nil {
		cut := *r.Cut
		r.Cut = &cut
	}
	return r
}

// recover finds the end of the log and makes it durable. If it refuses, it has changed nothing.
func (l *Log[T]) recover() (end logEnd, err error) {
	if err := l.checkEncoding(); err != nil {
		return end, err
	}
	marks, err := state.Source{}.LoadMarks(l.dir)
	if err != nil {
		return end, err
	}
	l.checkpoint = marks[0].Position
	s := l.scan(l.checkpoint)
	s.deleted = ErrTxGap
	defer s.close()
	stop := s.skipAll()
	if !atEnd(stop) && (!l.cfg.repair || !errors.Is(stop, ErrNeedsRepair)) {
		return end, stop
	}
	if s.file != nil {
		end = logEnd{s.file.logFile, s.file.offset(), s.last}
	}
	if end.last == unknown {
		if end.last = l.checkpoint; !l.cfg.repair {
			return end, fmt.Errorf("%s: %w: no file has a transaction to tell the next number, so %w", end.file.path, ErrTxGap, ErrNeedsRepair)
		}
	}
	ahead := slices.DeleteFunc(marks, func(m state.Mark) bool { return m.Position <= end.last })
	if len(ahead) > 0 && !l.cfg.repair {
		err := fmt.Errorf("%s: %w: it ends at %d, and %v is at %d, so %w", l.dir, ErrTxGap, end.last, ahead[0], ahead[0].Position, ErrNeedsRepair)
		if isDamage(stop) {
			err = fmt.Errorf("%w: %w", err, stop)
		}
		return end, err
	}

	l.recovery.Last = end.last
	if err := l.settleEnd(s.file, end, stop); err != nil {
		return end, err
	}
	// This comes after the cut, so that a crash in between leaves a log that still asks for repair.
	if err := l.rewind(ahead, end.last); err != nil {
		return end, err
	}
	return end, l.syncNames()
}

// checkEncoding refuses a directory that has a log of the other encoding.
func (s store[T]) checkEncoding() error {
	entries, err := os.ReadDir(s.dir)
	for _, e := range entries {
		_, ours := s.enc.parseName(e.Name())
		_, line := NDJSON.parseName(e.Name())
		if _, xlog := Xlog.parseName(e.Name()); !ours && (line || xlog) {
			return s.invalid("%s is a file of a log in another encoding", e.Name())
		}
	}
	return err
}

// settleEnd cuts the newest file where stop says, and syncs what is left.
func (l *Log[T]) settleEnd(newest *openFile[T], end logEnd, stop error) (err error) {
	switch {
	case newest == nil:
		// Whoever made the directory may have been killed before its name was durable.
		if err := l.disk.SyncDir(filepath.Join(l.dir, "..")); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		return nil
	case newest.sealed():
		return l.syncFile(end.file.path)
	case !errors.Is(stop, io.EOF):
		cut := &Cut{File: end.file.path, Offset: end.size, Cause: stop}
		if err := l.saveTail(newest.handle, cut); err != nil {
			return err
		}
		l.recovery.Cut = cut
	}
	file, err := l.disk.Open(end.file.path)
	if err != nil {
		return err
	}
	return settle(file, end.size)
}

// saveTail durably copies what follows cut.Offset to a file of its own, and fills in the rest of cut.
func (s store[T]) saveTail(from *os.File, cut *Cut) error {
	info, err := from.Stat()
	if err != nil {
		return err
	}
	cut.SavedAs = fmt.Sprintf("%s.%d.cut", cut.File, cut.Offset)
	for n := 2; ; n++ {
		if _, err := os.Lstat(cut.SavedAs); errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
		cut.SavedAs = fmt.Sprintf("%s.%d-%d.cut", cut.File, cut.Offset, n)
	}
	// Overwrite is for a draft that an interrupted recovery has left.
	saved, err := fsys.NewDraft(s.disk, cut.SavedAs, fsys.DraftOptions{Overwrite: true, Like: info})
	if err != nil {
		return err
	}
	if cut.Size, err = saved.CopyFrom(from, cut.Offset, 0); err == nil {
		err = saved.Publish()
	}
	return errors.Join(err, saved.Discard())
}

func (l *Log[T]) rewind(marks []state.Mark, last int64) (err error) {
	for _, m := range marks {
		if m.Cursor == "" {
			l.checkpoint, err = last, state.SaveCheckpoint(l.disk, l.dir, last)
		} else {
			err = state.SaveCursor(l.disk, m.Path, l.enc.cursorAt(last))
		}
		if err != nil {
			return err
		}
		l.recovery.Rewound = append(l.recovery.Rewound, Rewind{m.Cursor, m.Position})
	}
	return nil
}
