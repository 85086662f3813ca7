package update

import (
	"cmp"
	"slices"

	"github.com/xlog/xlog/internal/mp"
)

// A node is a value, or a run of neighbours in an array or map that no operation has reached.
// Containers are taken apart only as far as paths lead into them.
type node struct {
	raw  []byte // unless it is open; in a map, with the keys if it is a run
	run  int    // how many values or pairs, or 0 for a single value
	key  []byte // of a single value in a map
	rank int    // in a map; see reorder

	kind  mp.Kind // Array or Map once it is open
	head  []byte  // the stored length, while that is right
	size  int
	items []*node
	ranks int // the highest so far

	steps []Step // by which operations came through it
	ended bool   // one of them was the last of its path

	written  bool // an operation set or computed it
	computed bool // it is the result of arithmetic
}

// open takes n apart if it is an array or a map, and returns its kind.
func (n *node) open() mp.Kind {
	if n.kind != mp.Invalid {
		return n.kind
	}
	s := mp.NewScanner(n.raw)
	switch kind := s.Kind(); kind {
	case mp.Array:
		n.kind, n.size = kind, s.Array()
	case mp.Map:
		n.kind, n.size = kind, s.Map()
	default:
		return kind
	}
	if n.head = n.raw[:s.Pos()]; n.size > 0 {
		n.items = append(make([]*node, 0, 4), &node{raw: n.raw[s.Pos():], run: n.size})
	}
	return n.kind
}

func (n *node) count() int { return max(n.run, 1) }

// cut returns where in n.items the value or pair at a place begins, splitting a run if need be.
func (n *node) cut(place int) int {
	for i, item := range n.items {
		if place == 0 {
			return i
		}
		if place >= item.count() {
			place -= item.count()
			continue
		}
		end := n.span(item, place)
		n.items = slices.Insert(n.items, i+1, &node{raw: item.raw[end:], run: item.run - place, rank: item.rank})
		item.raw, item.run = item.raw[:end], place
		return i + 1
	}
	return len(n.items)
}

// span returns how many bytes the first count values or pairs take in one of n's runs.
func (n *node) span(item *node, count int) int {
	if len(item.raw) == item.run {
		return count // a byte each, like the nils in a gap, of which a short request can make millions
	}
	s := mp.NewScanner(item.raw)
	for range count {
		if s.Raw(); n.kind == mp.Map {
			s.Raw()
		}
	}
	return s.Pos()
}

// at returns the value at a place, which must exist.
func (n *node) at(place int) *node {
	i := n.cut(place)
	item := n.items[i]
	if item.run > 0 && n.kind == mp.Map && slices.ContainsFunc(n.items[:i], func(o *node) bool { return o.rank == item.rank }) {
		n.ranks++
		item.rank = n.ranks
	}
	if n.cut(place + 1); item.run > 0 && n.kind == mp.Map {
		s := mp.NewScanner(item.raw)
		item.key, item.raw = s.Raw(), s.Raw()
	}
	item.run = 0
	return item
}

// find returns the place of the first pair of a map that has step's key and is not before from, or -1.
func (n *node) find(step Step, from int) int {
	place := 0
	for _, item := range n.items {
		if item.run == 0 && place >= from && step.matches(item.key) {
			return place
		}
		s := mp.NewScanner(item.raw)
		for i := range item.run {
			if step.matches(s.Raw()) && place+i >= from {
				return place + i
			}
			s.Raw()
		}
		place += item.count()
	}
	return -1
}

func (n *node) insert(place int, item *node) {
	n.ranks++
	item.rank = n.ranks
	i := n.cut(place)
	n.items, n.size, n.head = slices.Insert(n.items, i, item), n.size+item.count(), nil
}

func (n *node) remove(place, count int) {
	from, to := n.cut(place), n.cut(place+count)
	n.items, n.size, n.head = slices.Delete(n.items, from, to), n.size-count, nil
}

// fixWidth gives the computed floats on a path their declared width.
func (n *node) fixWidth(path []Step, bits int) {
	if len(path) == 0 {
		if x, _ := readNumber(n.raw); n.computed && x.kind == floating {
			n.raw = appendFloat(nil, x.float, bits)
		}
		return
	}
	place := 0
	for _, item := range n.items {
		inArray := n.kind == mp.Array && (path[0] == Every || path[0].Number == place+1)
		if place += item.count(); item.run == 0 && (inArray || path[0].matches(item.key)) {
			item.fixWidth(path[1:], bits)
		}
	}
}

// reorder does what Tarantool does to a map that operations reach by several keys. It keeps a list of those
// keys, newest first, each with the untouched pairs that followed it, and writes all the keys before all the rest.
func (n *node) reorder() {
	slices.SortStableFunc(n.items, func(a, b *node) int { return cmp.Or(min(a.run, 1)-min(b.run, 1), b.rank-a.rank) })
}

func (n *node) append(dst []byte) []byte {
	if n.kind == mp.Map && len(n.steps) > 1 {
		n.reorder()
	}
	switch dst = append(dst, n.key...); {
	case n.kind == mp.Invalid:
		return append(dst, n.raw...)
	case n.head != nil:
		dst = append(dst, n.head...)
	case n.kind == mp.Array:
		dst = mp.AppendArray(dst, n.size)
	default:
		dst = mp.AppendMap(dst, n.size)
	}
	for _, item := range n.items {
		dst = item.append(dst)
	}
	return dst
}
