package blob

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/disk"
)

// reserve is above the log's, so that blobs never stop keys from being written.
const reserve = 2 * disk.Reserve

// Used returns the bytes of the blobs, whole and partial. Only the first call reads the disk.
func (s *Store) Used() int64 {
	s.counting.Do(func() {
		_ = filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error { // what cannot be listed counts as nothing
			if err != nil || entry.IsDir() || filepath.Ext(path) == damagedSuffix {
				return nil //nolint:nilerr // the walk goes on
			}
			if info, err := entry.Info(); err == nil {
				s.used.Add(info.Size())
			}
			return nil
		})
	})
	return max(s.used.Load(), 0)
}

// Fits returns roles.DiskFull unless both the room and the disk have space for more bytes.
func (s *Store) Fits(more int64) error {
	if err := s.allow(0, more); err != nil {
		return err
	}
	return s.checkDisk(more)
}

func (s *Store) allow(had, more int64) error {
	if s.Allow == nil {
		return nil
	}
	return s.Allow(had, more)
}

func (s *Store) checkDisk(more int64) error {
	dir := s.dir
	for _, err := os.Stat(dir); err != nil && dir != filepath.Dir(dir); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	if free, err := disk.Free(dir); err == nil && free < reserve+uint64(more) {
		return roles.DiskFull.Errorf("the disk is full: %d MiB are free, and blobs leave %d; free some space", free>>20, reserve>>20)
	}
	return nil
}
