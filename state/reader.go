package state

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/state/checkpoint"
)

// records is the store as a snapshot has it, or as an update does.
type records interface {
	Get(key []byte) ([]byte, error)
	Scan(prefix, from []byte, visit func(key, value []byte) bool) error
}

// reader puts slots together from their three sources: their own records, the checkpoints, and the erases of prefixes.
// It keeps the first failure, and reads nothing in place of what it could not read.
type reader struct {
	records
	*ground
	space keyspace
	asOf  int64 // see Expiry
	err   error
}

func (r *reader) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *reader) get(key []byte) []byte {
	raw, err := r.Get(key)
	r.fail(err)
	return raw
}

func (r *reader) slot(p place) slot {
	table := byte(tableSlots)
	raw := r.get(r.space.scoped(table, p.mapID, p.key))
	if raw == nil && r.Graves {
		table = tableGraves
		raw = r.get(r.space.scoped(table, p.mapID, p.key))
	}
	s := r.decode(table, raw)
	for _, l := range r.layers {
		if position := p.position(); !r.lookUp(&s, l, l.Live, position) {
			r.lookUp(&s, l, l.Tombstones, position)
		}
	}
	r.finish(p, &s)
	return s
}

func (r *reader) decode(table byte, raw []byte) slot {
	s, err := decodeSlot(raw)
	r.fail(err)
	if s.asOf = r.asOf; raw != nil {
		s.table = table
	}
	return s
}

// lookUp lays what some of a layer's pages say of a key beneath its slot, and reports whether they have it.
func (r *reader) lookUp(s *slot, l *layer, pages []checkpoint.Page, position string) bool {
	page := checkpoint.Covering(pages, position)
	if page == nil {
		return false
	}
	raw := r.page(l, page)
	if raw == nil { // it has yet to come, and a write made meanwhile must beat whatever it holds
		s.lay().unknown = max(s.under().unknown, Version(page.Newest))
		return false
	}
	e, found := page.Find(raw, position)
	if found {
		s.restate(l, e)
	}
	return found
}

// page returns nil for one that a partial layer lacks.
func (r *reader) page(l *layer, page *checkpoint.Page) []byte {
	if raw := l.cache.get(page); raw != nil {
		return raw
	}
	raw := r.get(r.space.key(tableRestated, page.ID[:]...))
	switch {
	case l.Partial: // whether it has the page depends on the snapshot, so nothing is cached
	case raw == nil:
		r.fail(errDamaged)
	default:
		l.cache.put(page, raw)
	}
	return raw
}

func (s *slot) lay() *beneath {
	if s.beneath == nil {
		s.beneath = new(beneath)
	}
	return s.beneath
}

// restate lays one checkpoint's entry beneath the slot. With several checkpoints, the newest of each write counts.
func (s *slot) restate(l *layer, e checkpoint.Entry) {
	b := s.lay()
	if e.Version != 0 {
		b.restated = better(b.restated, l.setIn(e))
		b.final = b.restated.writerVersion
	}
	others := b.tallies
	for restated := range e.Tallies {
		t := l.tallyOf(restated)
		if at := slices.IndexFunc(others, t.same); at < 0 {
			b.tallies = append(b.tallies, t)
		} else if t.beats(b.tallies[at].writerVersion) {
			b.tallies[at] = t
		}
	}
}

// finish is the last step in reading a slot, once the checkpoints' entries are beneath it.
func (r *reader) finish(p place, s *slot) {
	if erased := r.prefixes.over(p); erased.newest.version != 0 {
		b := s.lay()
		b.prefix = erased.newest
		if erased.final.beats(b.final) {
			b.final = erased.final
		}
	}
	if s.isCounter() && (s.spilled == 0 || s.counted != r.sumsKey(s)) {
		r.sum(p, s)
	}
}
