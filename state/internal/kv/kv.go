// Package kv is an ordered key-value store with snapshots and atomic, durable
// writes of any size: Badger on disk, or a B-tree for simulations.
//
// On disk every value is sealed with a checksum that each read checks, every file
// is checked before Badger opens it and watched afterwards, and a spare file holds
// the vital keys again. A store that is found damaged is never used again: the
// caller salvages it into a new one.
package kv

import (
	"context"
	"errors"
)

// ErrDiskFull means that a write was refused, and nothing changed, for lack of space.
var ErrDiskFull = errors.New("the disk is full")

// errUnfinished means that a store cannot be read until it can be written, to finish a large write that a crash cut short.
var errUnfinished = errors.New("a write was cut short, and has yet to be finished")

// DB is safe for concurrent use.
type DB interface {
	// Snapshot returns the state after the last finished write. It never waits for one.
	Snapshot() Snapshot
	// Write applies all of ops or none, and returns once they would survive a
	// power cut. It keeps the slices, which the caller must not change afterwards.
	Write(ops []Op) error
	// Writable returns why writes would be refused. After ErrDiskFull, Write goes
	// on a little longer, for the sake of writes that tidy up.
	Writable() error
	Backlog() Backlog
	// Verify reads every file, and returns what Damage then does. repaired says what it has put right in place.
	Verify(ctx context.Context) (repaired []string, err error)
	// MarkDamaged reports damage, and returns what Damage then does.
	MarkDamaged(problem string) error
	// Damage returns a *Damage once any has been found. Every read and write then fails with it.
	Damage() error
	// Close waits until every snapshot is released, unless there is damage. Later calls get errors.
	Close() error
}

// Op sets a key, or deletes it if Value is nil. No key starts with a zero byte.
type Op struct{ Key, Value []byte }

// Snapshot is an unchanging view, safe for concurrent use. While it is held,
// the space of everything overwritten since cannot be reclaimed.
type Snapshot interface {
	// Get returns the key's value, or nil. The caller must not modify it.
	Get(key []byte) ([]byte, error)
	// Scan visits in order the keys with the prefix that are not below from, until
	// visit returns false. The slices are valid only during the visit.
	Scan(prefix, from []byte, visit func(key, value []byte) bool) error
	// ScanBounded is Scan for a caller that must be able to stop soon. Deleted keys cost a scan time until they are
	// compacted, and a million may lie between two others. So this visits one in every few of them too, with a nil value.
	ScanBounded(prefix, from []byte, visit func(key, value []byte) bool) error
	// ScanReverse is Scan in descending order. It starts at the last key that is not above from,
	// and ends at the first that lacks the prefix, which must not be empty.
	ScanReverse(prefix, from []byte, visit func(key, value []byte) bool) error
	// Retain adds a holder. Each holder, the first too, calls Release once.
	Retain()
	Release()
}

// Backlog is the work that a store has yet to do for earlier writes.
type Backlog uint8

const (
	// CaughtUp means none that a writer need mind.
	CaughtUp Backlog = iota
	// Flushing means that a full memtable is being made into a table, which takes a core for some 50 ms.
	Flushing
	// Congested means that a compaction is due or under way. A bulk writer that goes on regardless makes that
	// larger, in memory too, until all writes have to wait for it.
	Congested
)
