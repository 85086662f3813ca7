package update

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/xlog/xlog/internal/mp"
)

// Limits on what a short request can make this package do.
const (
	maxNils  = 1 << 24 // in one request, and the last field that they may lead up to
	maxDepth = 1000
)

var (
	errNoField     = errors.New("there is no such field")
	errTwice       = errors.New("an earlier operation changed the same field")
	errTangled     = fmt.Errorf("%w: its path overlaps an earlier one, and what Tarantool then does varies between releases", errors.ErrUnsupported)
	errAmbiguous   = fmt.Errorf("%w: the map has that key twice", errors.ErrUnsupported)
	errNotUnsigned = errors.New("both sides must be non-negative integers")
	errNotString   = errors.New("both sides must be strings")
)

// An editor applies operations to one tuple. One that fails leaves its value as it was.
type editor struct {
	Rules
	upsert bool
	root   node
	nils   int // how many were added
}

func (e *editor) apply(op *operation) error {
	if len(op.path) > maxDepth {
		return fmt.Errorf("%w: the path exceeds the limit of %d steps", errors.ErrUnsupported, maxDepth)
	}
	parent, place := &e.root, op.field
	if place < 0 {
		if place += parent.size; op.Op == '!' {
			place++
		}
	}
	if e.Sparse && len(op.path) == 0 && op.badPath == nil && place >= parent.size {
		if done, err := e.pastEnd(op, place); done {
			return err
		}
	}
	var step Step
	for i := range op.path {
		if step = op.path[i]; place < 0 || place >= parent.size {
			return errNoField
		}
		parent = parent.at(place)
		last := i == len(op.path)-1
		if !e.SoundPaths && misleads(parent, step, last) || e.tangles(parent, step, last) && e.upsert {
			return errTangled
		}
		if parent.written && !e.Repeat {
			return errTwice
		}
		switch parent.open() {
		case mp.Array:
			place = step.Number - 1
		case mp.Map:
			// Tarantool searches a map that it has taken apart in an order of its own.
			if place = parent.find(step, 0); place >= 0 && len(parent.steps) > 1 && parent.find(step, place+1) >= 0 {
				return errAmbiguous
			}
		default:
			return errNoField
		}
	}
	if op.badPath != nil {
		return op.badPath
	}
	if parent.kind == mp.Map {
		return e.inMap(op, parent, place, step)
	}
	return e.inArray(op, parent, place)
}

// misleads reports whether a step into n is one that Tarantool 2.6 takes wrongly without failing, so even in an UPDATE that
// was logged. That is where the only earlier step set, added or removed the value that this one goes on into, or was a map's integer key.
func misleads(n *node, step Step, last bool) bool {
	if len(n.steps) != 1 {
		return false
	}
	if n.steps[0] == step {
		return !last && n.ended
	}
	return n.kind == mp.Map && n.steps[0].Key == ""
}

// tangles notes a step into n, and reports whether it meets an earlier path in one of the ways where Tarantool skips
// the operation, applies it or crashes, depending on the release. An UPDATE that was logged was applied.
func (e *editor) tangles(n *node, step Step, last bool) bool {
	isMap := n.open() == mp.Map
	tangled := !e.Repeat && n.written
	for _, earlier := range n.steps {
		tangled = tangled || isMap && (step.Key == "" || earlier.Key == "") ||
			!e.Repeat && earlier == step && (last || n.head == nil)
	}
	if n.ended = n.ended || last; !slices.Contains(n.steps, step) {
		n.steps = append(n.steps, step)
	}
	return tangled
}

// pastEnd prepares for an operation beyond the tuple's last field, and reports whether it is over.
func (e *editor) pastEnd(op *operation, place int) (done bool, _ error) {
	gap := place - e.root.size
	if op.Op != '=' && op.Op != '!' || gap == 0 {
		return op.Op == '#', nil
	}
	if gap > maxNils-e.nils || place > maxNils {
		return true, fmt.Errorf("%w: padding with empty fields is limited to %d fields", errors.ErrUnsupported, maxNils)
	}
	e.nils += gap
	e.root.insert(e.root.size, &node{raw: bytes.Repeat(mp.AppendNil(nil), gap), run: gap})
	return false, nil
}

