package direct

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// listings holds the directories that have been listed for one purpose.
type listings map[string][]sighting

func (d *Follower) beside(f *plainFile, dirs listings) (_ []sighting, err error) {
	dir := filepath.Dir(f.path)
	if _, listed := dirs[dir]; !listed {
		dirs[dir], err = d.neighbours(dir)
	}
	return dirs[dir], err
}

// track finds the known files under their present names, and adds the new ones. It returns errStale to be called again.
func (d *Follower) track() error {
	matches, err := d.matches()
	if err != nil {
		return err
	}
	names := make(map[fileID][]sighting, len(matches))
	for _, s := range matches {
		names[s.id] = append(names[s.id], s)
	}
	dirs, taken := listings{}, map[fileID]bool{}
	var lost []*plainFile
	for _, f := range d.files {
		if found, err := d.relocate(f, names[f.id], dirs); err != nil {
			return err
		} else if found {
			taken[f.id], f.missed = true, false
		} else {
			lost = append(lost, f)
		}
	}
	// A listing can miss a file that is being renamed.
	if slices.ContainsFunc(lost, func(f *plainFile) bool { return !f.missed }) {
		for _, f := range lost {
			f.missed = true
		}
		return errStale
	}
	for _, f := range lost {
		if err := d.replaceLost(f, dirs, taken); err != nil {
			return err
		}
		f.matched = len(names[f.id]) > 0
	}

	matches = slices.DeleteFunc(matches, func(s sighting) bool { return taken[s.id] })
	slices.SortFunc(matches, olderFirst)
	for _, s := range matches {
		if taken[s.id] { // it has two names
			continue
		}
		f := &plainFile{filePlace: filePlace{home: s.path}, matched: true}
		d.observe(f, s)
		if d.files, taken[s.id] = append(d.files, f), true; len(d.files) <= maxHeld {
			if err := d.hold(f); err != nil {
				return err
			}
		}
	}
	return nil
}

// relocate looks for f among names, which are the matches with its id, and then in its directory.
func (d *Follower) relocate(f *plainFile, names []sighting, dirs listings) (found bool, err error) {
	matched := len(names) > 0
	if !d.chooses(f.home) { // the cursor was saved with another pattern
		if !matched {
			return false, nil
		}
		f.home = names[0].path
	}
	if !matched {
		if names, err = d.namesBeside(f, dirs); err != nil {
			return false, err
		}
	}
	if len(names) == 0 {
		if f.handle == nil {
			return false, nil
		}
		if err := d.measure(f); err != nil {
			return false, err
		}
		if copied, err := d.isCopiedOver(f); err != nil {
			return false, err
		} else if copied {
			f.release() // so that it is lost, and replaceLost goes on in the copy
			return false, nil
		}
		if !f.nameless && f.path == f.home {
			err = d.noticeUnseen(f, f.modified, dirs)
		}
		f.matched, f.nameless = false, true
		return true, err
	}
	s := names[max(0, slices.IndexFunc(names, func(s sighting) bool { return s.path == f.path }))]
	if s.path != f.path && f.handle == nil { // the id may be a deleted file's
		if f.offset == 0 && !matched && !looksRotated(f.home, s.path) && !strings.HasPrefix(s.path, f.home) {
			return false, nil
		}
		if same, err := f.isHeldBy(s); !same {
			return false, err
		}
	}
	if s.path != f.path && !matched && f.path == f.home {
		err = d.noticeUnseen(f, s.modified, dirs)
	}
	f.matched, f.nameless = matched, false
	d.observe(f, s)
	return true, err
}

// isCopiedOver reports whether the name of f, which is open, has gone to a new file with all its bytes, as rsync leaves it.
func (d *Follower) isCopiedOver(f *plainFile) (bool, error) {
	found, err := d.sightAll([]string{f.path})
	if err != nil || len(found) == 0 || f.offset == 0 || f.size < f.offset || d.knows(found[0].id) {
		return false, err
	}
	whole := *f
	if err := whole.jump(f.size, 0); err != nil {
		return false, err
	}
	return whole.isHeldBy(found[0])
}

func (d *Follower) knows(id fileID) bool {
	return slices.ContainsFunc(d.files, func(f *plainFile) bool { return f.id == id })
}

func (d *Follower) chooses(path string) bool {
	ok, _ := filepath.Match(d.pattern, path) // the pattern has been checked
	return ok && !isCompressed(path)
}

// namesBeside returns the names that the id of f has in its directory.
func (d *Follower) namesBeside(f *plainFile, dirs listings) ([]sighting, error) {
	isOther := func(s sighting) bool { return s.id != f.id || f.handle == nil && isCompressed(s.path) }
	if same, _ := d.sightAll([]string{f.path}); len(same) > 0 && !isOther(same[0]) {
		return same, nil
	}
	all, err := d.beside(f, dirs)
	return slices.DeleteFunc(slices.Clone(all), isOther), err
}

// noticeUnseen tells of files that came and were rotated away, out of the pattern's reach, since the last write to f.
func (d *Follower) noticeUnseen(f *plainFile, lastWrite time.Time, dirs listings) error {
	all, err := d.beside(f, dirs)
	for _, other := range all {
		if other.size > 0 && other.modified.After(lastWrite) && looksRotated(f.home, other.path) && !d.chooses(other.path) && !d.knows(other.id) {
			d.noticef("%s looks like a later rotation of %s, and is not read: it is compressed, or the pattern does not match it", other.path, f.home)
		}
	}
	return err
}

// findCopy returns a file that has what was consumed of f, under its name or one that rotation would give it.
func (d *Follower) findCopy(f *plainFile, dirs listings, taken map[fileID]bool) (sighting, bool, error) {
	if f.offset == 0 {
		return sighting{}, false, nil
	}
	all, err := d.beside(f, dirs)
	for _, s := range all {
		if taken[s.id] || s.size < f.offset || s.path != f.path && !looksRotated(f.home, s.path) {
			continue
		}
		if same, err := f.isHeldBy(s); same || err != nil && !errors.Is(err, fs.ErrPermission) {
			return s, same, err
		}
	}
	return sighting{}, false, err
}

// replaceLost goes on in a copy of f, as after a restore from a backup, or else forgets f.
func (d *Follower) replaceLost(f *plainFile, dirs listings, taken map[fileID]bool) error {
	if !d.chooses(f.home) {
		d.noticef("%s does not match the pattern, so its place is forgotten", f.home)
		d.forget(func(other *plainFile) bool { return other == f })
		return nil
	}
	copied, found, err := d.findCopy(f, dirs, taken)
	switch {
	case err != nil:
		return err
	case found:
		d.noticef("%s is gone, but the file now at %s has the same bytes: going on there after line %d", f.path, copied.path, f.lines)
		d.observe(f, copied)
		taken[f.id], f.missed = true, false
		return nil
	case f.size > f.offset:
		if err := d.fault(f.errorHere(fmt.Errorf("%w: it is gone, with %d bytes that had not been read", ErrFileTruncated, f.size-f.offset))); err != nil {
			return err
		}
	default:
		d.noticef("%s is gone; if it had more than %d lines, the rest were not read", f.path, f.lines)
	}
	d.forget(func(other *plainFile) bool { return other == f })
	return nil
}
