package node

import (
	"log/slog"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
)

const (
	// Blobs are collected a minute after the start, and then hourly.
	firstCollectionTick = int(time.Minute / engine.TickInterval)
	collectionTicks     = int(time.Hour / engine.TickInterval)
	// For so long after a repair no blob is collected by itself, since the values that link to it may be on their way back.
	repairGrace = 7 * 24 * time.Hour
)

// collector is the garbage collector of one room's blobs: mark and sweep, while play goes on.
type collector struct {
	blobs  *blob.Store
	driver *driver.Driver
	store  *state.Store
	log    *slog.Logger

	// One collection can run, or any number of callers can hold it off. Unlike with a
	// sync.RWMutex, a new holder does not wait behind a collection that is waiting.
	running sync.Mutex // taken before the room's lock
	mu      sync.Mutex // taken before running
	holders int

	// These are under the room's lock.
	ticks       int
	linkedSince map[blob.ID]bool // since a collection began; nil if none is under way
}

func (c *collector) hold() (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holders++
	if c.holders == 1 {
		c.running.Lock()
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.holders--
		if c.holders == 0 {
			c.running.Unlock()
		}
	}
}

func (c *collector) collect(grace time.Duration) (collected blob.Collected, err error) {
	c.running.Lock()
	defer c.running.Unlock()
	before, marked := time.Now().Add(-grace), map[blob.ID]bool{} // files are dated by the system's clock
	mark := func(id blob.ID) { marked[id] = true }

	var snap *state.Snapshot
	c.driver.Do(func(e *engine.Engine) {
		if snap, err = wholeSnapshot(e, "it is not known what it links to"); err == nil {
			e.Realtime.Pinned(mark)
			c.linkedSince = map[blob.ID]bool{}
		}
	})
	if err != nil {
		return collected, err
	}
	defer c.driver.Do(func(*engine.Engine) { c.linkedSince = nil })
	err = snap.Pinned(mark)
	snap.Release()
	if err != nil {
		return collected, err
	}
	return c.blobs.Collect(before, func(id blob.ID) bool {
		return marked[id] || driver.Query(c.driver, func(e *engine.Engine) bool { return c.linkedSince[id] || e.Presence.Closed })
	})
}

// wholeSnapshot returns a snapshot of a room that is open and past its first sync, or an error that ends with what follows from its not being so.
func wholeSnapshot(e *engine.Engine, consequence string) (*state.Snapshot, error) {
	switch {
	case e.Presence.Closed:
		return nil, errLeft
	case !e.Presence.FirstSync.Done():
		return nil, ErrNotReady.Errorf("the room has not finished arriving, so %s", consequence)
	}
	return e.Commits.Snapshot(), nil
}

func (c *collector) tickLocked() {
	c.ticks++
	if c.ticks%collectionTicks != firstCollectionTick {
		return
	}
	c.driver.SpawnLocked(func() {
		if c.blobs.Used() == 0 || time.Since(c.store.LastRepair()) < repairGrace {
			return
		}
		if _, err := c.collect(BlobGrace); err != nil && ReasonOf(err) == "" {
			c.log.Warn("unlinked blobs were not collected", "err", err)
		}
	})
}
