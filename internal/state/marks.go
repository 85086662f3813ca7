package state

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/xlog/xlog/internal/fsys"
)

// LogReplicaID is the replica that package wal writes xlogs as.
const LogReplicaID = 1

// Number returns the last number of a wal log that c has acknowledged, in either encoding, or 0.
func (c Cursor) Number() int64 { return max(c.Tx, c.VClock[LogReplicaID]) }

type checkpoint struct {
	Number int64 `json:"number"`
}

var checkpointKind = Kind[checkpoint]{Name: "checkpoint", Version: 1}

func checkpointPath(logDir string) string { return filepath.Join(logDir, "checkpoint") }

// SaveCheckpoint is [Kind.Save] for the checkpoint of a wal log.
func SaveCheckpoint(disk fsys.FS, logDir string, number int64) error {
	return checkpointKind.Save(disk, checkpointPath(logDir), checkpoint{number})
}

// A Mark is a saved position in a wal log: the checkpoint, or a cursor's.
type Mark struct {
	Cursor   string // "" for the checkpoint
	Path     string
	Position int64
}

func (m Mark) String() string {
	if m.Cursor == "" {
		return "the checkpoint"
	}
	return fmt.Sprintf("cursor %q", m.Cursor)
}

// LoadMarks returns the checkpoint, which is at 0 if there is none, and then the cursors.
func (s Source) LoadMarks(logDir string) ([]Mark, error) {
	path := checkpointPath(logDir)
	saved, err := checkpointKind.loadFrom(s, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	marks := []Mark{{Path: path, Position: saved.Number}}
	cursors, err := s.listCursors(logDir)
	for _, c := range cursors {
		marks = append(marks, Mark{c.Name, c.Path, c.Number()})
	}
	return marks, err
}
