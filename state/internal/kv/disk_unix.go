//go:build unix

package kv

import "golang.org/x/sys/unix"

func freeSpace(dir string) (uint64, error) {
	var fs unix.Statfs_t
	err := unix.Statfs(dir, &fs)
	return fs.Bavail * uint64(fs.Bsize), err
}

// flushLogs has nothing to do here: Badger's own msync reaches the disk.
func flushLogs(string) error { return nil }
