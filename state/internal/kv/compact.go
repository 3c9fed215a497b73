package kv

import "sync"

// Badger compacts once it has busyTables new tables. Each compaction rewrites most of
// a small store, so waiting for several makes a join much quicker. But then a store
// that falls idle, or closes, would keep what they overwrote for good, so it is flattened from here.
const (
	busyTables = 5
	idleTables = 2
	// A store is idle if it has taken less than idleBytes in a scrubInterval.
	idleBytes = 256 << 10
	// Flattening rewrites everything and cannot be stopped. Past maxFlatten it would
	// keep Close waiting, for the sake of a small part of the store.
	maxFlatten = 160 << 20
)

type compaction struct {
	sinceCheck int        // bytes written; guarded by badgerDB.writeMu
	flattening sync.Mutex // held while Badger flattens
}

// countWriteLocked holds up a burst while Badger flattens, which goes on for as long as new tables come.
func (b *badgerDB) countWriteLocked(size int) {
	b.sinceCheck += size
	if b.sinceCheck > memTableSize {
		b.flattening.Lock()
		defer b.flattening.Unlock()
	}
}

// flattenIfIdle is for the scrubber's goroutine, during which b.db does not change.
func (b *badgerDB) flattenIfIdle() {
	b.writeMu.Lock()
	idle := b.sinceCheck < idleBytes && b.broken == nil && b.failed() == nil
	b.sinceCheck = 0
	b.writeMu.Unlock()
	if idle {
		b.flatten()
	}
}

// flatten does nothing unless that is worth it, quick, and has the space.
func (b *badgerDB) flatten() {
	levels, size := b.db.Levels(), int64(0)
	for _, level := range levels {
		size += level.Size
	}
	if levels[0].NumTables < idleTables || size == levels[0].Size || size > maxFlatten || b.need(uint64(size)+spaceToWrite) != nil {
		return // Badger leaves a single level as it is
	}
	b.flattening.Lock()
	defer b.flattening.Unlock()
	if err := b.db.Flatten(1); err != nil {
		b.opts.Log.Debug("the store was not compacted", "err", err)
	}
}
