package sink

import (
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
	stored  []byte
	err     error
}

func (j *job) Run() {
	if len(j.payload) > 0 {
		j.stored, j.err = j.policy.Append(j.stored, j.payload)
	}
}

// endBlock hands the open block, if it has rows, on to be framed and written.
func (s *Sink) endBlock() {
	if len(s.block) == 0 || s.err != nil {
		return
	}
	s.blockTxs = 0
	if s.queue.Len() == 0 && !s.policy.Packs(len(s.block)) {
		s.err = s.out.frame(s.block)
		s.block = reusable(s.block)
		return
	}
	j := s.newJob()
	j.payload, s.block = s.block, j.payload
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
	s.queued += len(j.payload) + len(j.stored)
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
