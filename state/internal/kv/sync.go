package kv

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/worldnode/worldnode/state/filesync"
	"github.com/worldnode/worldnode/state/internal/scrub"
)

// syncer takes files to the disk. Badger writes logs and tables through memory maps and then
// calls msync, and what is left to do after that depends on the system. Tests watch the calls.
type syncer interface {
	// Log saves the entries that Badger has added to a log or a value log since the offset
	// from, and returns the offset for the next call. The first call gives 0.
	Log(path string, from int) (next int, err error)
	// Table saves a table that Badger has finished.
	Table(path string) error
	// File saves a file that is not written through a memory map.
	File(file *os.File) error
	// Dir saves the names in a folder.
	Dir(path string) error
}

func systemSyncer() syncer {
	switch runtime.GOOS {
	case "linux":
		return msyncIsEnough{}
	case "windows":
		return viewSyncer{}
	}
	return fileSyncer{}
}

// fileSyncer is for macOS and the BSDs. On macOS, msync leaves the bytes in the
// drive's own cache, and File.Sync is the F_FULLFSYNC that empties it.
type fileSyncer struct{}

func (fileSyncer) Log(path string, _ int) (int, error) { return 0, syncPath(fileSyncer{}, path) }
func (fileSyncer) Table(path string) error             { return syncPath(fileSyncer{}, path) }
func (fileSyncer) File(file *os.File) error            { return file.Sync() }
func (fileSyncer) Dir(path string) error               { return filesync.SyncDir(path) }

func syncPath(s syncer, path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0) // Windows syncs only what is open for writing
	if err != nil {
		return err
	}
	return errors.Join(s.File(file), file.Close())
}

// msyncIsEnough is for Linux, where msync does all that fdatasync does.
type msyncIsEnough struct{ fileSyncer }

func (msyncIsEnough) Log(string, int) (int, error) { return 0, nil }
func (msyncIsEnough) Table(string) error           { return nil }

// viewSyncer is for Windows, where Badger's msync does nothing. It takes two calls there:
// FlushViewOfFile hands a view's changed pages to the file, and FlushFileBuffers syncs the file.
//
// Badger's own views are out of reach, so the file is mapped again. All views of a file share
// their pages, but each keeps its own note of which it has changed, and FlushViewOfFile goes by
// that note. So every page to be saved is first written to in the new view, with what it holds.
// The view does not outlast the call, since Windows neither cuts nor deletes a file that has one.
type viewSyncer struct{ fileSyncer }

func (viewSyncer) Log(path string, from int) (next int, err error) {
	err = syncView(path, func(log []byte) (start, end int) {
		next = scrub.LogEnd(log, from)
		return from, next
	})
	return next, err
}

func (viewSyncer) Table(path string) error {
	return syncView(path, func(table []byte) (start, end int) { return 0, len(table) })
}

// syncView maps a file, and saves the range that written picks.
func syncView(path string, written func(data []byte) (start, end int)) (err error) {
	mapped, err := z.OpenMmapFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, mapped.Close(-1)) }()
	start, end := written(mapped.Data)
	if end <= start {
		return fmt.Errorf("%s lacks what was written to it", path)
	}
	pageSize := os.Getpagesize()
	view := mapped.Data[start-start%pageSize : end]
	for at := 0; at < len(view); at += pageSize {
		atomic.AddUint32((*uint32)(unsafe.Pointer(&view[at])), 0) // a write that the compiler cannot leave out
	}
	if err := flushView(view); err != nil {
		return err
	}
	return mapped.Fd.Sync()
}
