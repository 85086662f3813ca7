// Package release reads the version of Tarantool from a file's header.
package release

import (
	"regexp"
	"strconv"
)

// A Number is a version as major×1,000,000 + minor×1,000 + patch, so 2.7.1 is 2_007_001.
type Number int

// Unknown stands for a writer that is not Tarantool, or did not say.
const Unknown Number = 0

var pattern = regexp.MustCompile(`^([1-9]\d{0,2})\.(\d{1,3})\.(\d{1,3})(?:$|[-.+~ ])`)

// Parse reads a Version line such as 2.11.9-0-g54aebb0960.
func Parse(version string) Number {
	match := pattern.FindStringSubmatch(version)
	if match == nil {
		return Unknown
	}
	n := 0
	for _, digits := range match[1:] {
		part, _ := strconv.Atoi(digits)
		n = n*1000 + part
	}
	return Number(n)
}

// Before reports whether n is known, and older than o.
func (n Number) Before(o Number) bool { return n != Unknown && n < o }
