package main

import (
	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/rowinfo"
)

// A sieve is a selection as copy means it. It chooses whole transactions, and counts what it drops.
type sieve struct {
	selection
	filetype format.Filetype

	dropped int64
	// systemDropped leaves out an xlog's rows past --to or --timestamp, which no earlier row needs.
	systemDropped int64

	tx struct { // the transaction so far
		rows, system int64
		wanted       bool
	}
}

func (s *sieve) given() bool {
	return s.from.given || s.to.given || s.before.given() || s.spaces != nil || s.replicas != nil
}

// filter is for package pipe, which offers the rows of a transaction until one matches.
// It holds its answer back until the last, so as to see them all.
func (s *sieve) filter(row format.XRow) bool {
	space, hasSpace := rowinfo.SpaceID(&row)
	system := hasSpace && space < firstUserSpace || !hasSpace && row.Type != iproto.IPROTO_NOP
	if s.tx.rows++; system && (s.filetype == format.FiletypeSNAP || !s.isLate(&row)) {
		s.tx.system++
	}
	if s.inRange(&row) && (s.spaces == nil || hasSpace && s.spaces.has(space) || system && s.showSystem) {
		s.tx.wanted = true
	}
	if !row.IsCommit() {
		return false
	}
	tx := s.tx
	s.tx.rows, s.tx.system, s.tx.wanted = 0, 0, false
	if !tx.wanted {
		s.dropped, s.systemDropped = s.dropped+tx.rows, s.systemDropped+tx.system
	}
	return tx.wanted
}
