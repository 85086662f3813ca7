//go:build unix

package direct

import (
	"io/fs"
	"os"
	"syscall"
)

// openPlain does not wait if a named pipe has taken the file's place.
func openPlain(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func identifyPath(path string) (fileID, fs.FileInfo, error) { return withID(os.Stat(path)) }

func identify(file *os.File) (fileID, fs.FileInfo, error) { return withID(file.Stat()) }

func withID(info fs.FileInfo, err error) (fileID, fs.FileInfo, error) {
	if err != nil {
		return fileID{}, nil, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), uint64(stat.Ino)}, info, nil //nolint:unconvert // the types differ between systems
}
