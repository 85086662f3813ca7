package backup

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/chain"
)

// An indexID names one index of one space, and so one of vinyl's directories.
type indexID struct{ space, index uint32 }

func (id indexID) levels() []string {
	return []string{strconv.FormatUint(uint64(id.space), 10), strconv.FormatUint(uint64(id.index), 10)}
}

func (id indexID) compare(o indexID) int {
	return cmp.Or(cmp.Compare(id.space, o.space), cmp.Compare(id.index, o.index))
}

// A run is a pair of files, .run and .index.
type run struct {
	indexID
	id int64
}

// levels returns the path of one of the pair within the vinyl directory.
func (r run) levels(t format.Filetype) []string {
	return append(r.indexID.levels(), chain.FileName(r.id, t))
}

// A vinylState is the result of replaying a vylog.
type vinylState struct {
	trees map[int64]tree
	runs  map[int64]int64 // to the id of the tree
	// rebootstrap is set inside a section that rebuilds everything.
	rebootstrap bool
	// signature is the furthest point of the xlogs that a record speaks of.
	signature int64
	// changed has the signature at which each index was last created, altered or dropped.
	changed map[indexID]int64
}

type tree struct {
	indexID
	live    bool
	rebuilt bool // made in the open rebootstrap section
}

func newVinylState() vinylState {
	return vinylState{trees: map[int64]tree{}, runs: map[int64]int64{}, changed: map[indexID]int64{}}
}

func (v vinylState) clone() vinylState {
	v.trees, v.runs, v.changed = maps.Clone(v.trees), maps.Clone(v.runs), maps.Clone(v.changed)
	return v
}

func (v *vinylState) apply(rec *format.VyLogBody) {
	t, known := v.trees[rec.LSMID]
	switch rec.Type {
	case format.VyLogPrepareLSM, format.VyLogCreateLSM:
		if !known {
			t = tree{indexID: indexID{rec.SpaceID, rec.IndexID}, rebuilt: v.rebootstrap}
		}
		t.live = rec.Type == format.VyLogCreateLSM
		v.trees[rec.LSMID] = t
	case format.VyLogDropLSM, format.VyLogForgetLSM:
		delete(v.trees, rec.LSMID)
	case format.VyLogCreateRun:
		v.runs[rec.RunID] = rec.LSMID
	case format.VyLogDropRun, format.VyLogForgetRun:
		delete(v.runs, rec.RunID)
	case format.VyLogRebootstrap:
		v.endRebootstrap(false)
		v.rebootstrap = true
	case format.VyLogAbortRebootstrap:
		v.endRebootstrap(false)
	}
	at := max(rec.CreateLSN, rec.ModifyLSN, rec.DropLSN)
	if v.signature = max(v.signature, at, rec.DumpLSN); at > 0 {
		v.changed[t.indexID] = max(v.changed[t.indexID], at)
	}
}

// lastChange returns the signature at which any index was last created, altered or dropped.
func (v *vinylState) lastChange() (signature int64) {
	for _, at := range v.changed {
		signature = max(signature, at)
	}
	return signature
}

// endRebootstrap closes an open section, keeping either its trees or the older ones.
func (v *vinylState) endRebootstrap(keepRebuilt bool) {
	if v.rebootstrap {
		maps.DeleteFunc(v.trees, func(_ int64, t tree) bool { return t.rebuilt != keepRebuilt })
	}
	v.rebootstrap = false
}

// indexes returns the indexes that exist, in order.
func (v *vinylState) indexes() (ids []indexID) {
	for _, t := range v.trees {
		if t.live {
			ids = append(ids, t.indexID)
		}
	}
	slices.SortFunc(ids, indexID.compare)
	return ids
}

// liveRuns returns the runs that hold their tuples, in order.
func (v *vinylState) liveRuns() (runs []run) {
	for _, id := range slices.Sorted(maps.Keys(v.runs)) {
		if t := v.trees[v.runs[id]]; t.live {
			runs = append(runs, run{t.indexID, id})
		}
	}
	return runs
}
