package wal

import "context"

// Append commits items as one transaction, and returns its number once it is as safe as the mode
// promises. Calls that overlap share a write and a sync.
//
// Any error but [ErrFailed] means that the transaction is not in the log and took no number. It may be
// invalid (ndjson.ErrInvalid, writer.ErrInvalid), [ErrTooLarge], or refused by the check, whose error is
// returned as it is. ctx can withdraw it until a commit takes it; from then on Append waits for the outcome.
func (l *Log[T]) Append(ctx context.Context, items ...T) (int64, error) {
	t, err := l.enqueue(ctx, items, true)
	if err != nil {
		return 0, err
	}
	if t.leader {
		// The caller does the write, so a lone writer never changes goroutines. It leaves later batches to another.
		if l.commitNext() {
			go l.lead()
		}
	} else if cancelled := ctx.Done(); cancelled != nil {
		select {
		case <-t.done:
		case <-cancelled:
			if t.lane.withdraw(t.Pending) {
				return 0, ctx.Err()
			}
		}
	}
	number, err := t.Wait()
	if t.reports {
		l.gatherer.woke()
	}
	return number, err
}

// Submit is Append that returns once the transaction is queued, so that one goroutine can have many
// in a commit. They are committed in the order of the calls, and a refusal does not stop later ones.
// ctx bounds only the wait for room in the queue.
func (l *Log[T]) Submit(ctx context.Context, items ...T) (*Pending, error) {
	t, err := l.enqueue(ctx, items, false)
	if t.leader {
		go l.lead()
	}
	return t.Pending, err
}

// A Pending is the outcome of a Submit. It is safe for concurrent use, and may be dropped.
type Pending struct {
	done   chan struct{}
	number int64
	err    error
	// reports means that its caller tells the gatherer when it has woken.
	reports bool
}

// Done returns a channel that is closed once Wait would not wait.
func (p *Pending) Done() <-chan struct{} { return p.done }

// Wait returns what Append would have.
func (p *Pending) Wait() (int64, error) {
	<-p.done
	return p.number, p.err
}

// enqueue encodes items, outside any lock, and queues them.
func (l *Log[T]) enqueue(ctx context.Context, items []T, blocks bool) (ticket[T], error) {
	if err := ctx.Err(); err != nil {
		return ticket[T]{}, err
	}
	d := l.desks.Get().(*desk[T])
	d.items = append(d.items[:0], items...)
	if err := l.enc.prepare(&d.draft); err != nil {
		return ticket[T]{}, err // d may point to the caller's memory, so it is not used again
	}
	t, err := l.queue.push(ctx, d, blocks)
	if err == nil {
		l.desks.Put(d)
	}
	return t, err
}
