package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/xlog/xlog/dir"
	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/reader"
)

// filetypes lists the types of file in the order of journalExts.
var filetypes = []format.Filetype{format.FiletypeSNAP, format.FiletypeXLOG, format.FiletypeVYLOG, format.FiletypeRUN, format.FiletypeINDEX}

// A depth says how much of a file was read, and so how its end and its seal are known.
type depth string

const (
	readNone    depth = "none"    // it has a bad name or header
	readEnds    depth = "ends"    // the header and the last bytes
	readDamaged depth = "partial" // up to damage
	readAll     depth = "all"
)

// A listed is one file of a listing. What is not known, or does not apply, is nil.
type listed struct {
	Name     userText        `json:"name"` // below the directory
	Type     format.Filetype `json:"type"`
	Size     int64           `json:"size"`
	Start    format.VClock   `json:"start"`
	End      format.VClock   `json:"end"`
	Sealed   *bool           `json:"sealed"`
	Read     depth           `json:"read"`
	Problems []problem       `json:"problems"`

	path       string
	entry      *dir.FileEntry // nil unless it is in the index
	prev, next *listed        // the indexed files of its type and directory on either side
	fault      error          // why it is not in the index, or does not follow prev
	damage     error
	torn       int64
}

// A survey gathers what ls shows.
type survey struct {
	readAll bool
	read    readFlags
	con     *console
}

// list returns the files at and below root, by type and name, with their problems.
func (s *survey) list(ctx context.Context, root string) ([]*listed, error) {
	dirs, err := vinylDirs(root)
	if err != nil {
		return nil, err
	}
	files := []*listed{}
	for i, typ := range filetypes {
		places := []string{"."}
		if typ == format.FiletypeRUN || typ == format.FiletypeINDEX {
			places = append(places, dirs...)
		}
		for _, place := range places {
			found, err := listType(root, place, typ)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			// A name such as 1.snap.xlog turns up under both types.
			files = append(files, slices.DeleteFunc(found, func(f *listed) bool { return rankInName(f.path) != i })...)
		}
	}
	if err := s.readFiles(ctx, files); err != nil {
		return nil, err
	}
	judge(files)
	return files, nil
}

// rankInName returns the index in journalExts of the last extension that the file's name holds.
func rankInName(path string) int {
	rank, last := -1, -1
	for i, ext := range journalExts {
		if at := strings.LastIndex(filepath.Base(path), ext); at > last {
			rank, last = i, at
		}
	}
	return rank
}

// vinylDirs returns the SPACE/INDEX directories below root.
func vinylDirs(root string) ([]string, error) {
	dirs := []string{"."}
	for range 2 {
		var below []string
		for _, parent := range dirs {
			entries, err := os.ReadDir(filepath.Join(root, parent))
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				if _, err := strconv.ParseUint(entry.Name(), 10, 32); err != nil {
					continue
				}
				name := filepath.Join(parent, entry.Name())
				if info, err := os.Stat(filepath.Join(root, name)); err == nil && info.IsDir() {
					below = append(below, name)
				}
			}
		}
		dirs = below
	}
	return dirs, nil
}

// listType returns the files of one type in root/place, by name.
func listType(root, place string, typ format.Filetype) ([]*listed, error) {
	d, err := dir.OpenDir(filepath.Join(root, place), typ, dir.ListMisnumbered())
	if err != nil {
		return nil, err
	}
	var files []*listed
	byPath := map[string]*listed{}
	add := func(path string) *listed {
		name := filepath.ToSlash(filepath.Join(place, filepath.Base(path)))
		f := &listed{Name: userText(name), Type: typ, Read: readNone, Problems: []problem{}, path: path}
		files, byPath[path] = append(files, f), f
		return f
	}
	var prev *listed
	for _, entry := range d.Files() {
		f := add(entry.Path)
		if f.entry, f.Size, f.Start, f.prev = &entry, entry.Size, entry.VClock, prev; prev != nil {
			prev.next = f
		}
		prev = f
		f.peek()
	}
	for _, p := range d.Problems() {
		f := byPath[p.Path]
		if f == nil {
			f = add(p.Path)
			if info, err := os.Stat(p.Path); err == nil {
				f.Size = info.Size()
			}
		}
		f.fault = p.Err
	}
	slices.SortFunc(files, func(a, b *listed) int { return cmp.Compare(a.Name, b.Name) })
	return files, nil
}

// peek looks at the last bytes.
func (f *listed) peek() {
	if sealed, err := endsInMarker(f.path); err != nil {
		f.damage = err
	} else {
		f.Sealed, f.Read = &sealed, readEnds
	}
}

// readFiles gives each xlog an END: from the next header where nothing speaks against that, else from its rows.
func (s *survey) readFiles(ctx context.Context, files []*listed) error {
	var unread []*listed
	var total, done int64
	for _, f := range files {
		switch {
		case f.Read != readEnds:
		case s.readAll || f.Type == format.FiletypeXLOG && (!*f.Sealed || f.next == nil || f.next.fault != nil):
			unread, total = append(unread, f), total+f.Size
		case f.Type == format.FiletypeXLOG:
			f.End = f.next.Start
		}
	}
	progress := s.con.startProgress("ls", total)
	defer progress.erase()
	for _, f := range unread {
		if f.damage = s.readFile(ctx, f, func(offset int64) { progress.set(done + offset) }); f.damage != nil {
			f.Sealed, f.Read = nil, readDamaged
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		done += f.Size
		progress.set(done)
	}
	return nil
}

func (s *survey) readFile(ctx context.Context, f *listed, progress func(offset int64)) error {
	r, err := f.entry.Open(append(s.read.options(), reader.IgnoreMissingEOF(), reader.WithAliasBodies())...)
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // it was only read
	end, err := readToEnd(ctx, r, progress)
	if err != nil {
		return withLimitHint(err)
	}
	if *f.Sealed, f.torn, f.Read = r.SawEOFMarker(), r.Leftover(), readAll; f.Type == format.FiletypeXLOG {
		f.End = end.VClock()
	}
	return nil
}

// vanished reports whether a running instance collected the file during the listing.
func (f *listed) vanished() bool { return errors.Is(f.damage, fs.ErrNotExist) }
