package kv

import "golang.org/x/sys/unix"

// usePagesLocked has Linux cache the log that Badger is writing in single pages. Left
// to read ahead, it uses blocks of up to 2 MiB, and every sync writes a whole one.
// The caller holds b.writeMu, so Badger is not changing logs.
func (b *badgerDB) usePagesLocked() {
	if log := mappedLog(b.db); len(log) > 0 && &log[0] != b.paged {
		b.paged = &log[0]
		_ = unix.Madvise(log, unix.MADV_RANDOM) // without it, writes are only slower
	}
}
