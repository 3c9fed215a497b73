package terrain

import "container/list"

// lru holds the values that were used most lately, within a budget of bytes. It always keeps the
// latest, however large. Its zero value is ready, and it is not safe for concurrent use.
type lru[V any] struct {
	entries map[cacheKey]*list.Element
	order   list.List // of lruEntry; the latest used in front
	size    int
}

type lruEntry[V any] struct {
	key   cacheKey
	value V
	cost  int
}

// get returns the zero V for a key that it lacks.
func (c *lru[V]) get(key cacheKey) (v V) {
	if e := c.entries[key]; e != nil {
		c.order.MoveToFront(e)
		v = e.Value.(lruEntry[V]).value
	}
	return v
}

func (c *lru[V]) put(key cacheKey, v V, cost, budget int) {
	if c.entries == nil {
		c.entries = map[cacheKey]*list.Element{}
	}
	c.remove(key)
	c.entries[key], c.size = c.order.PushFront(lruEntry[V]{key, v, cost}), c.size+cost
	for c.size > budget && c.order.Len() > 1 {
		c.remove(c.order.Back().Value.(lruEntry[V]).key)
	}
}

func (c *lru[V]) remove(key cacheKey) {
	if e := c.entries[key]; e != nil {
		c.size -= c.order.Remove(e).(lruEntry[V]).cost
		delete(c.entries, key)
	}
}
