// Package filesync changes folders so that the change survives a power cut. Syncing a
// file saves its bytes, but its name belongs to its folder, which needs a sync of its own.
package filesync

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rogpeppe/go-internal/robustio"
)

// SyncDir saves the names in a folder. It succeeds where that cannot be asked for: on a
// file system that has no such call, and for a folder that this user may not open.
func SyncDir(path string) error {
	dir, err := os.OpenFile(path, openDirFlags, 0)
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	if errors.Is(err, fs.ErrPermission) || slices.ContainsFunc(cannotSyncDir, func(refusal error) bool { return errors.Is(err, refusal) }) {
		return nil
	}
	return err
}

// Rename moves a file that has been synced, or a folder, and saves its new name. Windows
// refuses to while a program has the file open, so there it keeps trying for a moment.
func Rename(from, to string) error {
	if err := robustio.Rename(from, to); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(to))
}

// Commit syncs and closes a draft, and renames it to path. Whatever was at path stays whole
// until the draft is, even through a power cut. If Commit fails, the draft is removed.
func Commit(draft *os.File, path string) error {
	err := errors.Join(draft.Sync(), draft.Close())
	if err == nil {
		err = Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // the first failure is the one to tell
	}
	return err
}

// Discard closes and removes a draft.
func Discard(draft *os.File) error { return errors.Join(draft.Close(), os.Remove(draft.Name())) }

// RemoveAll removes a file or a folder, if it is there, so that no power cut brings it back.
func RemoveAll(path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// WriteFile replaces a file atomically and durably. Only its owner can read it.
func WriteFile(path string, data []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	if _, err := draft.Write(data); err != nil {
		return errors.Join(err, Discard(draft))
	}
	return Commit(draft, path)
}

// WriteNewFile is WriteFile, but fails with fs.ErrExist if the name is taken.
func WriteNewFile(path string, data []byte) error {
	placeholder, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(placeholder.Close(), WriteFile(path, data)); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// MkdirAll makes a folder and its missing parents, for their owner alone, and saves their names.
func MkdirAll(path string) error {
	var parents []string // of the folders that are missing
	for dir := filepath.Clean(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		parents = append(parents, filepath.Dir(dir))
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	for _, parent := range parents {
		if err := SyncDir(parent); err != nil {
			return err
		}
	}
	return nil
}
