// Package scrub reads Badger's files without trusting them, to find damage before
// Badger meets it, and to save what verifies.
//
// Badger cannot do either. It checks no block by default, and when told to, its
// reads and compactions take a bad block for the end of the table. It cuts a log
// at the first bad entry, deletes the tables that a cut MANIFEST does not name,
// and panics in goroutines of its own on a bad index.
//
// Nothing here changes a file, and no bytes make it panic. The layouts are those
// of Badger v4 with no compression or encryption; the tests pin them.
package scrub

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// Record is one version of one key.
type Record struct {
	Key, Value []byte // a nil Value is a deletion
	Version    uint64 // the number of its transaction
}

// Badger's flags on a record.
const (
	// FlagDelete marks a deletion.
	FlagDelete  = 1 << 0
	flagPointer = 1 << 1 // the value is in a value log
	flagEnd     = 1 << 7 // in a log, the end of a transaction
)

// SealSize is what Seal adds to a value.
const SealSize = crc32.Size

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func sum(key, value []byte) uint32 {
	return crc32.Update(crc32.Update(uint32(len(key)), castagnoli, key), castagnoli, value)
}

// Seal appends to dst a value and a checksum that binds it to its key. Unlike
// Badger's own, which a compaction makes anew, it lasts as long as the record.
func Seal(dst, key, value []byte) []byte {
	return binary.BigEndian.AppendUint32(append(dst, value...), sum(key, value))
}

// Unseal returns the value in what Seal made, or nil if that has changed.
func Unseal(key, sealed []byte) []byte {
	n := len(sealed) - SealSize
	if n < 0 || binary.BigEndian.Uint32(sealed[n:]) != sum(key, sealed[:n]) {
		return nil
	}
	return sealed[:n:n]
}

const versionSize = 8

// entry is a record as a table or a log has it.
type entry struct {
	key, value []byte // the key ends in its version, and the value is sealed
	flags      byte
}

func (e entry) version() uint64 {
	return math.MaxUint64 - binary.BigEndian.Uint64(e.key[len(e.key)-versionSize:])
}

// record reports false if the value is not the one that was sealed.
func (e entry) record(values *valueLogs) (Record, bool) {
	r := Record{Key: e.key[:len(e.key)-versionSize], Version: e.version()}
	switch {
	case e.flags&FlagDelete != 0 && len(e.value) == 0:
		return r, true
	case e.flags&flagPointer != 0:
		r.Value = Unseal(r.Key, values.at(e.value))
	default:
		r.Value = Unseal(r.Key, e.value)
	}
	return r, r.Value != nil
}
