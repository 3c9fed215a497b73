package interest

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/worldnode/worldnode/node/event"
)

// The defaults of SetTiers, and the limit on its first.
const (
	DefaultActive = 80
	DefaultPin    = "pinned"
	MaxActive     = 10_000
)

// pinned ranks above Near.
const pinned = event.Near + 1

// rank is an entity's claim to be active. One of no class has none.
type rank struct {
	class   event.Detail
	touched uint64
	*record
}

func (a rank) before(b rank) bool {
	if a.class != b.class {
		return a.class > b.class
	}
	return a.touched > b.touched
}

// tiers keeps the pinned entities active, and as many of the next in rank as fit.
type tiers struct {
	limit   int
	pins    []string
	ranked  *btree.BTreeG[rank]
	active  []*record
	touches uint64
	stale   bool
}

// SetTiers sets how many entities may be active, and the tags that keep one so.
func (e *Entities) SetTiers(limit int, pins []string) {
	t := &e.tiers
	t.limit, t.stale = limit, t.stale || limit != t.limit
	if !slices.Equal(pins, t.pins) {
		t.pins = pins
		for _, r := range e.records {
			e.rerank(r, false)
		}
	}
}

// Touch puts an entity first among its equals, and reports whether it exists.
func (e *Entities) Touch(id uint64) bool {
	if r := e.byID[id]; r != nil {
		e.rerank(r, true)
	}
	return e.byID[id] != nil
}

func (e *Entities) rerank(r *record, touch bool) {
	t, now := &e.tiers, rank{touched: r.rank.touched, record: r}
	if r.site.known {
		now.class = e.loaded[r.site.chunk]
	}
	r.placed = now.class != 0
	if slices.ContainsFunc(r.tags, func(tag string) bool { return slices.Contains(t.pins, tag) }) {
		now.class = pinned
	}
	if touch || now.touched == 0 {
		t.touches++
		now.touched = t.touches
	}
	e.mark(r)
	if now == r.rank {
		return
	}
	t.remove(r)
	r.rank = now
	if now.class != 0 {
		t.ranked.Set(now)
		t.stale = true
	}
}

func (t *tiers) remove(r *record) {
	if r.rank.class != 0 {
		t.ranked.Delete(r.rank)
		t.stale = true
	}
}

// rebalance costs in proportion to the active set.
func (e *Entities) rebalance() {
	t := &e.tiers
	if !t.stale {
		return
	}
	for _, r := range t.active {
		r.active = false
		e.mark(r)
	}
	clear(t.active)
	t.active, t.stale = t.active[:0], false
	t.ranked.Scan(func(next rank) bool {
		if next.active = next.class == pinned || len(t.active) < t.limit; next.active {
			t.active = append(t.active, next.record)
			e.mark(next.record)
		}
		return next.active
	})
}

func (r *record) tier() event.Tier {
	switch {
	case r.active:
		return event.TierActive
	case r.placed:
		return event.TierBackground
	}
	return event.TierSaved
}
