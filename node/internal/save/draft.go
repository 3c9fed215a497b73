package save

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/disk"
	"github.com/worldnode/worldnode/state/filesync"
)

const (
	// stride is how much is written between syncs and checks of the free space.
	// One sync at the end would hold up the log's own for seconds.
	stride = 16 << 20
	// reserve leaves the log its own, so that a save never stops keys from being written.
	reserve = disk.Reserve + 2*stride

	draftPrefix, draftSuffix = ".", ".part"
)

// Draft is a file that has no name of its own yet. Either Keep or Discard ends it.
type Draft struct {
	file          *os.File
	size, checked int64
}

// NewDraft starts a file in a folder, which it makes if need be.
func NewDraft(dir string) (*Draft, error) {
	d := &Draft{}
	err := filesync.MkdirAll(dir)
	if err == nil {
		d.file, err = os.CreateTemp(dir, draftPrefix+"*"+draftSuffix)
	}
	if err != nil {
		return nil, fmt.Errorf("start a save: %w", disk.Explain(err))
	}
	return d, nil
}

// Write adds to the end.
func (d *Draft) Write(b []byte) (int, error) {
	if end := d.size + int64(len(b)); end > d.checked {
		if free, err := disk.Free(filepath.Dir(d.file.Name())); err == nil && free < reserve {
			return 0, roles.DiskFull.Errorf("the disk is full: %d MiB are free, and saves leave %d; free some space", free>>20, reserve>>20)
		}
		if d.checked > 0 {
			if err := d.file.Sync(); err != nil {
				return 0, disk.Explain(err)
			}
		}
		d.checked = end + stride
	}
	n, err := d.file.Write(b)
	d.size += int64(n)
	return n, disk.Explain(err)
}

// Size returns how many bytes it has.
func (d *Draft) Size() int64 { return d.size }

// Keep gives it a path in its folder, atomically and durably, in place of any file there.
func (d *Draft) Keep(path string) error {
	if err := filesync.Commit(d.file, path); err != nil {
		return fmt.Errorf("finish the save: %w", disk.Explain(err))
	}
	return nil
}

// Discard throws it away.
func (d *Draft) Discard() error { return filesync.Discard(d.file) }

// Sweep removes the drafts that a crash has left in a folder.
func Sweep(dir string) error {
	files, err := os.ReadDir(dir)
	for _, f := range files {
		if strings.HasPrefix(f.Name(), draftPrefix) && strings.HasSuffix(f.Name(), draftSuffix) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, f.Name())))
		}
	}
	return err
}
