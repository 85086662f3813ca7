package follow

import (
	"context"
	"fmt"
	"slices"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/history"
	"github.com/xlog/xlog/internal/synchro"
)

// A gate holds transactions until it is known whether they were committed.
type gate struct {
	tracker *synchro.Tracker[item]
	from    format.VClock // where it began
	file    *file         // the last that it entered
}

// newGate returns a gate for a source that has entered its first file and read nothing.
func newGate(ctx context.Context, s *source) (*gate, error) {
	from := s.place.start.after.VClock
	if from == nil {
		from = s.file.Start()
	}
	tracker, err := history.Prime[item](ctx, history.Source{Logs: s.names.dir, Snaps: s.cfg.snapDir}, from)
	if err != nil {
		return nil, err
	}
	return &gate{tracker: tracker, from: from}, nil
}

// admit takes the log's next transaction, and reports whether it is through at once. Otherwise it comes from release.
func (g *gate) admit(f *file, it item, othersHeld bool) (through bool, _ error) {
	if f != g.file {
		g.file = f
		if err := g.tracker.Enter(f.path, f.Meta()); err != nil {
			return false, err
		}
	}
	switch {
	case !it.wanted && !othersHeld:
		return true, g.tracker.Skip(it.tx.Rows)
	case g.tracker.Pass(it.tx.Rows):
		return true, nil
	}
	return false, g.tracker.Add(it.tx.Rows, it)
}

// release returns the oldest transaction that is held, once its fate is known.
func (g *gate) release() (item, bool) {
	e, ok := g.tracker.Next()
	e.Payload.wanted = e.Payload.wanted && e.Fate == synchro.Committed && !e.Control
	return e.Payload, ok
}

// mayHaveMissed reports whether a transaction from before the gate began may still be pending.
func (g *gate) mayHaveMissed() bool {
	waiting, certain := g.tracker.Waiting()
	return !certain || slices.ContainsFunc(waiting, func(at format.Position) bool { return at.LSN <= g.from[at.ReplicaID] })
}

// checkEnd is called where the one file that is followed has ended.
func (g *gate) checkEnd() error {
	if held := g.tracker.Held(); len(held) > 0 {
		return fmt.Errorf("%s: %w: the file ends while %v is pending; follow its directory", g.file.path, ErrUnknownFate, held[0].Last)
	}
	return nil
}
