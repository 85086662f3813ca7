// Package history works out the schema and the synchronous queue at a position of a data directory.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/synchro"
)

// ErrNoSchema reports that no snapshot and no chain of logs gives the schema at a position.
var ErrNoSchema = errors.New("the schema is not known")

// A Source is where an instance's files are.
type Source struct {
	FS    fs.FS  // nil for the operating system's
	Logs  string // the directory of the xlogs
	Snaps string // that of the snapshots; blank is Logs
}

// Prime returns a Tracker for the transactions after a position, or from the oldest log on if that is nil.
// The caller enters each file that it reads, the first included, and may skip or leave out the
// transactions before the position.
//
// For a version that flags synchronous transactions it reads only headers. The Tracker looks
// back into the log later, once, if it meets a transaction that is queued behind one it has not seen.
// For a version that does not, it reads as Schema does, and fails with synchro.ErrUnknownFate where that would.
func Prime[T any](ctx context.Context, src Source, after format.VClock) (*synchro.Tracker[T], error) {
	v, err := open(ctx, src, after)
	if err != nil {
		return nil, err
	}
	marks, err := v.marks()
	if err != nil {
		return nil, err
	}
	past := past{context.WithoutCancel(ctx), src}
	if marks == synchro.NoFlags || marks == synchro.Unstated && len(v.snaps) > 0 {
		t, err := replay[T](v, true)
		switch {
		case err == nil:
			t.Resume(past, false)
			return t, nil
		case ctx.Err() != nil || errors.Is(err, synchro.ErrUnknownFate):
			return nil, err
		case marks == synchro.NoFlags:
			return nil, needsSchema(src, err)
		}
	}
	return synchro.New[T](synchro.Start{After: v.at, Settled: v.settled(v.at), Past: past}), nil
}

// Schema is Prime for a caller who wants names. The Tracker's Schema is that at the position, and
// stays current as it is fed, through rollbacks too. A caller with no use for fates may skip every
// transaction and ignore synchro.ErrUnknownFate.
//
// It reads the system spaces of the newest snapshot at or before the position, and the logs between.
// Failing that it tries older snapshots, then later ones, less what the log shows to have changed
// in between, and then a log that reaches back to the instance's first row. The error matches ErrNoSchema.
func Schema[T any](ctx context.Context, src Source, after format.VClock) (*synchro.Tracker[T], error) {
	v, err := open(ctx, src, after)
	if err != nil {
		return nil, err
	}
	t, err := replay[T](v, false)
	if err != nil {
		return nil, err
	}
	t.Resume(past{context.WithoutCancel(ctx), src}, true)
	return t, nil
}

func needsSchema(src Source, err error) error {
	return fmt.Errorf("%s: %w: this version of Tarantool shows that only by the is_sync option of spaces, and %w", src.Logs, synchro.ErrUnknownFate, err)
}

// past answers a Tracker's questions from the files as they are by then.
type past struct {
	ctx context.Context
	src Source
}

// Waiting reads ever more of the log before at, until the answer does not depend on what came earlier.
func (p past) Waiting(at format.VClock) ([]format.Position, bool) {
	v, err := open(p.ctx, p.src, at)
	if err != nil || len(v.logs) == 0 {
		return nil, false
	}
	for back := 0; ; back = 2*back + 1 {
		i := max(v.first(at)-back, 0)
		from := v.logs[i].VClock
		t := synchro.New[struct{}](synchro.Start{After: from, Settled: v.settled(from)})
		if end, err := feed(v, t, from, true); err != nil || !reaches(end, at) {
			return nil, false
		}
		if waiting, certain := t.Waiting(); certain || i == 0 {
			return waiting, certain
		}
	}
}

func (p past) Start(at format.VClock) (synchro.Start, error) {
	v, err := open(p.ctx, p.src, at)
	if err != nil {
		return synchro.Start{}, err
	}
	t, err := replay[struct{}](v, true)
	if err != nil {
		return synchro.Start{}, needsSchema(p.src, err)
	}
	waiting, certain := t.Waiting()
	return synchro.Start{After: at, Settled: certain, Waiting: waiting, Schema: t.Schema()}, nil
}

// replay returns a Tracker with a schema at v.at. If strict, fates must be known on the way.
func replay[T any](v *view, strict bool) (*synchro.Tracker[T], error) {
	var first error
	for _, begin := range v.beginnings() {
		start, err := begin()
		if err == nil {
			t := synchro.New[T](start)
			if _, err = feed(v, t, start.After, strict); err == nil {
				return t, nil
			}
		}
		if v.ctx.Err() != nil {
			return nil, v.ctx.Err()
		}
		first = cmp.Or(first, err)
	}
	if first == nil {
		first = fmt.Errorf("%s has no snapshot of this instance", cmp.Or(v.src.Snaps, v.src.Logs))
	}
	return nil, fmt.Errorf("%w at %v: %w", ErrNoSchema, v.at, first)
}

// feed takes t from a position to v.at or the end of the log, and returns where that is.
func feed[T any](v *view, t *synchro.Tracker[T], from format.VClock, strict bool) (format.VClock, error) {
	excuse := func(err error) error {
		if !strict && errors.Is(err, synchro.ErrUnknownFate) {
			return nil
		}
		return err
	}
	return v.scan(from, v.at,
		func(path string, meta *format.Meta) error { return excuse(t.Enter(path, meta)) },
		func(tx []format.XRow) error { return excuse(t.Skip(tx)) })
}
