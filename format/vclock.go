package format

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// MaxReplicaID is the highest replica id. Id 0 counts an instance's local rows.
const MaxReplicaID = 31

// A Position names one row of a log.
type Position struct {
	ReplicaID uint32
	LSN       int64
}

// String returns the form REPLICA:LSN.
func (p Position) String() string { return fmt.Sprintf("%d:%d", p.ReplicaID, p.LSN) }

// A VClock maps each replica id to the last LSN seen from it. An absent id counts as 0.
type VClock map[uint32]int64

// Signature returns the sum of all components, that of id 0 included. Files are named by it.
func (v VClock) Signature() int64 {
	var sum int64
	for _, lsn := range v {
		sum += lsn
	}
	return sum
}

// Compare returns -1, 0 or 1 as v is behind, equal to or ahead of o in every component,
// that of id 0 included. If each is ahead of the other somewhere, it returns 0 and false.
func (v VClock) Compare(o VClock) (order int, ordered bool) {
	switch ahead, behind := v.exceeds(o), o.exceeds(v); {
	case ahead && behind:
		return 0, false
	case ahead:
		return 1, true
	case behind:
		return -1, true
	}
	return 0, true
}

func (v VClock) exceeds(o VClock) bool {
	for id, lsn := range v {
		if lsn > o[id] {
			return true
		}
	}
	return false
}

// Clone returns a copy of v, which is nil if v is.
func (v VClock) Clone() VClock { return maps.Clone(v) }

// String returns the form used in file headers, such as {0: 1, 1: 23}.
func (v VClock) String() string {
	pairs := make([]string, 0, len(v))
	for _, id := range slices.Sorted(maps.Keys(v)) {
		pairs = append(pairs, fmt.Sprintf("%d: %d", id, v[id]))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

// check refuses what Tarantool cannot hold in a vclock.
func (v VClock) check() error {
	var sum int64
	for id, lsn := range v {
		switch {
		case id > MaxReplicaID:
			return fmt.Errorf("replica id %d is above %d", id, MaxReplicaID)
		case lsn < 0:
			return fmt.Errorf("LSN %d is negative", lsn)
		case lsn > math.MaxInt64-sum:
			return errors.New("the sum of the LSNs does not fit in 63 bits")
		}
		sum += lsn
	}
	return nil
}

// ParseVClock reads the form that [VClock.String] gives. Like Tarantool it also
// takes extra blanks, ids in any order and a trailing comma.
func ParseVClock(s string) (VClock, error) {
	v, err := parseVClock(s)
	if err != nil {
		return nil, fmt.Errorf("bad vclock %.100q: %w", s, err)
	}
	return v, nil
}

func parseVClock(s string) (VClock, error) {
	s, opened := strings.CutPrefix(trimBlanks(s), "{")
	s, closed := strings.CutSuffix(s, "}")
	if !opened || !closed {
		return nil, errors.New("want a form such as {1: 20, 2: 7}")
	}
	v := VClock{}
	for trimBlanks(s) != "" {
		var pair string
		pair, s, _ = strings.Cut(s, ",")
		idText, lsnText, _ := strings.Cut(pair, ":")
		id, idErr := strconv.ParseUint(trimBlanks(idText), 10, 32)
		lsn, lsnErr := strconv.ParseUint(trimBlanks(lsnText), 10, 63)
		if idErr != nil || lsnErr != nil {
			return nil, fmt.Errorf("%.50q is not a pair ID: LSN", trimBlanks(pair))
		}
		if v[uint32(id)] != 0 {
			return nil, fmt.Errorf("replica id %d is given twice", id)
		}
		v[uint32(id)] = int64(lsn)
	}
	return v, v.check()
}

func trimBlanks(s string) string { return strings.Trim(s, " \t") }
