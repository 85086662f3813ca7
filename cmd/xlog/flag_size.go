package main

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// A sizeFlag is a positive number of bytes, such as 4096, 64M or 2GiB.
type sizeFlag int

var sizeUnits = []string{"", "KiB", "MiB", "GiB"}

func (f *sizeFlag) Type() string { return "SIZE" }

func (f *sizeFlag) String() string {
	n, unit := int(*f), 0
	for ; n != 0 && n%1024 == 0 && unit < len(sizeUnits)-1; unit++ {
		n /= 1024
	}
	return strconv.Itoa(n) + sizeUnits[unit]
}

func (f *sizeFlag) Set(s string) error {
	suffix := strings.TrimLeft(s, "0123456789")
	for i, unit := range sizeUnits {
		if !strings.EqualFold(suffix, unit) && !strings.EqualFold(suffix+"iB", unit) {
			continue
		}
		n, err := strconv.Atoi(strings.TrimSuffix(s, suffix))
		if err != nil || n == 0 || n > math.MaxInt>>(10*i) {
			break
		}
		*f = sizeFlag(n << (10 * i))
		return nil
	}
	return errors.New("a size is a positive number of bytes, KiB, MiB or GiB that fits in memory, such as 64MiB")
}
