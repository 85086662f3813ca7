package wal

import (
	"time"

	"github.com/google/uuid"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/frame"
	"github.com/xlog/xlog/internal/fsys"
	"github.com/xlog/xlog/internal/rotor"
	"github.com/xlog/xlog/internal/sink"
	"github.com/xlog/xlog/reader"
)

// An xlogAppender writes each commit as one block.
type xlogAppender struct{ rotor *rotor.Rotor }

func (xlogEncoding) openAppender(dir string, cfg config, end logEnd) (appender[format.XRow], error) {
	instance, err := instanceOf(end.file)
	if err != nil {
		return nil, err
	}
	r, err := rotor.Open(rotor.Config{
		Dir: dir, Instance: instance, Start: vclockAt(end.last), MaxFileSize: cfg.maxFileSize, Live: true,
		Sink: sink.Config{
			FS: cfg.disk, DraftOptions: fsys.DraftOptions{Sync: fsys.SyncData},
			Compression: frame.Policy{Disabled: true}, Workers: 1, Preallocate: cfg.allocStep(),
		},
	})
	return xlogAppender{r}, err
}

func instanceOf(newest logFile) (uuid.UUID, error) {
	if newest.path == "" {
		return uuid.NewRandom()
	}
	meta, err := reader.ReadHeader(newest.path)
	if err != nil {
		return uuid.Nil, err
	}
	return meta.InstanceUUID, nil
}

func (a xlogAppender) fits(*draft[format.XRow], int64, time.Time) bool { return !a.rotor.Full() }

func (a xlogAppender) add(d *draft[format.XRow], _ int64, _ time.Time) error {
	return a.rotor.WriteTx(d.items, rotor.Batch)
}

func (a xlogAppender) path() string   { return a.rotor.Path() }
func (a xlogAppender) flush() error   { return a.rotor.Flush() }
func (a xlogAppender) sync() error    { return a.rotor.Sync() }
func (a xlogAppender) endFile() error { return a.rotor.RotateIfFull() }
func (a xlogAppender) close() error   { return a.rotor.Close() }
func (a xlogAppender) abandon()       { a.rotor.Abandon() }
