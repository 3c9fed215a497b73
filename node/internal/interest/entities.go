package interest

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/chunk"
)

func equal(e, o event.Entry) bool {
	return bytes.Equal(e.Value, o.Value) && e.Channel == o.Channel && e.Writer == o.Writer
}

// Entities is one view's records of the entities that it can see. Its other
// methods take news, and Flush says what has come of it. It is not safe for concurrent use.
type Entities struct {
	table     *routes.Table
	owners    map[string]string // the prefix of each row of positions, to that of its entities
	records   map[string]*record
	byID      map[uint64]*record
	positions map[string]*position // by their entity's key, whether or not it has come
	children  map[string]set       // by their parent's key, likewise
	residents map[chunk.Coord]set

	chunkSize int
	loaded    map[chunk.Coord]event.Detail
	tiers     tiers

	lastID, loads uint64
	dirty         []*record
	out           Changes
}

type set map[*record]struct{}

func addTo[K comparable](sets map[K]set, key K, r *record) {
	if sets[key] == nil {
		sets[key] = set{}
	}
	sets[key][r] = struct{}{}
}

func removeFrom[K comparable](sets map[K]set, key K, r *record) {
	delete(sets[key], r)
	if len(sets[key]) == 0 {
		delete(sets, key)
	}
}

// record is one incarnation.
type record struct {
	id    uint64
	state event.Entry
	fields
	mapBound bool
	load     uint64 // the latest load that had it

	site   site
	placed bool
	rank   rank // as it stands in tiers.ranked
	active bool

	dirty, updated, moved bool
	told                  told
}

type position struct {
	event.Entry
	fields
	mapBound bool
	load     uint64
}

// NewEntities returns a view's entities before any has come.
func NewEntities() *Entities {
	return &Entities{
		records: map[string]*record{}, byID: map[uint64]*record{}, positions: map[string]*position{},
		children: map[string]set{}, residents: map[chunk.Coord]set{}, chunkSize: chunk.DefaultSize, loaded: map[chunk.Coord]event.Detail{},
		tiers: tiers{limit: DefaultActive, pins: []string{DefaultPin}, ranked: btree.NewBTreeGOptions(rank.before, btree.Options{NoLocks: true})},
	}
}

// Prefixes returns those of a table's rows of entities and of their positions, none under another.
func Prefixes(table *routes.Table) (prefixes []string) {
	for _, row := range table.Rows() {
		if row.Positions != "" {
			prefixes = append(prefixes, row.Prefix, row.Positions)
		}
	}
	slices.Sort(prefixes)
	var outer []string
	for _, p := range prefixes {
		if last := len(outer) - 1; last < 0 || len(p) < len(outer[last]) || p[:len(outer[last])] != outer[last] {
			outer = append(outer, p)
		}
	}
	return outer
}

// BeginLoad starts a snapshot of the keys under Prefixes, which Put brings.
func (e *Entities) BeginLoad(table *routes.Table) {
	e.table, e.owners = table, map[string]string{}
	e.loads++
	for _, row := range table.Rows() {
		if row.Positions != "" {
			e.owners[row.Positions] = row.Prefix
		}
	}
}

// EndLoad erases whatever the snapshot lacked.
func (e *Entities) EndLoad() {
	e.sweep(event.CauseErased, func(_ bool, load uint64) bool { return load != e.loads })
}

// Leave ends the entities that belong to the view's map, or with room set all of them.
func (e *Entities) Leave(room bool) {
	why := event.CauseLeftMap
	if room {
		why = event.CauseLeftRoom
	}
	e.sweep(why, func(mapBound bool, _ uint64) bool { return room || mapBound })
}

func (e *Entities) sweep(why event.Cause, gone func(mapBound bool, load uint64) bool) {
	for _, r := range e.inOrder() {
		if gone(r.mapBound, r.load) {
			e.destroy(r, why, event.Entry{Key: r.state.Key, Channel: r.state.Channel, Writer: r.state.Writer})
		}
	}
	for key, p := range e.positions {
		if gone(p.mapBound, p.load) {
			e.putPosition(key, event.Entry{Key: p.Key}, false)
		}
	}
}

func (e *Entities) inOrder() []*record {
	return slices.SortedFunc(maps.Values(e.records), func(a, b *record) int { return cmp.Compare(a.id, b.id) })
}

// Owns reports whether a key is an entity's, or that of its position.
func (e *Entities) Owns(key string) bool {
	if len(e.owners) == 0 {
		return false
	}
	row := e.table.Resolve(key).Row
	return row != nil && (row.Positions != "" || e.owners[row.Prefix] != "")
}

// Put takes a key's new value.
func (e *Entities) Put(entry event.Entry) {
	if !e.Owns(entry.Key) {
		return
	}
	route := e.table.Resolve(entry.Key)
	if route.Row.Positions != "" {
		e.putState(entry, route.MapScoped)
	} else {
		e.putPosition(e.owners[route.Row.Prefix]+entry.Key[len(route.Row.Prefix):], entry, route.MapScoped)
	}
}

func (e *Entities) putState(entry event.Entry, mapBound bool) {
	r, f := e.records[entry.Key], readFields(entry.Value)
	switch {
	case r != nil && entry.Value == nil:
		e.destroy(r, event.CauseErased, entry)
		return
	case entry.Value == nil:
		return
	case r != nil && r.incarnation != f.incarnation:
		e.destroy(r, event.CauseReplaced, event.Entry{Key: entry.Key, Channel: entry.Channel, Writer: entry.Writer})
		r = nil
	}
	if r == nil {
		e.lastID++
		r = &record{id: e.lastID}
		e.records[entry.Key], e.byID[r.id] = r, r
	}
	r.load, r.mapBound = e.loads, mapBound
	if equal(r.state, entry) {
		return
	}
	// A row that holds its own positions changes with every step, which is not a touch.
	touch := r.state.Value == nil || !bytes.Equal(r.state.Value, entry.Value) && e.owners[e.table.Resolve(entry.Key).Row.Prefix] == ""
	removeFrom(e.children, r.parent, r)
	r.state, r.fields, r.updated = entry, f, true
	if r.parent != "" {
		addTo(e.children, r.parent, r)
	}
	e.locate(r, true)
	e.rerank(r, touch)
}

func (e *Entities) putPosition(key string, entry event.Entry, mapBound bool) {
	if p := e.positions[key]; p != nil && equal(p.Entry, entry) {
		p.load = e.loads
		return
	}
	delete(e.positions, key)
	if entry.Value != nil {
		e.positions[key] = &position{entry, readFields(entry.Value), mapBound, e.loads}
	}
	if r := e.records[key]; r != nil {
		r.moved = true
		e.mark(r)
		e.locate(r, false)
	}
}

func (e *Entities) destroy(r *record, why event.Cause, erasure event.Entry) {
	e.tellDestroyed(r, why, erasure)
	delete(e.records, r.state.Key)
	delete(e.byID, r.id)
	removeFrom(e.children, r.parent, r)
	if r.site.known {
		removeFrom(e.residents, r.site.chunk, r)
	}
	e.tiers.remove(r)
	for child := range e.children[r.state.Key] {
		e.locate(child, false)
	}
}

func (e *Entities) mark(r *record) {
	if !r.dirty {
		r.dirty, e.dirty = true, append(e.dirty, r)
	}
}
