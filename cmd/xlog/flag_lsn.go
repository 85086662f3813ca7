package main

import (
	"errors"
	"strconv"
)

// An lsnFlag is a decimal LSN. Leading zeros, as in a file's name, do not make it octal.
type lsnFlag struct {
	lsn   uint64
	given bool
}

func (f *lsnFlag) Type() string { return "LSN" }

func (f *lsnFlag) String() string { return strconv.FormatUint(f.lsn, 10) }

func (f *lsnFlag) Set(s string) error {
	lsn, err := strconv.ParseUint(s, 10, 64)
	if err != nil {
		return errors.New("an LSN is a number from 0 up")
	}
	*f = lsnFlag{lsn, true}
	return nil
}
