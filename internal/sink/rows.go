package sink

import (
	"errors"
	"fmt"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/frame"
)

var (
	errUncommitted   = errors.New("rows from WriteRow are waiting for CommitTx")
	errBlockTooLarge = fmt.Errorf("%w: the block exceeds Tarantool's limit of 2 GiB", frame.ErrTooLarge)
)

// Limits say when a block that gathers transactions is full. They mirror writer.BatchOptions.
type Limits struct{ MaxTxs, MaxBytes int }

// OneTx gives each transaction a block of its own.
var OneTx = Limits{MaxTxs: 1}

func (s *Sink) refuse(cause error) error {
	return fmt.Errorf("%s: %w: %w", s.out.name, ErrInvalid, cause)
}

func (s *Sink) refuseRow(row *format.XRow, cause error) error {
	return s.refuse(fmt.Errorf("row %v: %w", row.Position(), cause))
}

// usable returns why nothing but WriteRow and CommitTx can be called now, if so.
func (s *Sink) usable() error {
	if s.err == nil && len(s.pending) > 0 {
		return s.refuse(errUncommitted)
	}
	return s.err
}

// WriteRow adds a copy of row to the transaction that CommitTx will write.
func (s *Sink) WriteRow(row format.XRow) error {
	if s.err != nil {
		return s.err
	}
	if int64(len(row.BodyRaw)) > frame.MaxPayload {
		return s.refuseRow(&row, errBlockTooLarge)
	}
	if err := s.rules.checkRow(&row); err != nil {
		return s.refuseRow(&row, err)
	}
	row.BodyRaw, row.HeaderRaw = s.hold(row.BodyRaw), s.hold(row.HeaderRaw)
	s.pending = append(s.pending, row)
	return nil
}

func (s *Sink) hold(b []byte) []byte {
	if cap(s.held)-len(s.held) < len(b) {
		s.held = make([]byte, 0, max(len(b), min(2*cap(s.held), maxReused)))
	}
	s.held = append(s.held, b...)
	return s.held[len(s.held)-len(b):]
}

// CommitTx writes the rows from WriteRow as one transaction. If that is refused they are dropped.
func (s *Sink) CommitTx() error {
	rows := s.pending
	s.pending, s.held = s.pending[:0], reusable(s.held)
	s.rules.reject()
	defer clear(rows)
	return s.WriteTx(rows, OneTx)
}

// WriteTx adds rows, as one transaction, to the open block, and ends that block once it is full.
func (s *Sink) WriteTx(rows []format.XRow, full Limits) error {
	if err := s.usable(); err != nil || len(rows) == 0 {
		return err
	}
	if full == OneTx && s.blockTxs > 0 && !s.paged() {
		s.endBlock()
	}
	var tx member
	if s.rules.isLog() {
		var err error
		if tx, err = s.rules.newMember(rows); err != nil {
			return s.refuse(err)
		}
	}
	if err := s.encode(rows, &tx); err != nil {
		return err
	}
	s.blockTxs++
	if s.isFull(&rows[len(rows)-1], full) {
		s.endBlock()
		if full == OneTx {
			s.settle()
		}
	}
	return s.err
}

// paged reports whether the file's type decides where its blocks end.
func (s *Sink) paged() bool {
	return s.rules.filetype == format.FiletypeRUN || s.rules.filetype == format.FiletypeINDEX
}

func (s *Sink) isFull(last *format.XRow, full Limits) bool {
	switch {
	case s.paged(): // a run has a block for each page, and an index just one
		return last.Type == iproto.VY_RUN_ROW_INDEX
	case s.rowPerBlock || full.MaxTxs > 0 && s.blockTxs >= full.MaxTxs:
		return true
	case full.MaxBytes > 0:
		return frame.HeaderSize+len(s.block) >= full.MaxBytes
	}
	return frame.HeaderSize+len(s.block) >= frame.FullBlock
}

// WriteBlock writes rows, which carry their own transaction boundaries, as one block.
func (s *Sink) WriteBlock(rows []format.XRow) error {
	if err := s.usable(); err != nil || len(rows) == 0 {
		return err
	}
	s.endBlock()
	if err := s.encode(rows, nil); err != nil {
		return err
	}
	s.endBlock()
	s.settle()
	return s.err
}

// encode validates rows and appends them all, or none, to the open block.
// They are the transaction tx, or carry their own boundaries if that is nil.
func (s *Sink) encode(rows []format.XRow, tx *member) error {
	if s.rowPerBlock && len(rows) > 1 {
		return s.refuse(errors.New("format 0.12 has one row to a block, and no transactions"))
	}
	block, open := s.block, s.rules.open.Clone()
	for i := range rows {
		row := rows[i]
		err := s.rules.checkRow(&row)
		if !s.rules.isLog() || tx == nil && row.TSN == 0 {
			standAlone(&row)
		}
		switch {
		case err != nil:
		case tx == nil:
			err = open.Check(&row)
		case s.rules.isLog():
			err = tx.stamp(&row, i == len(rows)-1, len(rows) == 1)
		}
		if err == nil && int64(len(block))+int64(len(row.BodyRaw)) > frame.MaxPayload { // before it costs a copy
			err = errBlockTooLarge
		}
		if err == nil {
			block, err = format.EncodeXRow(block, row)
		}
		if err == nil && int64(len(block)) > frame.MaxPayload {
			err = errBlockTooLarge
		}
		if err != nil {
			s.rules.reject()
			return s.refuseRow(&rows[i], err)
		}
	}
	s.rules.accept()
	s.block, s.rules.open = block, open
	return nil
}

// WriteRawBlock verifies the framing and checksum of one stored block, and writes it as it is.
func (s *Sink) WriteRawBlock(block []byte) error {
	if err := s.usable(); err != nil {
		return err
	}
	h, _, err := frame.Open(block)
	if err == nil && h.Len() != int64(len(block)) {
		err = fmt.Errorf("%d bytes follow the block", int64(len(block))-h.Len())
	}
	if err != nil {
		return s.refuse(err)
	}
	return s.WriteStored(block, 1, nil)
}

// WriteStored writes count verified blocks as they are. If their rows are given,
// the LSNs are checked against those written before, and count for later ones.
func (s *Sink) WriteStored(blocks []byte, count int, rows []format.XRow) error {
	if err := s.usable(); err != nil {
		return err
	}
	for i := range rows {
		if err := s.rules.checkLSN(&rows[i]); err != nil {
			s.rules.reject()
			return s.refuseRow(&rows[i], err)
		}
	}
	s.rules.accept()
	s.endBlock()
	s.emitStored(blocks)
	s.blocks += int64(count)
	s.settle()
	return s.err
}
