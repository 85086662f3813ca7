package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/xlog/xlog/backup"
	"github.com/xlog/xlog/reader"
)

// outputHelp is for the help of each verb that makes a data directory.
const outputHelp = `SRC is never changed. DST must be absent or empty, and appears whole or not at
all, with snapshots, xlogs and vinyl files together.`

// A backupJob is what the verbs of package backup share.
type backupJob struct {
	xlogDir, snapDir, vinylDir string
	json                       jsonFlag
	read                       readFlags

	con *console
}

// register adds the shared flags, and wants one argument for each of the names.
func (j *backupJob) register(cmd *cobra.Command, names ...string) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&j.xlogDir, "xlog-dir", "", "read the xlogs from this `DIR` instead (wal_dir)")
	flags.StringVar(&j.snapDir, "snap-dir", "", "read the snapshots from this `DIR` instead (memtx_dir)")
	flags.StringVar(&j.vinylDir, "vinyl-dir", "", "read vinyl's files from this `DIR` instead (vinyl_dir)")
	j.json.register(cmd)
	j.read.register(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return usagef("name %s", strings.Join(names, " and "))
		}
		for i, arg := range args {
			if arg == "" || arg == stdinArg {
				return usagef("%s must be a path, not %q", names[i], arg)
			}
		}
		return nil
	}
}

// options returns what the shared flags ask for, and shows the job's progress under label.
func (j *backupJob) options(label string) []backup.Option {
	opts := []backup.Option{backup.WithMaxTxSize(int(j.read.maxTxSize))}
	if j.xlogDir != "" {
		opts = append(opts, backup.WithXlogDir(j.xlogDir))
	}
	if j.snapDir != "" {
		opts = append(opts, backup.WithSnapshotDir(j.snapDir))
	}
	if j.vinylDir != "" {
		opts = append(opts, backup.WithVinylDir(j.vinylDir))
	}
	if p := j.con.startProgress(label, 1); p != nil {
		opts = append(opts, backup.WithProgress(p.setOf))
	}
	return opts
}

// setOf is set for a job whose total grows as it learns more.
func (p *progress) setOf(done, total int64) {
	if total != p.total && total > 0 && !time.Now().Before(p.due) {
		p.total = total
		p.bar.ChangeMax64(total)
	}
	p.set(done)
}

// A jobError is embedded in a JSON report, beside the library's, to say why the job failed.
type jobError struct {
	Error userText `json:"error,omitempty"`
}

func jobErrorOf(err error) jobError {
	if err == nil {
		return jobError{}
	}
	return jobError{userText(err.Error())}
}

// finishJob prints the outcome of a job, failed or not: report with --json, and else text. It returns the job's error.
func finishJob[Report any](j *backupJob, report Report, text *reportText, jobErr error) (err error) {
	j.con.progress.erase()
	switch {
	case errors.Is(jobErr, context.Canceled):
	case bool(j.json):
		err = printJSON(j.con, report)
	default:
		_, err = io.WriteString(j.con.stdout, text.String())
	}
	if jobErr != nil {
		return withLimitHint(jobErr)
	}
	return err
}

// A reportText is a report for people.
type reportText struct{ strings.Builder }

// linef adds one line. Whatever in it would act on a terminal is escaped.
func (t *reportText) linef(format string, args ...any) {
	t.WriteString(printable(fmt.Sprintf(format, args...)) + "\n")
}

// fieldf adds a line that has a label.
func (t *reportText) fieldf(label, format string, args ...any) {
	t.linef("%-10s %s", label+":", fmt.Sprintf(format, args...))
}

// findings adds each finding with its place and what to do next.
func (t *reportText) findings(found []backup.Finding) {
	for _, f := range found {
		if t.Len() > 0 {
			t.linef("")
		}
		t.linef("%s: %v", f.Severity, f)
		t.linef("  what to do: %s", f.Advice)
		if errors.Is(f.Err, reader.ErrTxTooLarge) {
			t.linef("  or raise --max-tx-size, if the file is sound and only large")
		}
	}
}

// pending adds each synchronous transaction, with what fate says of it.
func (t *reportText) pending(txs []backup.Transaction, fate func(backup.Fate) string) {
	for _, tx := range txs {
		rows := fmt.Sprintf("%d:%d", tx.ReplicaID, tx.FirstLSN)
		if tx.LastLSN != tx.FirstLSN {
			rows += fmt.Sprintf(" to %d:%d", tx.ReplicaID, tx.LastLSN)
		}
		t.fieldf("pending", "%s%s, %s", rows, timeText(tx.Time), fate(tx.Fate))
	}
}

func pointText(p backup.Point) string { return p.VClock.String() + timeText(p.Time) }

// timeText returns a suffix with t in the local zone, as the flags take it, or nothing if t is zero.
func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return " at " + t.Local().Round(time.Microsecond).Format("2006-01-02T15:04:05.000000Z07:00")
}
