package interest

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/node/event"
)

// Changes is what has come of some news.
type Changes struct {
	Events []event.EntityChanged
	// Window holds the changes to the keys of the entities that are placed, or have just ceased to be.
	Window []event.Entry
}

// told is what the events so far have said of an entity.
type told struct {
	registered, placed bool
	site               site
	tier               event.Tier
	position           event.Entry // as Window last had it
}

// Flush returns the changes since the last one. An entity that has come back to how it was has none.
func (e *Entities) Flush() (out Changes) {
	e.rebalance()
	dirty := slices.DeleteFunc(e.dirty, func(r *record) bool {
		r.dirty = false
		t := &r.told
		return e.byID[r.id] == nil || t.registered && !r.updated && !r.moved && t.site == r.site && t.placed == r.placed && t.tier == r.tier()
	})
	// A carrier is announced before what it carries.
	slices.SortFunc(dirty, func(a, b *record) int {
		return cmp.Or(cmp.Compare(a.site.depth, b.site.depth), cmp.Compare(a.id, b.id))
	})
	for _, r := range dirty {
		e.tellState(r)
	}
	// And those that give way go first, so that the game never has more active than the limit.
	for _, rising := range [...]bool{false, true} {
		for _, r := range dirty {
			if tier := r.tier(); tier != r.told.tier && (tier == event.TierActive) == rising {
				r.told.tier = tier
				e.tell(event.EntityRetiered, r)
			}
		}
	}
	clear(dirty)
	out, e.out, e.dirty = e.out, Changes{}, dirty[:0]
	return out
}

func (e *Entities) tellState(r *record) {
	t, was := &r.told, r.told
	was.site.depth = r.site.depth
	t.registered, t.site = true, r.site
	if !was.registered {
		e.tell(event.EntityRegistered, r)
	} else if r.updated || was.site != r.site {
		e.tell(event.EntityUpdated, r)
	}
	t.placed = r.placed
	switch {
	case r.placed && !was.placed:
		e.tell(event.EntityPlaced, r)
		e.out.Window = append(e.out.Window, r.state)
	case r.placed && r.updated:
		e.out.Window = append(e.out.Window, r.state)
	case was.placed && !r.placed:
		e.tell(event.EntityUnplaced, r)
		e.out.Window = append(e.out.Window, event.Entry{Key: r.state.Key, Channel: r.state.Channel, Writer: r.state.Writer, Left: true})
	}
	if p := e.positions[r.state.Key]; p != nil && r.placed {
		if !equal(p.Entry, t.position) {
			t.position, e.out.Window = p.Entry, append(e.out.Window, p.Entry)
		}
	} else {
		e.hidePosition(r)
	}
	r.updated, r.moved = false, false
}

func (e *Entities) hidePosition(r *record) {
	if shown := r.told.position; shown.Value != nil {
		shown.Value, shown.Left = nil, e.positions[r.state.Key] != nil
		r.told.position, e.out.Window = event.Entry{}, append(e.out.Window, shown)
	}
}

func (e *Entities) tellDestroyed(r *record, why event.Cause, erasure event.Entry) {
	if !r.told.registered {
		return
	}
	if r.told.placed {
		e.out.Window = append(e.out.Window, erasure)
	}
	e.hidePosition(r)
	r.told.placed, r.told.tier = false, event.TierSaved
	e.tell(event.EntityDestroyed, r)
	e.out.Events[len(e.out.Events)-1].Cause = why
}

func (e *Entities) tell(kind event.EntityKind, r *record) {
	e.out.Events = append(e.out.Events, event.EntityChanged{Kind: kind, Entity: e.entityOf(r)})
}

// entityOf returns an entity as the events so far have it.
func (e *Entities) entityOf(r *record) event.Entity {
	t := &r.told
	out := event.Entity{ID: r.id, Key: r.state.Key, State: r.state.Value, Parent: t.site.parent, Located: t.site.known, Chunk: t.site.chunk, Placed: t.placed, Tier: t.tier}
	for depth := 0; depth < maxDepth && r.parent != "" && e.records[r.parent] != nil; depth++ {
		r = e.records[r.parent]
	}
	if out.Located {
		out.Position, _ = e.point(r)
	}
	return out
}

// All returns the entities that have been announced, oldest first.
func (e *Entities) All() (all []event.Entity) {
	for _, r := range e.inOrder() {
		if r.told.registered {
			all = append(all, e.entityOf(r))
		}
	}
	return all
}

// Window returns the keys of the entities that have been announced as placed.
func (e *Entities) Window() (entries []event.Entry) {
	for _, r := range e.inOrder() {
		if r.told.placed {
			entries = append(entries, r.state)
		}
		if r.told.position.Value != nil {
			entries = append(entries, r.told.position)
		}
	}
	return entries
}

// EntityCounts is how many entities there are of each kind.
type EntityCounts struct {
	Registered, Placed, Active int
	Unflushed                  bool // Flush may have something to say
}

// Counts returns how the entities stand.
func (e *Entities) Counts() EntityCounts {
	c := EntityCounts{Registered: len(e.records), Active: len(e.tiers.active), Unflushed: len(e.dirty) > 0 || e.tiers.stale || e.out.Events != nil}
	for at := range e.loaded {
		c.Placed += len(e.residents[at])
	}
	return c
}
