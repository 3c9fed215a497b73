package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/worldnode/worldnode/state/disk"
	"github.com/worldnode/worldnode/state/filesync"
	"github.com/worldnode/worldnode/state/internal/scrub"
)

// A new store is built in a folder beside the damaged one. Renaming that folder
// is the moment of the repair; the steps after it can be repeated after a crash.
// It ends up holding the damaged files, under the name of the time.
const (
	buildingSuffix = ".building"
	builtSuffix    = ".built"
	damagedSuffix  = ".damaged"

	newName = "new"
)

// maxKept bounds the damaged stores that are kept, so that a failing disk does not fill with them.
const maxKept = 3

const keptLayout = "2006-01-02T15-04-05.000"

// Source visits, in order, the keys and values that can be saved of a store. They
// are valid only during the visit. It can be called more than once.
type Source func(visit func(key, value []byte) error) error

// Fill writes a new store from what is left of an old one.
type Fill func(from Source, to DB) error

// Replace puts a new store in place of a closed one, and returns the folder that
// keeps the old. If fill fails, nothing has changed.
func Replace(dir string, opts Options, fill Fill) (kept string, err error) {
	dir = filepath.Clean(dir)
	if err := errors.Join(filesync.MkdirAll(dir), finishReplacing(dir)); err != nil {
		return "", disk.Explain(err)
	}
	spare, err := readSpare(dir, opts.Vital)
	if err != nil {
		return "", err
	}
	from := func(visit func(key, value []byte) error) error {
		return scrub.Salvage(dir, slices.Collect(maps.Values(spare.records)), spare.version, visit)
	}
	work := dir + buildingSuffix
	if err := os.RemoveAll(work); err != nil {
		return "", err
	}
	if free, err := disk.Free(dir); err == nil && free < disk.Reserve+tablesSize(dir) {
		return "", fmt.Errorf("%w: rebuilding needs %d MiB and %d are free at %s; free some space", ErrDiskFull, (disk.Reserve+tablesSize(dir))>>20, free>>20, dir)
	}
	opts.Damaged = nil
	db, err := Open(filepath.Join(work, newName), opts)
	if err == nil {
		if err = fill(from, db); err != nil {
			_ = os.RemoveAll(work) // now, since Close may need the space
		}
		err = errors.Join(err, db.Close(), filesync.SyncDir(work))
	}
	if err == nil {
		err = filesync.Rename(work, dir+builtSuffix)
	}
	if err != nil {
		return "", errors.Join(disk.Explain(err), os.RemoveAll(work))
	}
	if err := finishReplacing(dir); err != nil {
		return "", err
	}
	names := keptNames(dir)
	for i, name := range names {
		// The first is the one with the most in it.
		kept = filepath.Join(dir+damagedSuffix, name)
		if i > 0 && i <= len(names)-maxKept {
			_ = os.RemoveAll(kept) // it is tried again next time
		}
	}
	return kept, nil
}

// keptNames returns the folders of the stores that dir has replaced, oldest first.
func keptNames(dir string) (names []string) {
	files, _ := os.ReadDir(dir + damagedSuffix) // there is none before the first repair
	for _, f := range files {
		if _, err := time.Parse(keptLayout, f.Name()); err == nil {
			names = append(names, f.Name())
		}
	}
	return names
}

// LastReplaced returns the time of the newest damaged store that is kept, or zero.
func LastReplaced(dir string) (last time.Time) {
	if names := keptNames(filepath.Clean(dir)); len(names) > 0 {
		last, _ = time.Parse(keptLayout, names[len(names)-1])
	}
	return last
}

func tablesSize(dir string) (size uint64) {
	files, _ := os.ReadDir(dir) // salvage says what is wrong
	for _, f := range files {
		if info, err := f.Info(); err == nil && filepath.Ext(f.Name()) == ".sst" {
			size += uint64(info.Size())
		}
	}
	return size
}

func finishReplacing(dir string) error {
	built := dir + builtSuffix
	if !exists(built) {
		return nil
	}
	if err := filesync.SyncDir(filepath.Dir(dir)); err != nil { // a crash may have come just after the rename
		return err
	}
	for _, suffix := range []string{spareSuffix, ""} {
		fresh, current := filepath.Join(built, newName+suffix), dir+suffix
		if !exists(fresh) {
			continue
		}
		var err error
		switch old := filepath.Join(built, filepath.Base(current)); {
		case !exists(current):
		case exists(old): // it was moved before a crash, and Open has made an empty one
			err = os.Remove(current)
		default:
			err = filesync.Rename(current, old)
		}
		if err == nil {
			err = filesync.Rename(fresh, current)
		}
		if err != nil {
			return fmt.Errorf("put the repaired store in place: %w", err)
		}
	}
	if err := filesync.MkdirAll(dir + damagedSuffix); err != nil {
		return err
	}
	return filesync.Rename(built, filepath.Join(dir+damagedSuffix, time.Now().UTC().Format(keptLayout)))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
