//go:build unix

package disk

import "golang.org/x/sys/unix"

const errNoSpace, errNoQuota = unix.ENOSPC, unix.EDQUOT

// Free returns the bytes that can still be written under dir.
func Free(dir string) (uint64, error) {
	var fs unix.Statfs_t
	err := unix.Statfs(dir, &fs)
	return fs.Bavail * uint64(fs.Bsize), err
}