func (e *editor) inArray(op *operation, array *node, place int) error {
	switch {
	case place < 0 || place > array.size:
		return errNoField
	case op.Op == '!', op.Op == '=' && place == array.size:
		array.insert(place, &node{raw: op.Arg})
	case place == array.size:
		return errNoField
	case op.Op == '#':
		array.remove(place, int(min(op.count(), uint32(array.size-place))))
	default:
		return e.change(op, array.at(place))
	}
	return nil
}

func (e *editor) inMap(op *operation, m *node, place int, step Step) error {
	switch adds := op.Op == '!' || op.Op == '='; {
	case place < 0 && adds && step.Key != "":
		m.insert(0, &node{key: mp.AppendStr(nil, step.Key), raw: op.Arg})
	case place < 0 && op.Op == '#' && op.count() == 1 && (e.Sparse || len(m.steps) > 1):
		// Tarantool lets this pass in a map that it has taken apart for another operation.
	case place < 0:
		return errNoField
	case op.Op == '!':
		return errors.New("the map has that key already")
	case op.Op == '#' && op.count() != 1:
		return errors.New("only one key of a map can be deleted at a time")
	case op.Op == '#':
		m.at(place)
		m.remove(place, 1)
	default:
		return e.change(op, m.at(place))
	}
	return nil
}

// change replaces one value.
func (e *editor) change(op *operation, n *node) (err error) {
	value := op.Arg
	switch {
	case op.Op == '=':
	case n.written && !e.Repeat:
		err = errTwice
	case op.Op == '+' || op.Op == '-':
		value, err = e.arithmetic(n.raw, op.Arg, op.Op == '-')
	case op.Op == ':':
		value, err = e.splice(n.raw, op)
	default:
		value, err = bitwise(n.raw, op)
	}
	if err == nil {
		*n = node{key: n.key, rank: n.rank, raw: value, written: true, computed: op.Op == '+' || op.Op == '-'}
	}
	return err
}

// count returns how many fields to delete. Tarantool drops the high bits.
func (op *operation) count() uint32 { return uint32(unsigned(op.Arg)) }

func unsigned(value []byte) uint64 {
	s := mp.NewScanner(value)
	return s.Uint()
}

func bitwise(value []byte, op *operation) ([]byte, error) {
	if mp.KindOf(value[0]) != mp.Uint {
		return nil, errNotUnsigned
	}
	a, b := unsigned(value), unsigned(op.Arg)
	switch op.Op {
	case '&':
		return mp.AppendUint(nil, a&b), nil
	case '|':
		return mp.AppendUint(nil, a|b), nil
	}
	return mp.AppendUint(nil, a^b), nil
}

func (r Rules) spliceable(value []byte) ([]byte, bool) {
	switch s := mp.NewScanner(value); {
	case s.Kind() == mp.Str:
		return s.Str(), true
	case s.Kind() == mp.Bin && r.SpliceBinary:
		return s.Bin(), true
	}
	return nil, false
}

func (r Rules) splice(value []byte, op *operation) ([]byte, error) {
	text, ok := r.spliceable(value)
	if !ok {
		return nil, errNotString
	}
	size := int64(len(text))
	start := min(op.SplicePos, size)
	if start < 0 {
		if start += size + 1; start < 0 {
			return nil, errors.New("the position is before the start of the string")
		}
	}
	cut := min(op.SpliceLen, size-start)
	if cut < 0 {
		cut = max(0, size-start+cut)
	}
	paste, _ := r.spliceable(op.Arg)
	text = slices.Concat(text[:start], paste, text[start+cut:])
	if mp.KindOf(value[0]) == mp.Bin {
		return mp.AppendBin(nil, text), nil
	}
	return mp.AppendStr(nil, text), nil
}
