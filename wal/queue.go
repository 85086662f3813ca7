package wal

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// maxQueuedBytes is the size at which the queue is full, however few requests it has.
const maxQueuedBytes = 64 << 20

// A request is a transaction on its way to a commit.
type request[T any] struct {
	draft[T]
	result *Pending
	own    Pending // the result of an Append, which does not outlive the request
}

// A batch is the requests of one commit.
type batch[T any] struct {
	requests []*request[T]
	done     chan struct{} // one channel answers them all
}

// A queue holds the next batch, and elects the leader that commits it.
// While it has a request, it has a leader.
type queue[T any] struct {
	limit  int
	length atomic.Int32 // of next.requests, for looks without the lock

	mu      sync.Mutex
	next    batch[T]
	bytes   int
	spare   []*request[T]
	room    chan struct{} // closed when there may be room; nil if nobody waits
	led     bool
	idle    sync.Cond // led has become false
	failure error
	closed  error
}

func (q *queue[T]) init(limit int) { q.limit, q.idle.L = limit, &q.mu }

// push waits for room and adds r. It reports whether that has made the caller the leader.
func (q *queue[T]) push(ctx context.Context, r *request[T]) (leader bool, _ error) {
	for {
		q.mu.Lock()
		if err := q.refusal(); err != nil {
			q.mu.Unlock()
			return false, err
		}
		if len(q.next.requests) < q.limit && q.bytes < maxQueuedBytes {
			break
		}
		if q.room == nil {
			q.room = make(chan struct{})
		}
		room := q.room
		q.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	if q.next.done == nil {
		q.next.done = make(chan struct{})
	}
	r.result.done = q.next.done
	q.next.requests = append(q.next.requests, r)
	q.resized(q.bytes + r.size)
	leader, q.led = !q.led, true
	q.mu.Unlock()
	return leader, nil
}

func (q *queue[T]) resized(bytes int) {
	if q.length.Store(int32(len(q.next.requests))); bytes < q.bytes {
		q.wakeWaiting()
	}
	q.bytes = bytes
}

func (q *queue[T]) wakeWaiting() {
	if q.room != nil {
		close(q.room)
		q.room = nil
	}
}

// withdraw removes r, unless the leader has taken it.
func (q *queue[T]) withdraw(r *request[T]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.next.requests, r)
	if i >= 0 {
		q.next.requests = slices.Delete(q.next.requests, i, i+1)
		q.resized(q.bytes - r.size)
	}
	return i >= 0
}

// take gives the leader all requests, and the log's failure if there is one.
func (q *queue[T]) take() (batch[T], error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.next
	q.next, q.spare = batch[T]{requests: q.spare}, nil
	q.resized(0)
	return b, q.failure
}

// finish takes back the memory of a batch. It reports whether the caller must stay the leader.
func (q *queue[T]) finish(b batch[T]) bool {
	clear(b.requests)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.spare = b.requests[:0]
	if q.led = len(q.next.requests) > 0; !q.led {
		q.idle.Broadcast()
	}
	return q.led
}

// fail refuses requests from now on, and returns the first failure.
func (q *queue[T]) fail(err error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.failure = cmp.Or(q.failure, err)
	q.wakeWaiting()
	return q.failure
}

// close refuses requests with err from now on, and waits until those it has are committed.
func (q *queue[T]) close(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = err
	for q.wakeWaiting(); q.led; {
		q.idle.Wait()
	}
}

func (q *queue[T]) refusal() error {
	if q.failure != nil {
		return q.failure
	}
	return q.closed
}

// usable returns why the log takes no more calls, if so.
func (q *queue[T]) usable() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.refusal()
}

// failed returns the log's failure, if any.
func (q *queue[T]) failed() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.failure
}
