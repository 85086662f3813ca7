// Package history works out the schema and the synchronous queue at a position of a data directory.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/google/uuid"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/synchro"
)

// ErrNoSchema reports that no snapshot and no chain of logs gives the schema at a position.
var ErrNoSchema = errors.New("the schema is not known")

// A ShortError reports that the log ends before the position, so rows that are not at hand may have changed the schema.
type ShortError struct {
	Dir  string
	Last string // the path of the newest xlog; blank if there is none
	End  format.VClock
}

func (e *ShortError) Error() string {
	return fmt.Sprintf("the files of this instance in %s end at %v", e.Dir, e.End)
}

// A Source is where an instance's files are.
type Source struct {
	FS    fs.FS  // nil for the operating system's
	Logs  string // the directory of the xlogs
	Snaps string // that of the snapshots; blank is Logs
	// Instance, if set, leaves out the files of any other. Otherwise the xlogs show
	// which is meant, and where there is none, only snapshots in Logs count.
	Instance *uuid.UUID
}

// Prime returns a Tracker for the transactions after a position, or from the oldest log on if that is nil.
// The caller enters each file that it reads, the first included, and may skip or leave out the
// transactions before the position. If the log has yet to reach that, it must skip the ones still to come.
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
		t, err := replay[T](v, needs{fates: true})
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
// in between, and then a log that reaches back to the instance's first row. The error matches ErrNoSchema,
// and holds a *ShortError if the log does not go as far as the position.
func Schema[T any](ctx context.Context, src Source, after format.VClock) (*synchro.Tracker[T], error) {
	v, err := open(ctx, src, after)
	if err != nil {
		return nil, err
	}
	t, err := replay[T](v, needs{arrival: true})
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
		if end, _, err := feed(v, t, from, true); err != nil || !reaches(end, at) {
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
	t, err := replay[struct{}](v, needs{fates: true, arrival: true})
	if err != nil {
		return synchro.Start{}, needsSchema(p.src, err)
	}
	waiting, certain := t.Waiting()
	return synchro.Start{After: at, Settled: certain, Waiting: waiting, Schema: t.Schema()}, nil
}

// needs says what makes a replay fail, besides missing and damaged rows on the way.
type needs struct {
	fates   bool // a transaction whose fate cannot be known
	arrival bool // a log that ends before the position
}

// replay returns a Tracker with a schema at v.at.
func replay[T any](v *view, need needs) (*synchro.Tracker[T], error) {
	var first error
	for _, begin := range v.beginnings() {
		start, err := begin()
		if err == nil {
			t := synchro.New[T](start)
			end, arrived, failed := feed(v, t, start.After, need.fates)
			if err = failed; err == nil && (arrived || !need.arrival) {
				return t, nil
			} else if err == nil {
				// No other beginning would get further.
				return nil, fmt.Errorf("%w at %v: %w", ErrNoSchema, v.at, v.short(end))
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

// feed takes t from a position to v.at or the end of the log, and returns as scan does.
func feed[T any](v *view, t *synchro.Tracker[T], from format.VClock, strict bool) (end format.VClock, arrived bool, _ error) {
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
