package sink

import (
	"cmp"

	"github.com/xlog/xlog/internal/frame"
	"github.com/xlog/xlog/internal/ordered"
)

const (
	jobsPerWorker = 3
	// A buffer above this size served one huge block, and is not used again.
	maxReused = 4 << 20
)

func reusable(b []byte) []byte {
	if cap(b) > maxReused {
		return nil
	}
	return b[:0]
}

// A job turns a payload into a block. One with no payload carries stored blocks, to keep their place.
type job struct {
	policy  frame.Policy
	payload []byte
	budget  int // the length that the block should not exceed, or 0
	stored  []byte
	err     error
}

// Levels at which the encoder tries harder than at the one before.
var harderLevels = []int{frame.DefaultLevel, 7, 11}

func (j *job) Run() {
	if len(j.payload) == 0 {
		return
	}
	j.stored, j.err = j.policy.Append(j.stored, j.payload)
	for _, level := range harderLevels {
		if j.err != nil || j.budget == 0 || len(j.stored) <= j.budget {
			return
		}
		if level > cmp.Or(j.policy.Level, frame.DefaultLevel) || !j.policy.Packs(len(j.payload)) {
			var tighter []byte
			if tighter, j.err = (frame.Policy{Level: level, Threshold: 1}).Append(nil, j.payload); len(tighter) < len(j.stored) {
				j.stored = tighter
			}
		}
	}
}

// Budget lets the open block take n more bytes. A block that has a budget and exceeds it
// is compressed harder, unless compression is off. It is how a copy stays within its source's size.
func (s *Sink) Budget(n int) {
	if !s.policy.Disabled {
		s.budget += n
	}
}

// Blocks returns how many blocks have ended.
func (s *Sink) Blocks() int64 { return s.blocks }

// EndBlock ends the open block, if it has rows.
func (s *Sink) EndBlock() error {
	s.endBlock()
	return s.err
}

// endBlock hands the open block, if it has rows, on to be framed and written.
func (s *Sink) endBlock() {
	if len(s.block) == 0 || s.err != nil {
		return
	}
	budget := s.budget
	s.blockTxs, s.budget = 0, 0
	s.blocks++
	if s.queue.Len() == 0 && !s.policy.Packs(len(s.block)) && (budget == 0 || frame.HeaderSize+len(s.block) <= budget) {
		s.err = s.out.frame(s.block)
		s.block = reusable(s.block)
		return
	}
	j := s.newJob()
	j.payload, j.budget, s.block = s.block, budget, j.payload
	s.submit(j)
}

// emitStored writes stored blocks after those that are being compressed.
func (s *Sink) emitStored(blocks []byte) {
	if s.err != nil {
		return
	}
	if s.queue.Len() == 0 {
		s.err = s.out.write(blocks)
		return
	}
	j := s.newJob()
	j.stored = append(j.stored, blocks...)
	s.submit(j)
}

func (s *Sink) newJob() *job {
	n := len(s.idle) - 1
	if n < 0 {
		return &job{policy: s.policy}
	}
	j := s.idle[n]
	s.idle = s.idle[:n]
	return j
}

// submit queues j and writes the blocks that are finished, leaving room for the next job.
func (s *Sink) submit(j *job) {
	const framing = frame.HeaderSize + 64 // zstd can lengthen a payload, by this and a share of it
	s.queued += framing + len(j.payload) + len(j.payload)>>8 + len(j.stored)
	huge := len(j.payload)+len(j.stored) > maxReused
	s.queue.Push(j)
	for s.queue.Full() || s.queue.Ready() || huge && s.queue.Len() > 0 {
		s.writeOldest()
	}
}

func (s *Sink) writeOldest() {
	j := s.queue.Pop()
	if s.err == nil {
		s.err = j.err
	}
	if s.err == nil {
		s.err = s.out.write(j.stored)
	}
	if s.queue.Len() == 0 {
		s.queued = 0
	}
	j.payload, j.stored = reusable(j.payload), reusable(j.stored)
	s.idle = append(s.idle, j)
}

// drain writes every block that has ended to the output.
func (s *Sink) drain() {
	for s.queue.Len() > 0 {
		s.writeOldest()
	}
}

// settle makes sure that a stream has received every block that has ended. Files are buffered.
func (s *Sink) settle() {
	if s.out.stream != nil {
		s.drain()
	}
}

func newQueue(workers int) *ordered.Queue[*job] {
	if workers == 1 {
		return ordered.New[*job](1, 1)
	}
	return ordered.New[*job](workers, jobsPerWorker*workers)
}
