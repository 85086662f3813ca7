package main

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xlog/xlog/follow"
	"github.com/xlog/xlog/internal/chain"
)

// A tailStart is the flags that say where tail begins.
type tailStart struct {
	fromHead bool
	after    positionFlag
	cursor   string

	seeks bool // the start is after a row, so there is no position until that has been found
}

func (s *tailStart) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&s.fromHead, "from-head", false, "start at the oldest row")
	flags.Var(&s.after, "after", "start after this position")
	flags.StringVar(&s.cursor, "cursor", "", "keep the position in this `FILE`, and start from it if it exists")
}

func (s *tailStart) check() error {
	if s.fromHead && s.after.given() {
		return usagef("--from-head and --after are two starts; give one")
	}
	return nil
}

// option returns the start for a log that open follows.
func (s *tailStart) option(con *console, open func(...follow.Option) (*follow.Follower, error)) (follow.Option, error) {
	if s.cursor != "" {
		if saved, err := follow.LoadCursor(s.cursor); err == nil {
			s.noteOverride(con, saved)
			return follow.WithCursor(saved), nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	switch {
	case s.fromHead:
		return follow.WithFromHead(), nil
	case !s.after.given():
		return follow.WithFromNow(), nil
	case s.after.bare():
		end, err := open(follow.WithFromNow())
		if err != nil {
			return nil, err
		}
		if err := errors.Join(s.after.resolve("after", chain.ClockOf(end.Position())), end.Close()); err != nil {
			return nil, err
		}
	}
	// REPLICA:LSN is a place in the log. As a vclock it would ask for all the rows of other replicas.
	if !strings.Contains(s.after.text, "{") {
		for replica, lsn := range s.after.vclock {
			s.seeks = lsn > 0
			return follow.WithStartAfterLSN(replica, lsn), nil
		}
	}
	return follow.WithStartVClock(s.after.vclock), nil
}

// noteOverride says so if a saved cursor takes the place of a flag.
func (s *tailStart) noteOverride(con *console, saved follow.Cursor) {
	flag, from := "--after", "at the head, since it has no position yet"
	if s.fromHead {
		flag = "--from-head"
	} else if !s.after.given() {
		return
	}
	if position := saved.Position(); position != nil {
		from = "after " + position.String()
	}
	con.notef("%s exists, so %s is ignored: starting %s", s.cursor, flag, from)
}
