package kv

import (
	"reflect"

	"github.com/dgraph-io/badger/v4"
	"golang.org/x/sys/unix"
)

// usePages has Linux cache the log that Badger is writing in single pages. Left
// to read ahead, it uses blocks of up to 2 MiB, and every sync writes a whole one.
// The caller holds b.writeMu, so Badger is not changing logs.
func (b *badgerDB) usePages() {
	if log := mappedLog(b.db); len(log) > 0 && &log[0] != b.paged {
		b.paged = &log[0]
		_ = unix.Madvise(log, unix.MADV_RANDOM) // without it, writes are only slower
	}
}

// mappedLog returns nil if Badger no longer keeps its log there.
func mappedLog(db *badger.DB) []byte {
	v := reflect.ValueOf(db)
	for _, field := range [...]string{"mt", "wal", "MmapFile", "Data"} {
		if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
			return nil
		}
		v = v.Elem().FieldByName(field)
	}
	if !v.IsValid() || v.Type() != reflect.TypeFor[[]byte]() {
		return nil
	}
	return v.Bytes()
}
