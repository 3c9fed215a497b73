package terrain

import (
	"container/list"
	"sync"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
)

const (
	cacheBudget = 128 << 20
	entryCost   = 256
)

// Built is what a blob gives as a chunk. It never changes.
type Built struct {
	Flat *collision.Flat
	Size int   // the chunk's edge
	Err  error // if the blob is not a chunk, or makes too many shapes
}

// Build decodes a chunk and builds its collision.
func Build(data []byte) *Built {
	c, err := chunk.Decode(data)
	if err != nil {
		return &Built{Err: err}
	}
	flat, err := collision.Build(c)
	return &Built{flat, c.Size, err}
}

// Check returns why the chunk cannot stand at c in a map with chunks of that size, or nil.
func (b *Built) Check(c chunk.Coord, size int) error {
	switch {
	case b.Err != nil:
		return roles.ReasonOf(b.Err).Errorf("the chunk at %s: %w", c, b.Err)
	case b.Size != size:
		return roles.Invalid.Errorf("the chunk at %s is %d m wide and the map's are %d m; give it that size, or the map's manifest that chunk_size", c, b.Size, size)
	}
	return nil
}

func (b *Built) cost() int {
	if b.Flat == nil {
		return entryCost
	}
	return entryCost + b.Flat.Footprint()
}

// Cache holds the collision that all a node's rooms have used most lately. Its zero value is ready.
type Cache struct {
	mu      sync.Mutex
	entries map[cacheKey]*list.Element
	order   list.List // of cached; the latest used in front
	size    int
	pinned  map[cacheKey]*pinned // outside the budget
}

type pinned struct {
	built *Built
	views int
}

// cacheKey has the room, or a link in one would show the shapes of another's chunk.
type cacheKey struct {
	room roles.ID
	id   blob.ID
}

type cached struct {
	key   cacheKey
	built *Built
}

func (c *Cache) get(key cacheKey) *Built {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pinned[key]; p != nil {
		return p.built
	}
	e := c.entries[key]
	if e == nil {
		return nil
	}
	c.order.MoveToFront(e)
	return e.Value.(cached).built
}

func (c *Cache) put(key cacheKey, b *Built) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[cacheKey]*list.Element{}
	}
	if c.entries[key] != nil || c.pinned[key] != nil {
		return
	}
	c.entries[key], c.size = c.order.PushFront(cached{key, b}), c.size+b.cost()
	for c.size > cacheBudget && c.order.Len() > 1 {
		c.remove(c.order.Back())
	}
}

func (c *Cache) remove(e *list.Element) {
	old := c.order.Remove(e).(cached)
	c.size -= old.built.cost()
	delete(c.entries, old.key)
}

// Pin holds a chunk's collision until Unpin, which then lets it go altogether:
// what a view has left behind is not worth keeping.
func (l *Loader) Pin(id blob.ID, b *Built) {
	c, key := l.cache, cacheKey{l.room, id}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil {
		c.remove(e)
	}
	if c.pinned == nil {
		c.pinned = map[cacheKey]*pinned{}
	}
	if c.pinned[key] == nil {
		c.pinned[key] = &pinned{built: b}
	}
	c.pinned[key].views++
}

// Unpin undoes one Pin.
func (l *Loader) Unpin(id blob.ID) {
	c, key := l.cache, cacheKey{l.room, id}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pinned[key].views--
	if c.pinned[key].views == 0 {
		delete(c.pinned, key)
	}
}
