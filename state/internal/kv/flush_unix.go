//go:build unix

package kv

// flushLogs has nothing to do here: Badger's own msync reaches the disk.
func flushLogs(string) error { return nil }
