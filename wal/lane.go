package wal

import (
	"sync"
	"sync/atomic"
)

// A quota is a number of requests and their size.
type quota struct{ requests, bytes int }

// A batch is the requests that one lane gives to one commit.
type batch[T any] struct {
	drafts    []draft[T] // one that was withdrawn has no items
	bytes     int
	reporting int // how many of the callers will tell the gatherer that they have woken
	outcome   *outcome

	// Small drafts lie here back to back, which the leader reads far faster from another core's cache.
	items []T
	data  []byte
}

// An outcome is the answer to a batch. Its other fields are final once done is closed.
type outcome struct {
	done     chan struct{}
	numbers  []int64
	refusals map[int]error
	failure  error
}

func (o *outcome) refuse(index int, err error) {
	if o.refusals == nil {
		o.refusals = map[int]error{}
	}
	o.refusals[index] = err
}

// A lane is a part of the queue with a lock of its own.
type lane[T any] struct {
	length atomic.Int32 // of waiting, for looks without the lock

	mu      sync.Mutex
	waiting batch[T]
	limit   quota
	refusal error
	room    chan struct{} // closed when there may be room; nil if nobody waits

	taken batch[T] // the leader's

	_ [128]byte // the next lane is another core's
}

func (n *lane[T]) hasRoom() bool {
	return len(n.waiting.drafts) < n.limit.requests && n.waiting.bytes < n.limit.bytes
}

// prepare adds a draft of items in b's own memory.
func (b *batch[T]) prepare(enc Encoding[T], items []T) error {
	const usualRoom = 2 * maxSmall
	if cap(b.data)-len(b.data) < usualRoom {
		b.data = make([]byte, 0, max(2*cap(b.data), 2*usualRoom))
	}
	first := len(b.items)
	b.items = append(b.items, items...) // earlier drafts keep the old array, until reset
	b.drafts = append(b.drafts, draft[T]{items: b.items[first:len(b.items):len(b.items)], data: b.data[len(b.data):]})
	last := len(b.drafts) - 1
	if err := enc.prepare(&b.drafts[last]); err != nil {
		clear(b.items[first:]) // they may point to the caller's memory
		b.drafts[last] = draft[T]{}
		b.items, b.drafts = b.items[:first], b.drafts[:last]
		return err
	}
	// A draft that has outgrown the room has moved out of it.
	b.data = b.data[:min(len(b.data)+len(b.drafts[last].data), cap(b.data))]
	return nil
}

// admit counts the draft that has just been added, and returns its place.
func (n *lane[T]) admit(blocks bool) ticket[T] {
	b := &n.waiting
	if b.outcome == nil {
		b.outcome = &outcome{done: make(chan struct{})}
	}
	i := len(b.drafts) - 1
	b.bytes += b.drafts[i].size
	n.length.Store(int32(i + 1))
	t := ticket[T]{Pending: Pending{b.outcome, i}, lane: n, reports: blocks && i%reportEvery == reportEvery-1}
	if t.reports {
		b.reporting++
	}
	return t
}

// withdraw empties the request of t, unless the leader has taken it. Its room is free again after the next commit.
func (t *ticket[T]) withdraw() bool {
	t.lane.mu.Lock()
	defer t.lane.mu.Unlock()
	b := &t.lane.waiting
	if b.outcome != t.outcome {
		return false
	}
	if b.drafts[t.index] = (draft[T]{}); t.reports {
		b.reporting--
	}
	return true
}

// take moves the waiting requests to taken, and sets the limit for the next ones.
func (n *lane[T]) take(limit quota) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.taken, n.waiting, n.limit = n.waiting, n.taken, limit
	n.length.Store(0)
	n.wake()
}

// reset empties a batch that has been answered, and keeps its memory unless that has served a huge one.
func (b *batch[T]) reset() {
	clear(b.drafts)
	clear(b.items)
	*b = batch[T]{drafts: b.drafts[:0], items: b.items[:0], data: emptied(b.data)}
	if cap(b.items) > 16<<10 {
		b.items = nil
	}
}

// refuse fails later requests, and those that wait for room, with err.
func (n *lane[T]) refuse(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.refusal = err
	n.wake()
}

func (n *lane[T]) wake() {
	if n.room != nil {
		close(n.room)
		n.room = nil
	}
}
