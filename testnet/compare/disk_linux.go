package main

import (
	"io/fs"
	"path/filepath"
	"syscall"
)

// diskUse returns the megabytes that a running node's folder takes up. Its logs are sparse files, so their sizes would say more.
func (t *trial) diskUse(dir string) float64 {
	const blockSize = 512
	var blocks int64
	t.check(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil { // or else the node has just deleted it
			blocks += stat.Blocks
		}
		return err
	}))
	return float64(blocks*blockSize) / 1e6
}
