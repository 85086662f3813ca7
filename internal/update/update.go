// Package update evaluates the operations of UPDATE and UPSERT requests on MessagePack tuples.
package update

// A Format is what operations need to know of a space.
type Format struct {
	Numbers map[string]int // of named fields, from 0
	Types   []string       // by field number
}
