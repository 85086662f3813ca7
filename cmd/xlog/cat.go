package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/txn"
	"github.com/xlog/xlog/reader"
)

// rowsPerCheck is how many rows pass between looks at Ctrl-C and the progress bar.
const rowsPerCheck = 1024

type cat struct {
	format      formatFlag
	selection   selection
	read        readFlags
	recursive   bool
	skipCorrupt bool

	con      *console
	out      *output
	progress *progress
	row      format.XRow // the last one read
	done     int64       // bytes in the files before this one
	faults   int         // passed over by --skip-corrupt
}

func newCat(con *console) *cobra.Command {
	c := &cat{con: con}
	cmd := &cobra.Command{
		Use:   "cat FILE|DIR|- ...",
		Short: "Print the rows of journal files",
		Long: `Print the rows of snap, xlog, vylog, run and index files, as tt cat does.

Files are read in that order of types, then by directory and name. "-" is
standard input. At damage it stops with status 1, after printing what came
before. An xlog with no EOF marker or a torn tail is not damaged.

A TIME is Unix seconds, RFC 3339, or local time as "2026-01-31 10:00:00".`,
		Example: `  xlog cat 00000000000000000000.xlog
  xlog cat --format json --space 512 --from 100 --to 200 /var/lib/tarantool
  zcat old.xlog.gz | xlog cat --timestamp '2026-01-31 10:00:00' -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("name a file, a directory, or - for standard input")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	cmd.Flags().SortFlags = false
	c.format.register(cmd)
	c.selection.register(cmd)
	cmd.Flags().BoolVarP(&c.recursive, "recursive", "r", false, "descend into subdirectories")
	cmd.Flags().BoolVar(&c.skipCorrupt, "skip-corrupt", false, "go on past damage and report each loss; the exit status is still 1")
	c.read.register(cmd)
	return cmd
}

func (c *cat) run(ctx context.Context, args []string) error {
	c.selection.echo(c.con)
	inputs, err := findInputs(args, c.recursive)
	if err != nil {
		return err
	}
	c.out = newOutput(ctx, c.con.stdout, c.format.printer())
	if !isTerminal(c.con.stdout) { // there the rows are progress enough, and a bar would garble them
		c.progress = c.con.startProgress("cat", totalSize(inputs))
		defer c.progress.erase()
	}
	for _, in := range inputs {
		if len(inputs) > 1 {
			c.con.notef("reading %s", in.name())
		}
		if err := c.file(ctx, in); err != nil {
			if err = c.fault(err); err != nil {
				return err
			}
		}
		c.done += in.size
		c.progress.set(c.done)
	}
	if c.faults > 0 {
		return fmt.Errorf("the output is incomplete; places skipped: %d", c.faults)
	}
	return nil
}

// fault writes what came before err. It returns the error that ends the job, or reports err and lets the job go on.
func (c *cat) fault(err error) error {
	if err := c.out.flush(); err != nil {
		return err
	}
	if err = withLimitHint(err); !c.skipCorrupt {
		return err
	}
	c.faults++
	c.con.notef("%v", err)
	return nil
}

func (c *cat) file(ctx context.Context, in input) error {
	ctx, release := context.WithCancel(ctx)
	defer release()
	opts := append(c.read.options(), reader.WithAliasBodies(), reader.IgnoreMissingEOF())
	if c.skipCorrupt {
		opts = append(opts, reader.SkipCorruptTx())
	}
	r, err := c.con.open(ctx, in, c.out.flush, opts...)
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // it was only read
	for _, line := range r.Meta().Extra {
		c.con.notef("%s: unknown header line: %s: %s", in.name(), line.Key, line.Value)
	}

	c.out.startFile(r.Meta())
	err = c.rows(ctx, r, in.name())
	c.out.endFile()
	if flushErr := c.out.flush(); flushErr != nil {
		return flushErr
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := c.con.checkEnd(r, in.name()); err != nil {
		return &format.PosError{File: in.name(), Offset: r.Offset(), Last: c.row.Position(), Err: err}
	}
	return nil
}

// warn notes a transaction that lacks rows. Those that it has are intact, and are printed.
func (c *cat) warn(name string, incomplete error) {
	if c.out.flush() == nil {
		c.con.notef("%s: %v; Tarantool would refuse this log", name, incomplete)
	}
}

// errEnough says that the rest of a file holds none of the chosen rows.
var errEnough = errors.New("past the last chosen row")

// rows prints the chosen rows of r.
func (c *cat) rows(ctx context.Context, r *reader.Reader, name string) error {
	c.row = format.XRow{}
	reported := 0
	var open txn.Set[struct{}]
	for n := 1; c.out.err == nil; n++ {
		more := r.Scan()
		for losses := r.Losses(); reported < len(losses); reported++ {
			if err := c.fault(fmt.Errorf("%s: %v", name, losses[reported])); err != nil {
				return err
			}
		}
		if !more {
			if r.Err() == nil && len(open) > 0 {
				c.warn(name, open[0].Unfinished())
			}
			return r.Err()
		}
		c.row = r.Row()
		if err := open.Check(&c.row); err != nil {
			c.warn(name, err)
		}
		if c.selection.keeps(&c.row) {
			if err := c.out.print(&c.row); err != nil {
				if err = c.fault(r.RowError(c.row, err)); err != nil {
					return err
				}
			}
		} else if c.selection.endsAt(&c.row) {
			return errEnough
		}
		if n%rowsPerCheck == 0 {
			if err := ctx.Err(); err != nil {
				return err
			}
			c.progress.set(c.done + r.Offset())
		}
	}
	return c.out.err
}
