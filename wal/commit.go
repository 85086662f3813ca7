package wal

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// A committer is what the leader works with. Apart from check, only the leader touches it.
type committer[T any] struct {
	out   appender[T]
	check atomic.Pointer[func(Tx[T]) error]
}

// SetCheck has check called for each transaction, one at a time and in commit order, with the number
// and time that it is about to get. An error or a panic refuses that transaction alone. One that is
// accepted is written unless the log fails, so check may update what it checks against. Nil removes it.
//
// The items are lent for the call, and must not be changed. Every commit waits
// for check, which must not call the log's methods other than Last and Synced.
func (l *Log[T]) SetCheck(check func(Tx[T]) error) {
	if check == nil {
		l.committer.check.Store(nil)
	} else {
		l.committer.check.Store(&check)
	}
}

func (l *Log[T]) lead() {
	for more := true; more; {
		more = l.commitNext()
	}
}

var errAbandoned = errors.New("a goroutine ended in the middle of a commit")

// commitNext commits one batch. It reports whether the caller is still the leader.
func (l *Log[T]) commitNext() (more bool) {
	l.gatherer.gather(&l.queue.length)
	b, err := l.queue.take()
	returned := false
	defer func() {
		// Even if the check calls runtime.Goexit, as a failing test does, nobody is left waiting.
		if !returned && l.answer(b, l.fail(errAbandoned)) {
			go l.lead()
		}
	}()
	if err == nil {
		if err = l.commit(b.requests); err != nil {
			err = l.fail(err)
		}
	}
	returned = true
	return l.answer(b, err)
}

// commit numbers, checks and writes requests. Its error is the disk's.
func (l *Log[T]) commit(requests []*request[T]) error {
	c, start := &l.committer, time.Now()
	check, now := c.check.Load(), start.Truncate(time.Microsecond).UTC()
	last := l.Last()
	for _, r := range requests {
		number := last + l.enc.width(len(r.items))
		l.enc.stamp(&r.draft, number, now)
		if check != nil {
			if r.result.err = runCheck(*check, Tx[T]{Number: number, Time: now, Items: r.items}); r.result.err != nil {
				continue
			}
		}
		if !c.out.fits(&r.draft, number, now) {
			if err := l.endFile(); err != nil {
				return err
			}
		}
		if err := c.out.add(&r.draft, number, now); err != nil {
			return err
		}
		r.result.number, last = number, number
	}
	switch {
	case last == l.Last():
		return nil
	case l.cfg.durability == Relaxed:
		return l.writeRelaxed(last)
	}
	if err := c.out.sync(); err != nil {
		return err
	}
	l.gatherer.patience = time.Since(start)
	l.last.Store(last)
	l.publish(last)
	return nil
}

func runCheck[T any](check func(Tx[T]) error, tx Tx[T]) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the check panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	return check(tx)
}

// answer wakes the callers of a batch, failing them all if failure is set. It reports whether the caller is still the leader.
func (l *Log[T]) answer(b batch[T], failure error) (more bool) {
	waiting := 0
	for _, r := range b.requests {
		if failure != nil {
			r.result.number, r.result.err = 0, failure
		}
		if r.result == &r.own {
			waiting++
		} else {
			l.recycle(r)
		}
	}
	l.gatherer.waking.Add(int32(waiting))
	l.gatherer.expected = min(len(b.requests)+int(l.queue.length.Load()), l.queue.limit)
	more = l.queue.finish(b)
	if b.done != nil {
		close(b.done)
	}
	return more
}
