package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/chain"
)

type severity string

const (
	severityWarning severity = "warning"
	severityError   severity = "error" // it would stop Tarantool, or means lost rows
)

type problem struct {
	Severity severity `json:"severity"`
	Message  userText `json:"message"`
}

// judge turns what is known of files, which are in order, into their problems.
func judge(files []*listed) {
	var snapshot *listed // the newest, where recovery starts
	paths := map[string]bool{}
	for _, f := range files {
		if paths[f.path] = true; f.Type == format.FiletypeSNAP && f.entry != nil {
			snapshot = f
		}
	}
	for _, f := range files {
		switch {
		case f.entry == nil:
			f.add(isPickedUp(f), f.fault)
		case f.Type == format.FiletypeRUN:
			f.checkTwin(paths, format.FiletypeINDEX)
		case f.Type == format.FiletypeINDEX:
			f.checkTwin(paths, format.FiletypeRUN)
		default:
			f.checkLink(snapshot)
		}
		f.checkContents(snapshot)
	}
}

func (f *listed) add(isError bool, cause error) {
	p := problem{severityWarning, userText(strings.TrimPrefix(cause.Error(), f.path+": "))}
	if isError {
		p.Severity = severityError
	}
	f.Problems = append(f.Problems, p)
}

// addLoss adds a loss of rows, which is only a warning if recovery does not need them.
func (f *listed) addLoss(needed bool, cause error) {
	if !needed {
		cause = fmt.Errorf("%w (older than the newest snapshot)", cause)
	}
	f.add(needed, cause)
}

// isPickedUp reports whether Tarantool would take the file by its name. It scans
// for all types but runs and their indexes, which it opens by their exact names.
func isPickedUp(f *listed) bool {
	name := filepath.Base(f.path)
	_, exact, _ := chain.ParseName(name, f.Type)
	return exact || looksNumbered(name) && f.Type != format.FiletypeRUN && f.Type != format.FiletypeINDEX
}

// checkTwin only warns, since the vylog alone says whether a run is in use.
func (f *listed) checkTwin(paths map[string]bool, twin format.Filetype) {
	if name := chain.FileName(f.entry.Signature, twin); !paths[filepath.Join(filepath.Dir(f.path), name)] {
		f.add(false, fmt.Errorf("there is no %s, which Tarantool needs if the run is in use", name))
	}
}

// checkLink judges how f follows the file before it, or the snapshot if there is none.
func (f *listed) checkLink(snapshot *listed) {
	start := chain.ClockOf(f.Start)
	if f.prev == nil {
		if snapshot == nil || f.Type == format.FiletypeSNAP {
			return
		}
		if own, want := f.entry.InstanceUUID, snapshot.entry.InstanceUUID; own != want && own != uuid.Nil && want != uuid.Nil {
			f.add(true, fmt.Errorf("it is of instance %v, and the newest snapshot of %v", own, want))
		} else if f.Type == format.FiletypeXLOG && !snapshot.includes(f.Start) {
			f.add(true, f.gapAfter(snapshot.Start))
		}
		return
	}
	if f.fault != nil && (f.entry.InstanceUUID != f.prev.entry.InstanceUUID || !start.Covers(chain.ClockOf(f.prev.Start))) {
		f.add(true, f.fault)
		return
	}
	needed := !snapshot.includes(f.Start)
	if f.fault != nil {
		f.addLoss(needed, f.fault)
	}
	switch end := chain.ClockOf(f.prev.End); {
	case f.prev.End == nil || end == start:
	case start.Covers(end):
		f.addLoss(needed, f.gapAfter(f.prev.End))
	default:
		f.addLoss(!snapshot.includes(end.Max(start).VClock()), fmt.Errorf("it starts at %v, but the file before it goes on to %v", f.Start, f.prev.End))
	}
}

func (f *listed) gapAfter(end format.VClock) error {
	return &format.GapError{File: f.path, From: end, To: chain.ClockOf(end).Max(chain.ClockOf(f.Start)).VClock()}
}

// includes reports whether f, a snapshot or nil, holds all the rows up to v.
func (f *listed) includes(v format.VClock) bool {
	return f != nil && chain.ClockOf(f.Start).Covers(chain.ClockOf(v))
}

func (f *listed) checkContents(snapshot *listed) {
	needed := true
	switch f.Type {
	case format.FiletypeSNAP:
		needed = f == snapshot
	case format.FiletypeXLOG, format.FiletypeVYLOG:
		needed = f.next == nil || !snapshot.includes(f.next.Start)
	}
	switch {
	case f.vanished():
		f.add(false, errors.New("it was deleted during the listing"))
	case f.damage != nil:
		f.addLoss(needed, f.damage)
	case f.Sealed == nil || *f.Sealed:
	case f.Type != format.FiletypeXLOG && f.Type != format.FiletypeVYLOG:
		f.addLoss(needed, fmt.Errorf("it has no EOF marker, so this %s file is incomplete", f.Type))
	case f.torn > 0:
		f.add(false, fmt.Errorf("a torn tail of %d bytes; that is normal if the instance is running or was killed", f.torn))
	}
}
