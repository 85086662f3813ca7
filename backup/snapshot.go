package backup

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/dir"
	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/chain"
	"github.com/xlog/xlog/internal/mp"
	"github.com/xlog/xlog/internal/rowinfo"
	"github.com/xlog/xlog/reader"
	"github.com/xlog/xlog/schema"
)

const adviceDamagedSnapshot = "fetch the file again, or restore from an older snapshot; Tarantool does not fall back to one by itself"

// A snapshot is what reading one showed.
type snapshot struct {
	dir.FileEntry
	clock  chain.Clock
	schema *schema.Schema // empty if it could not be read
	found  findings
}

// readSnapshot checks each row of a snapshot.
func (s *source) readSnapshot(e dir.FileEntry) *snapshot {
	snap := &snapshot{FileEntry: e, clock: chain.ClockOf(e.VClock), schema: schema.New()}
	var c snapshotCheck
	err := s.scan(e.Path, func(r *reader.Reader, tx []format.XRow) error {
		if tx == nil {
			return c.end(snap)
		}
		if err := c.row(r, snap, &tx[0]); err != nil {
			return r.RowError(tx[0], err)
		}
		return nil
	}, checkingRows(format.FiletypeSNAP))
	if err == nil {
		err = s.loadSchema(snap)
	}
	if err != nil {
		snap.found.fail(e.Path, err, adviceDamagedSnapshot)
	}
	return snap
}

func (s *source) loadSchema(snap *snapshot) error {
	r, err := s.open(snap.Path, reader.WithWorkers(1))
	if err != nil {
		return err
	}
	loaded, err := schema.Load(r)
	if err == nil {
		snap.schema = loaded
	}
	return cmp.Or(err, r.Close())
}

type snapshotCheck struct {
	rows, counter int64
	pastSystem    bool
	registered    bool // _cluster has the instance
	jumped        bool
}

func (c *snapshotCheck) row(r *reader.Reader, snap *snapshot, row *format.XRow) error {
	// Old versions count rows from 1, and other writers may not count at all.
	if row.LSN > max(c.counter+1, 1) && !c.jumped {
		c.jumped = true
		snap.found.warn(snap.Path, r.RowError(*row, fmt.Errorf("the row counter jumps here from %d, so rows have been taken out", c.counter)),
			"nothing if the file was filtered or salvaged; else compare with another copy")
	}
	c.counter = row.LSN
	if c.rows++; c.pastSystem || row.Type != iproto.IPROTO_INSERT {
		return nil
	}
	space, _ := rowinfo.SpaceID(row)
	if c.pastSystem = space >= rowinfo.FirstUserSpace; c.pastSystem && c.rows == 1 {
		return fmt.Errorf("%w: the snapshot does not start with the system spaces", format.ErrMalformed)
	}
	if space == rowinfo.SpaceCluster {
		c.registered = c.registered || memberUUID(row) == snap.InstanceUUID
	}
	return nil
}

// memberUUID returns the instance that an INSERT into _cluster names.
func memberUUID(row *format.XRow) uuid.UUID {
	body, _ := format.DecodeDMLBody(row.Type, row.BodyRaw)
	s := mp.NewScanner(body.Tuple)
	s.Array()
	s.Raw()
	id, _ := uuid.ParseBytes(s.Str()) // anything else names no instance
	return id
}

func (c *snapshotCheck) end(snap *snapshot) error {
	if c.rows == 0 {
		return fmt.Errorf("%w: the snapshot has no rows", format.ErrMalformed)
	}
	if !c.registered {
		snap.found.warn(snap.Path, errors.New("its _cluster space does not list its instance, "+snap.InstanceUUID.String()),
			"nothing for an anonymous replica, or one that registered later; if only the headers were given a new UUID, Tarantool will not start: use clone")
	}
	return nil
}

// vinylIndexes returns the indexes that the snapshot leaves to vinyl.
func (snap *snapshot) vinylIndexes() (ids []indexID) {
	for _, space := range snap.schema.Spaces() {
		for _, index := range space.Indexes {
			if space.Engine == "vinyl" {
				ids = append(ids, indexID{space.ID, index.ID})
			}
		}
	}
	return ids
}
