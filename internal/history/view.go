package history

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/xlog/xlog/dir"
	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/chain"
	"github.com/xlog/xlog/internal/cursor"
	"github.com/xlog/xlog/internal/synchro"
	"github.com/xlog/xlog/reader"
)

// A view is a Source's files, seen from one position.
type view struct {
	ctx         context.Context
	src         Source
	logs, snaps []dir.FileEntry
	at          format.VClock // nil only if there is no file
}

func open(ctx context.Context, src Source, at format.VClock) (_ *view, err error) {
	if err := chain.InRange(at); err != nil {
		return nil, fmt.Errorf("%s: %w: %w", src.Logs, fs.ErrInvalid, err)
	}
	v := &view{ctx: ctx, src: src, at: at}
	if v.logs, err = v.list(src.Logs, format.FiletypeXLOG); err != nil {
		return nil, err
	}
	if v.snaps, err = v.list(cmp.Or(src.Snaps, src.Logs), format.FiletypeSNAP); err != nil {
		return nil, err
	}
	if src.Instance == nil && len(v.logs) == 0 && filepath.Clean(cmp.Or(src.Snaps, src.Logs)) != filepath.Clean(src.Logs) {
		v.snaps = nil
	}
	switch {
	case len(v.logs) > 0:
		instance := v.logs[v.first(at)].InstanceUUID
		v.snaps = slices.DeleteFunc(v.snaps, func(e dir.FileEntry) bool { return e.InstanceUUID != instance })
		if at == nil {
			v.at = v.logs[0].VClock
		}
	case at == nil && len(v.snaps) > 0:
		v.at = v.snaps[len(v.snaps)-1].VClock
	}
	return v, nil
}

func (v *view) list(path string, filetype format.Filetype) (_ []dir.FileEntry, err error) {
	var d *dir.Dir
	if v.src.FS == nil {
		d, err = dir.OpenDir(path, filetype, dir.ListMisnumbered())
	} else {
		d, err = dir.OpenDirFS(v.src.FS, path, filetype, dir.ListMisnumbered())
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(d.Files(), func(e dir.FileEntry) bool { return v.src.Instance != nil && e.InstanceUUID != *v.src.Instance }), nil
}

func (v *view) short(end format.VClock) *ShortError {
	e := &ShortError{Dir: v.src.Logs, End: end}
	if len(v.logs) > 0 {
		e.Last = v.logs[len(v.logs)-1].Path
	}
	return e
}

// first returns the index of the log in which the rows after a position begin.
func (v *view) first(after format.VClock) int {
	return chain.NewWalker(after).First(len(v.logs), func(i int) format.VClock { return v.logs[i].VClock })
}

// marks returns those of the log at v.at. With no log yet, the Tracker finds out when it enters one.
func (v *view) marks() (synchro.Marks, error) {
	if len(v.logs) == 0 {
		return synchro.Flags, nil
	}
	r, err := v.logs[v.first(v.at)].Open()
	if err != nil {
		return 0, err
	}
	return synchro.MarksOf(r.Meta()), r.Close()
}

// settled reports whether a snapshot was taken at a position. Tarantool keeps one only if all before it commits.
func (v *view) settled(at format.VClock) bool {
	return slices.ContainsFunc(v.snaps, func(e dir.FileEntry) bool { return reaches(at, e.VClock) && reaches(e.VClock, at) })
}

// reaches reports whether a has all the replicated rows of b.
func reaches(a, b format.VClock) bool { return chain.ClockOf(a).Covers(chain.ClockOf(b).Replicated()) }

// scan visits the files and transactions after one position, until a transaction is
// after another or the log ends. It returns how far it came, and whether the log went as far as to. The rows are lent.
func (v *view) scan(from, to format.VClock, enter func(string, *format.Meta) error, visit func([]format.XRow) error) (end format.VClock, arrived bool, err error) {
	clock, goal := chain.ClockOf(from), chain.ClockOf(to).Replicated()
	walker := chain.NewWalker(clock.Replicated().VClock())
	scanFile := func(file dir.FileEntry) (done bool, _ error) {
		r, err := file.Open(cursor.InChain, reader.WithAliasBodies())
		if err != nil {
			return false, err
		}
		defer r.Close() //nolint:errcheck // it was only read
		if err := walker.Enter(file.Path, r.Meta()); err != nil {
			return false, err
		}
		if err := enter(file.Path, r.Meta()); err != nil {
			return false, err
		}
		for n := 0; r.ScanTx(); n++ {
			tx := r.Tx()
			if n%1024 == 0 && v.ctx.Err() != nil {
				return false, v.ctx.Err()
			}
			if !walker.Pass(tx) {
				continue
			}
			if isAfter(tx, &goal) {
				return true, nil
			}
			if err := visit(tx); err != nil {
				return false, err
			}
			clock.Follow(tx)
		}
		if clock.Covers(goal) {
			return true, nil // damage beyond the goal is for whoever reads on
		}
		return false, r.Err()
	}
	arrived = clock.Covers(goal)
	for i := v.first(clock.Replicated().VClock()); i < len(v.logs) && !arrived && err == nil; i++ {
		arrived, err = scanFile(v.logs[i])
	}
	return clock.VClock(), arrived, err
}

// isAfter reports whether a replicated row of tx is after a position.
func isAfter(tx []format.XRow, at *chain.Clock) bool {
	for i := range tx {
		if id := tx[i].ReplicaID; id != 0 && tx[i].LSN > at[id] {
			return true
		}
	}
	return false
}
