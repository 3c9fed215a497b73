// Package kv is an ordered key-value store with snapshots and atomic, durable
// writes of any size: Badger on disk, or a B-tree for simulations.
package kv

import "errors"

// ErrDiskFull means that a write was refused, and nothing changed, for lack of space.
var ErrDiskFull = errors.New("the disk is full")

// DB is safe for concurrent use.
type DB interface {
	// Snapshot returns the state after the last finished write. It never waits for one.
	Snapshot() Snapshot
	// Write applies all of ops or none, and returns once they would survive a
	// crash. It keeps the slices, which the caller must not change afterwards.
	Write(ops []Op) error
	// Writable returns ErrDiskFull if Write would.
	Writable() error
	// Close waits until every snapshot is released. Later calls get errors.
	Close() error
}

// Op sets a key, or deletes it if Value is nil.
type Op struct{ Key, Value []byte }

// Snapshot is an unchanging view, safe for concurrent use. While it is held,
// the space of everything overwritten since cannot be reclaimed.
type Snapshot interface {
	// Get returns the key's value, or nil. The caller must not modify it.
	Get(key []byte) ([]byte, error)
	// Scan visits in order the keys with the prefix that are not below from, until
	// visit returns false. The slices are valid only during the visit.
	Scan(prefix, from []byte, visit func(key, value []byte) bool) error
	// Retain adds a holder. Each holder, the first too, calls Release once.
	Retain()
	Release()
}
