package kv

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// othersBits is none, because a file here takes its rights from its folder.
const othersBits = 0

// flushLogs flushes Badger's write-ahead logs, because its msync does nothing on Windows.
func flushLogs(dir string) error {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if ext := filepath.Ext(file.Name()); ext == ".mem" || ext == ".vlog" {
			err = errors.Join(err, flush(filepath.Join(dir, file.Name())))
		}
	}
	return err
}

func flush(path string) error {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return err
	}
	// Badger may delete a log that it has turned into a table at any moment, and must not be blocked.
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	h, err := windows.CreateFile(name, windows.GENERIC_WRITE, share, nil, windows.OPEN_EXISTING, 0, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, windows.ERROR_DELETE_PENDING) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(windows.FlushFileBuffers(h), windows.CloseHandle(h))
}
