package wal

// A batch is the requests that one lane gives to one commit.
type batch[T any] struct {
	drafts    []draft[T] // one that was withdrawn has no items
	live      int        // how many were not
	bytes     int        // of those
	reporting int        // how many of the callers will tell the gatherer that they have woken
	outcome   *outcome

	// Small drafts lie here back to back, which the leader reads far faster from another core's cache.
	items []T
	data  []byte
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

// reset empties a batch that nobody waits on, and keeps its memory unless that has served a huge one.
func (b *batch[T]) reset() {
	clear(b.drafts)
	clear(b.items)
	*b = batch[T]{drafts: b.drafts[:0], items: b.items[:0], data: emptied(b.data)}
	if cap(b.items) > 16<<10 {
		b.items = nil
	}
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
