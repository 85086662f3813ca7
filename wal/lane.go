package wal

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A request is a transaction on its way to a commit.
type request[T any] struct {
	draft[T]
	result *Pending
}

// A quota is a number of requests and their size.
type quota struct{ requests, bytes int }

// A lane is a part of the queue with a lock of its own.
type lane[T any] struct {
	length atomic.Int32 // of waiting, for looks without the lock

	mu      sync.Mutex
	waiting []request[T]
	bytes   int
	limit   quota
	done    chan struct{} // one channel answers all that wait
	results []Pending     // not yet given out
	refusal error
	room    chan struct{} // closed when there may be room; nil if nobody waits

	// These are the leader's.
	taken     []request[T]
	takenDone chan struct{}

	_ [128]byte // the next lane is another core's
}

func (n *lane[T]) hasRoom() bool { return len(n.waiting) < n.limit.requests && n.bytes < n.limit.bytes }

// add queues d, and leaves in its place the memory of a request that has been answered.
func (n *lane[T]) add(d *draft[T], blocks bool) *Pending {
	const resultsAtOnce = 32
	i := len(n.waiting)
	if n.done == nil {
		n.done = make(chan struct{})
	}
	if len(n.results) == 0 {
		n.results = make([]Pending, resultsAtOnce)
	}
	p := &n.results[0]
	p.done, p.reports, n.results = n.done, blocks && i%reportEvery == reportEvery-1, n.results[1:]
	n.waiting, n.bytes = slices.Grow(n.waiting, 1)[:i+1], n.bytes+d.size
	r := &n.waiting[i]
	r.draft, r.result, *d = *d, p, r.draft
	n.length.Store(int32(i + 1))
	return p
}

// withdraw removes the request for p, unless the leader has taken it.
func (n *lane[T]) withdraw(p *Pending) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i := range n.waiting {
		if n.waiting[i].result == p {
			n.bytes -= n.waiting[i].size
			n.waiting = slices.Delete(n.waiting, i, i+1)
			n.shrunk()
			return true
		}
	}
	return false
}

// take moves the waiting requests to taken, and sets the limit for the next ones.
func (n *lane[T]) take(limit quota) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.taken, n.takenDone, n.waiting, n.done = n.waiting, n.done, n.taken[:0], nil
	n.bytes, n.limit = 0, limit
	n.shrunk()
}

func (n *lane[T]) shrunk() {
	n.length.Store(int32(len(n.waiting)))
	if n.room != nil {
		close(n.room)
		n.room = nil
	}
}

// refuse fails later requests, and those that wait for room, with err.
func (n *lane[T]) refuse(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.refusal = err
	n.shrunk()
}
