package terrain

import (
	"sync"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
)

// The budgets, in bytes, of the three things that a Cache holds.
const (
	cacheBudget   = 128 << 20
	contentBudget = 32 << 20
	encodedBudget = 8 << 20
	entryCost     = 256
)

// Built is the collision that a source gives. It never changes.
type Built struct {
	Flat *collision.Flat
	Size int   // the chunk's edge
	Err  error // if the blob is not a chunk, or makes too many shapes

	// These are set if the source is edited.
	source blob.ID // its id
	blob   blob.ID
	laid   cells.Laid // what Flat was built from, if the next edit can start from that
}

// Build decodes a chunk and builds its collision.
func Build(data []byte) *Built {
	c, err := chunk.Decode(data)
	if err != nil {
		return &Built{Err: err}
	}
	flat, err := collision.Build(c)
	return &Built{Flat: flat, Size: c.Size, Err: err}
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
	return entryCost + b.Flat.Footprint() + b.laid.Footprint()
}

// Cache holds what all a node's rooms have used most lately. Its zero value is ready.
type Cache struct {
	mu        sync.Mutex
	built     lru[*Built]          // by their sources' slots
	pinned    map[cacheKey]*pinned // outside the budget
	contents  lru[*Content]        // likewise by slot
	encodings lru[[]byte]          // of edited chunks, by CID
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

func (c *Cache) get(key cacheKey) *Built {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pinned[key]; p != nil {
		return p.built
	}
	return c.built.get(key)
}

func (c *Cache) put(key cacheKey, b *Built) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pinned[key] == nil {
		c.built.put(key, b, b.cost(), cacheBudget)
	}
}

func (c *Cache) content(key cacheKey) *Content {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.contents.get(key)
}

func (c *Cache) putContent(key cacheKey, content *Content) {
	cost := entryCost
	if content.Chunk != nil {
		cost += 2*content.Chunk.Weight() + content.laid.Footprint() // its base and its encoding are each about as large as the chunk
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.contents.put(key, content, cost, contentBudget)
}

func (c *Cache) encoded(key cacheKey) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.encodings.get(key)
}

func (c *Cache) putEncoded(key cacheKey, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.encodings.put(key, data, entryCost+cap(data), encodedBudget)
}

// Pin holds a chunk's collision until Unpin, which then lets it go altogether:
// what a view has left behind is not worth keeping.
func (l *Loader) Pin(id blob.ID, b *Built) {
	c, key := l.cache, cacheKey{l.room, id}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.built.remove(key)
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
