package follow

import (
	"io/fs"
	"os"
	"time"
)

// longestTrust is how long a file or directory that seems unchanged can go unread.
const longestTrust = 30 * time.Second

// A freshness says when a file or directory is worth reading again. Modification times are coarse,
// so one that seems unchanged is read again all the same, at intervals that double.
type freshness struct {
	info          fs.FileInfo
	changed, read time.Time
}

// due takes the result of a stat, and reports whether to read now.
func (f *freshness) due(info fs.FileInfo) bool {
	now := time.Now()
	if f.info == nil || !os.SameFile(f.info, info) || f.info.Size() != info.Size() || !f.info.ModTime().Equal(info.ModTime()) {
		f.info, f.changed = info, now
	} else if now.Sub(f.read) < min(f.read.Sub(f.changed), longestTrust) {
		return false
	}
	f.read = now
	return true
}

// A doubt is something that looks wrong, and may only be a writer caught in the act. The zero value is none.
type doubt struct{ since time.Time }

func (d *doubt) pending() bool { return !d.since.IsZero() }

// outlasts notes that it has been seen again, and reports whether it was first seen that long ago.
func (d *doubt) outlasts(patience time.Duration) bool {
	if !d.pending() {
		d.since = time.Now()
	}
	return time.Since(d.since) >= patience
}
