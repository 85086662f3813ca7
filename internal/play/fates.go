package play

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/chain"
	"github.com/xlog/xlog/internal/cursor"
	"github.com/xlog/xlog/internal/history"
	"github.com/xlog/xlog/internal/rowinfo"
	"github.com/xlog/xlog/internal/synchro"
	"github.com/xlog/xlog/reader"
)

// A held is a transaction that waits for its fate.
type held struct {
	file  string
	rows  []format.XRow
	after mark
}

// fates tells committed transactions from the others.
type fates struct {
	*synchro.Tracker[*held]
	blind bool // the log does not flag synchronous transactions, and the schema that would show them is not known
}

func (f *fates) enter(log *journal) error {
	meta := log.meta
	if f.blind {
		meta = meta.Clone()
		meta.Version = "" // so that spaces with no definition count as asynchronous
	}
	return f.Enter(log.Name, meta)
}

// trackFates returns fates for the start of the xlogs, or nil if there is no xlog.
func (j *Job) trackFates() (*fates, error) {
	if len(j.logs) == 0 {
		return nil, nil
	}
	if j.snapshot != nil {
		start := synchro.Start{After: j.after, Settled: true}
		if slices.ContainsFunc(j.logs, func(log *journal) bool { return synchro.MarksOf(log.meta) != synchro.Flags }) {
			start.Schema = j.schema
		}
		return &fates{Tracker: synchro.New[*held](start)}, nil
	}
	first := j.logs[0]
	// The files beside one that is not named as Tarantool would name it may have nothing to do with it.
	if filepath.Base(first.Path) == chain.FileName(first.meta.VClock.Signature(), format.FiletypeXLOG) {
		src := history.Source{Logs: filepath.Dir(first.Path), Snaps: j.SnapDir, Instance: &first.meta.InstanceUUID}
		if len(j.snaps) > 0 {
			src.Snaps = cmp.Or(src.Snaps, filepath.Dir(j.snaps[0].Path))
		}
		t, err := history.Prime[*held](j.ctx, src, j.start.clock.VClock())
		if !errors.Is(err, synchro.ErrUnknownFate) {
			return &fates{Tracker: t}, err
		}
	}
	// With no past to ask, the tracker must see the file from its top, whatever is skipped of it.
	f := &fates{Tracker: synchro.New[*held](synchro.Start{})}
	if f.blind = synchro.MarksOf(first.meta) == synchro.NoFlags && first.clock != (chain.Clock{}); !f.blind {
		return f, nil
	}
	for _, log := range j.logs {
		if err := j.refuseSynchro(log); err != nil {
			return nil, err
		}
	}
	j.Notef("%s: Tarantool %s does not mark synchronous transactions, and no snapshot gives the schema; the log has no CONFIRM or ROLLBACK, so all are taken as committed",
		first.Name, first.meta.Version)
	return f, nil
}

// refuseSynchro fails if a log shows that synchronous replication was in use. Damage is left for when it is played.
func (j *Job) refuseSynchro(log *journal) error {
	r, err := j.open(log.File, cursor.InChain, reader.WithAliasBodies())
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // it was only read
	for n := 0; r.Scan() && (n%1024 != 0 || j.ctx.Err() == nil); n++ {
		if row := r.Row(); rowinfo.IsSynchro(row.Type) {
			return fmt.Errorf("%s: %w: row %v shows that some were synchronous, which Tarantool %s marks only in the schema; keep the file under its own name, with a snapshot beside it or in --snap-dir",
				log.Name, synchro.ErrUnknownFate, row.Position(), log.meta.Version)
		}
	}
	return j.ctx.Err()
}
