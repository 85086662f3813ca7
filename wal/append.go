package wal

import "context"

// Append commits items as one transaction, and returns its number once it is as safe as the mode
// promises. Calls that overlap share a write and a sync.
//
// Any error but [ErrFailed] means that the transaction is not in the log and took no number. It may be
// invalid (ndjson.ErrInvalid, writer.ErrInvalid), [ErrTooLarge], or refused by the check, whose error is
// returned as it is. ctx can withdraw it until a commit takes it; from then on Append waits for the outcome.
func (l *Log[T]) Append(ctx context.Context, items ...T) (int64, error) {
	r, leader, err := l.enqueue(ctx, items, nil)
	if err != nil {
		return 0, err
	}
	defer l.recycle(r)
	if leader {
		// The caller does the write, so a lone writer never changes goroutines. It leaves later batches to another.
		if l.commitNext() {
			go l.lead()
		}
	} else if cancelled := ctx.Done(); cancelled != nil {
		select {
		case <-r.own.done:
		case <-cancelled:
			if l.queue.withdraw(r) {
				return 0, ctx.Err()
			}
		}
	}
	number, err := r.own.Wait()
	l.gatherer.woke()
	return number, err
}

// Submit is Append that returns once the transaction is queued, so that one goroutine can have many
// in a commit. They are committed in the order of the calls, and a refusal does not stop later ones.
// ctx bounds only the wait for room in the queue.
func (l *Log[T]) Submit(ctx context.Context, items ...T) (*Pending, error) {
	p := new(Pending)
	_, leader, err := l.enqueue(ctx, items, p)
	if err != nil {
		return nil, err
	}
	if leader {
		go l.lead()
	}
	return p, nil
}

// A Pending is the outcome of a Submit. It is safe for concurrent use, and may be dropped.
type Pending struct {
	done   chan struct{}
	number int64
	err    error
}

// Done returns a channel that is closed once Wait would not wait.
func (p *Pending) Done() <-chan struct{} { return p.done }

// Wait returns what Append would have.
func (p *Pending) Wait() (int64, error) {
	<-p.done
	return p.number, p.err
}

// enqueue encodes items, outside any lock, and queues them. The outcome goes to result, or if that is nil to r.own.
func (l *Log[T]) enqueue(ctx context.Context, items []T, result *Pending) (r *request[T], leader bool, err error) {
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	r = l.requests.Get().(*request[T])
	if r.result = result; result == nil {
		r.result = &r.own
	}
	r.items = append(r.items[:0], items...)
	if err = l.enc.prepare(&r.draft); err != nil {
		return nil, false, err // r may point to the caller's memory, so it is not used again
	}
	if leader, err = l.queue.push(ctx, r); err != nil {
		l.recycle(r)
		return nil, false, err
	}
	return r, leader, nil
}

func (l *Log[T]) recycle(r *request[T]) {
	const maxKept = 64 << 10
	if r.result, r.own = nil, (Pending{}); r.size <= maxKept {
		l.requests.Put(r)
	}
}
