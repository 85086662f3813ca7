package backup

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/dir"
	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/chain"
	"github.com/xlog/xlog/internal/rowinfo"
	"github.com/xlog/xlog/reader"
)

// cloneTransfers returns the files of a clone, and the vinyl indexes that need a directory.
// The xlogs come first, since only their rows can still bring a refusal.
func (c *cloner) cloneTransfers() (all []transfer, indexes []indexID, err error) {
	for i := range c.checked.logs {
		if l := &c.checked.logs[i]; c.isSound(l.Path, l.found.failure()) {
			all = append(all, c.logTransfer(l))
		}
	}
	for _, e := range c.vylogs {
		if t, err := c.vylogTransfer(e); c.isSound(e.Path, err) {
			all = append(all, t)
		}
	}
	indexes, runs := slices.Concat(c.newest.latest.indexes(), c.newest.newIndexes), c.newest.latest.liveRuns()
	for _, cp := range c.checked.checkpoints {
		if !c.isSound(cp.Path, cp.found.failure()) {
			continue
		}
		t, err := c.snapshotTransfer(cp)
		if err != nil {
			return nil, nil, err
		}
		all, indexes, runs = append(all, t), append(indexes, cp.state.indexes()...), append(runs, cp.state.liveRuns()...)
	}
	for i := range all {
		if all[i].header, err = c.cloneHeader(all[i].from); err != nil {
			return nil, nil, err
		}
	}
	return append(all, c.runTransfers(runs)...), indexes, nil
}

// isSound reports whether damage is nil, and else notes that the file is left out.
// The source has passed, so the newest state does not need such a file.
func (c *cloner) isSound(name string, damage error) bool {
	if damage != nil {
		c.found.warn(name, errors.New("it is left out of the clone, since it or a file that it needs is damaged"), adviceNotNeeded)
	}
	return damage == nil
}

func (c *cloner) cloneHeader(name string) (*format.Meta, error) {
	r, err := c.open(name, reader.WithWorkers(1))
	if err != nil {
		return nil, err
	}
	header := c.change.header(r.Meta())
	if c.change.err != nil {
		err = fmt.Errorf("%s: %w", name, c.change.err)
	}
	return header, cmp.Or(err, r.Close())
}

// logTransfer copies an xlog as far as it was checked, since a live source goes on growing.
func (c *cloner) logTransfer(l *log) transfer {
	t, cut := whole(l.Path, reader.IgnoreMissingEOF()), chain.Through(l.end.clock.VClock())
	t.rowless, t.rows.Cut = l.end.clock == l.start, &cut
	t.rows.Edit = func(tx []format.XRow) (edited []format.XRow, _ error) {
		for i := range tx {
			row, changed := c.change.row(&tx[i])
			if c.change.err != nil {
				return nil, fmt.Errorf("row %v: %w", tx[i].Position(), c.change.err)
			}
			if changed && edited == nil {
				edited = slices.Clone(tx)
			}
			if changed {
				edited[i] = row
			}
			if tx[i].LSN > c.newest.clock[tx[i].ReplicaID] {
				c.own.follow(&tx[i])
			}
		}
		return edited, nil
	}
	return t
}

// vylogTransfer returns the transfer of a vylog, whose rows hold no identity, or what is wrong with the file.
func (c *cloner) vylogTransfer(e dir.FileEntry) (transfer, error) {
	t := whole(e.Path, reader.IgnoreMissingEOF())
	if c.newest.vylog != nil && e.Path == c.newest.vylog.Path {
		t.rows.Keep = firstRows(c.newest.latestRecords) // later ones may name runs that were not checked
		return t, nil
	}
	c.expect(e)
	return t, c.scan(e.Path, func(*reader.Reader, []format.XRow) error { return nil }, reader.IgnoreMissingEOF())
}

// snapshotTransfer edits the system spaces ahead of the copy, since new keys may put their tuples in another order.
func (c *cloner) snapshotTransfer(cp *checkpoint) (transfer, error) {
	bodies := map[uint64][][]byte{}
	err := c.scan(cp.Path, func(r *reader.Reader, tx []format.XRow) error {
		if tx == nil || tx[0].Type != iproto.IPROTO_INSERT {
			return nil
		}
		space, _ := rowinfo.SpaceID(&tx[0])
		if !rowinfo.IsSystemSpace(space) {
			return errEnough
		}
		if keyLength(space) == 0 {
			return nil
		}
		row, _ := c.change.row(&tx[0])
		if c.change.err != nil {
			return r.RowError(tx[0], c.change.err)
		}
		if bodies[space] = append(bodies[space], slices.Clone(row.BodyRaw)); cp == c.newest.checkpoint {
			c.own.follow(&tx[0])
		}
		return nil
	}, reader.WithWorkers(1))
	for space, list := range bodies {
		slices.SortStableFunc(list, func(a, b []byte) int { return compareKeys(a, b, keyLength(space)) })
	}
	t := whole(cp.Path)
	t.rows.Edit = func(tx []format.XRow) ([]format.XRow, error) {
		var changed bool
		row := tx[0]
		if space, _ := rowinfo.SpaceID(&row); keyLength(space) > 0 && len(bodies[space]) > 0 {
			row.BodyRaw, bodies[space] = bodies[space][0], bodies[space][1:]
			changed = !slices.Equal(row.BodyRaw, tx[0].BodyRaw)
		} else {
			row, changed = c.change.row(&tx[0])
		}
		if !changed {
			return nil, c.change.err
		}
		return []format.XRow{row}, c.change.err
	}
	return t, err
}
