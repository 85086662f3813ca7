package direct

import (
	"io/fs"
	"os"
	"syscall"
)

// openPlain, unlike os.Open, lets the writer rename and delete the file.
func openPlain(path string) (*os.File, error) {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	const share = syscall.FILE_SHARE_READ | syscall.FILE_SHARE_WRITE | syscall.FILE_SHARE_DELETE
	handle, err := syscall.CreateFile(name, syscall.GENERIC_READ, share, nil, syscall.OPEN_EXISTING, syscall.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

func identifyPath(path string) (fileID, fs.FileInfo, error) {
	file, err := openPlain(path)
	if err != nil {
		return fileID{}, nil, err
	}
	defer closeRead(file)
	return identify(file)
}

func identify(file *os.File) (fileID, fs.FileInfo, error) {
	var data syscall.ByHandleFileInformation
	if err := syscall.GetFileInformationByHandle(syscall.Handle(file.Fd()), &data); err != nil {
		return fileID{}, nil, &fs.PathError{Op: "stat", Path: file.Name(), Err: err}
	}
	info, err := file.Stat()
	return fileID{uint64(data.VolumeSerialNumber), uint64(data.FileIndexHigh)<<32 | uint64(data.FileIndexLow)}, info, err
}
