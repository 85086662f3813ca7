package wal

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// maxQueuedBytes is the size at which the queue is full, however few requests it has.
	maxQueuedBytes = 64 << 20
	maxSideLanes   = 8
)

// A queue holds the requests that wait for a commit, and elects the leader that commits them.
// While it has a request, it has a leader.
//
// Its first lane keeps the order of calls, and as a rule is the only one in use. But a crowd of
// writers would spend its time passing that lane's memory between cores. So then half of the limit
// goes to side lanes, one for each core, which take requests that no later call can depend on.
type queue[T any] struct {
	limit int
	lanes []lane[T]
	led   atomic.Bool // set only under a lane's lock, or under mu

	mu      sync.Mutex
	idle    sync.Cond // led has become false
	failure error
	closed  error
}

// A desk is where a caller prepares a request. It comes from a sync.Pool, so it tends to stay with one core.
type desk[T any] struct {
	draft[T]
	side int // the side lane to use
}

// A ticket is what a caller has for a request in the queue.
type ticket[T any] struct {
	*Pending
	lane   *lane[T]
	leader bool // the caller has been elected
}

func (q *queue[T]) init(limit int) {
	q.limit, q.idle.L = limit, &q.mu
	q.lanes = make([]lane[T], 1+min(runtime.GOMAXPROCS(0), maxSideLanes))
	q.lanes[0].limit = quota{limit, maxQueuedBytes}
}

// push waits for room and adds the draft on d. blocks says that the caller will wait for the outcome.
func (q *queue[T]) push(ctx context.Context, d *desk[T], blocks bool) (ticket[T], error) {
	if blocks {
		sides := q.lanes[1:]
		n := &sides[d.side]
		if !n.mu.TryLock() { // two cores have met, so one moves on
			d.side = (d.side + 1) % len(sides)
			n = &sides[d.side]
			n.mu.Lock()
		}
		if n.refusal == nil && n.hasRoom() && d.size <= n.limit.bytes-n.bytes {
			return q.addAndUnlock(n, d, blocks), nil
		}
		n.mu.Unlock()
	}
	for n := &q.lanes[0]; ; {
		n.mu.Lock()
		if err := n.refusal; err != nil {
			n.mu.Unlock()
			return ticket[T]{}, err
		}
		if n.hasRoom() {
			return q.addAndUnlock(n, d, blocks), nil
		}
		if n.room == nil {
			n.room = make(chan struct{})
		}
		room := n.room
		n.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
			return ticket[T]{}, ctx.Err()
		}
	}
}

func (q *queue[T]) addAndUnlock(n *lane[T], d *desk[T], blocks bool) ticket[T] {
	t := ticket[T]{Pending: n.add(&d.draft, blocks), lane: n}
	t.leader = !q.led.Load() && q.led.CompareAndSwap(false, true)
	n.mu.Unlock()
	return t
}

// length returns how many requests wait.
func (q *queue[T]) length() (n int) {
	for i := range q.lanes {
		n += int(q.lanes[i].length.Load())
	}
	return n
}

// take gives the leader all requests, to be committed lane by lane, and returns the log's failure if there is one.
func (q *queue[T]) take(crowded bool) error {
	sides := q.lanes[1:]
	var side quota
	if crowded {
		side = quota{q.limit / 2 / len(sides), maxQueuedBytes / 2 / len(sides)}
	}
	// The first lane goes last, so that no Append overtakes a Submit that came before it.
	for i := range sides {
		sides[i].take(side)
	}
	q.lanes[0].take(quota{q.limit - side.requests*len(sides), maxQueuedBytes - side.bytes*len(sides)})
	return q.failed()
}

// finish ends a commit. It reports whether the caller must stay the leader.
func (q *queue[T]) finish() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	// A request that is added meanwhile sees that there is no leader, or is seen here.
	q.led.Store(false)
	if q.length() > 0 && q.led.CompareAndSwap(false, true) {
		return true
	}
	q.idle.Broadcast()
	return false
}

// fail refuses requests from now on, and returns the first failure.
func (q *queue[T]) fail(err error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.failure = cmp.Or(q.failure, err)
	q.refuse()
	return q.failure
}

// close refuses requests with err from now on, and waits until those it has are committed.
func (q *queue[T]) close(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = err
	for q.refuse(); q.led.Load(); {
		q.idle.Wait()
	}
}

func (q *queue[T]) refuse() {
	for i := range q.lanes {
		q.lanes[i].refuse(cmp.Or(q.failure, q.closed))
	}
}

// usable returns why the log takes no more calls, if so.
func (q *queue[T]) usable() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return cmp.Or(q.failure, q.closed)
}

// failed returns the log's failure, if any.
func (q *queue[T]) failed() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.failure
}
