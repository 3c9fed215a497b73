//go:build unix

package kv

// othersBits are the modes that let anyone but its owner at a file.
const othersBits = 0o077

// flushLogs has nothing to do here: Badger's own msync reaches the disk.
func flushLogs(string) error { return nil }
