package kv

import (
	"slices"
	"sync"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/ristretto/v2/z"
)

// compactors is Badger's own two, each of which looks for work 20 times a second. That would be most of
// what wakes an idle node, so they are stopped while there is none. Writes start them again, long before they could have filled level 0.
type compactors struct {
	mu      sync.Mutex // held through a Flatten too, which stops them and then starts them
	closer  **z.Closer // Badger makes a new one each time
	stopped bool
}

// restCompactors is called once in each scrubInterval.
func (b *badgerDB) restCompactors() {
	c := &b.compactors
	if !b.idle() || slices.ContainsFunc(b.db.Levels(), func(l badger.LevelInfo) bool { return l.Score >= 1 }) {
		b.startCompactors()
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	(*c.closer).SignalAndWait()
	c.stopped = true
}

// startCompactors never waits. If they are just being stopped, the next call starts them.
func (b *badgerDB) startCompactors() {
	if c := &b.compactors; c.mu.TryLock() {
		defer c.mu.Unlock()
		if c.stopped { // Badger has no other call that starts them
			_ = b.flattenLocked(func() error { return errGaveWay })
		}
	}
}
