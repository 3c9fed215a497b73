package state

import (
	"iter"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/state/checkpoint"
)

// route says which slots a walk visits. Its strings are positions.
type route struct {
	prefix, from string
	reverse      bool
	// erased asks for the keys that have no value too. Without it some of those come all the same, but not so many that they cost.
	erased bool
	// sliced has the walk also visit, with a nil slot, some of the places at which the store has a deleted record.
	// They cost time too, and there may be a million in a row, so a chore must be able to end its slice among them.
	sliced bool
}

func (rt route) before(a, b string) bool {
	if rt.reverse {
		return a > b
	}
	return a < b
}

// walk visits slots in order until visit returns false: a merge join of the stored ones with the checkpoints' pages.
// It reads a snapshot, and never an update. A slot is good only during its visit.
func (s *Snapshot) walk(rt route, visit func(place, *slot) bool) error {
	w := &walker{reader: s.reader(), route: rt, visit: visit}
	scan := s.kv.ScanBounded
	if rt.reverse {
		scan = s.kv.ScanReverse
	} else {
		w.from = max(rt.from, rt.prefix)
	}
	stored := func(table byte, yield func(position string, raw []byte) bool) {
		w.fail(scan(w.space.at(table, w.prefix), w.space.at(table, w.from), func(key, raw []byte) bool { return yield(positionIn(key), raw) }))
	}
	if w.Graves && (rt.erased || w.inFlux(w.asOf)) {
		next, stop := iter.Pull2(func(yield func(string, []byte) bool) { stored(tableGraves, yield) })
		defer stop()
		w.graves = &graveCursor{next: next}
		w.graves.advance()
	}
	for _, l := range w.layers {
		w.pages = append(w.pages, w.openPages(l, l.Live))
		if rt.erased {
			w.pages = append(w.pages, w.openPages(l, l.Tombstones))
		}
	}
	more := true
	stored(tableSlots, func(position string, raw []byte) bool {
		if more = w.emitUpTo(position); more && raw == nil {
			more = w.pass(position)
		} else if more {
			more = w.emit(position, tableSlots, raw)
		}
		return more
	})
	if more {
		w.emitUpTo("")
	}
	return w.err
}

type walker struct {
	reader
	route
	visit  func(place, *slot) bool
	graves *graveCursor // or nil
	pages  []*pageCursor
	slot   slot
}

// emitUpTo visits the keys before a position, or with "" all that are left, which the table of slots lacks.
func (w *walker) emitUpTo(end string) bool {
	for {
		first := end
		if g := w.graves; g != nil && g.position != "" && (first == "" || w.before(g.position, first)) {
			first = g.position
		}
		for _, c := range w.pages {
			if len(c.entries) > 0 && (first == "" || w.before(c.entries[0].Position, first)) {
				first = c.entries[0].Position
			}
		}
		if g := w.graves; g != nil && first != "" && g.position == first && g.raw == nil {
			if g.advance(); !w.pass(first) {
				return false
			}
			continue
		}
		if first == end {
			return true
		}
		if !w.emit(first, tableGraves, nil) {
			return false
		}
	}
}

// pass is at a deleted record. All that comes before it has been visited, and nothing at it.
func (w *walker) pass(position string) bool { return !w.sliced || w.visit(placeAt(position), nil) }

func (w *walker) emit(position string, table byte, raw []byte) bool {
	if g := w.graves; g != nil && g.position == position {
		raw = g.raw
		defer g.advance()
	}
	p, s := placeAt(position), &w.slot
	*s = w.decode(table, raw)
	// A slot that has been swept holds no write that a tombstone beats.
	needsTombstones := !w.erased && (len(w.layers) > 1 || w.inFlux(w.asOf) || raw != nil && len(s.versions) == 0)
	for _, c := range w.pages {
		if len(c.entries) > 0 && c.entries[0].Position == position {
			s.restate(c.layer, c.entries[0])
			c.entries = c.entries[1:]
			w.fill(c)
		} else if needsTombstones {
			w.lookUp(s, c.layer, c.layer.Tombstones, position)
		}
	}
	w.finish(p, s)
	return w.err == nil && w.visit(p, s)
}

type graveCursor struct {
	next     func() (string, []byte, bool)
	position string // "" at the end
	raw      []byte // nil at a deleted record
}

func (c *graveCursor) advance() { c.position, c.raw, _ = c.next() }

// pageCursor reads one list of a layer's pages.
type pageCursor struct {
	layer   *layer
	pages   []checkpoint.Page  // those that are left
	entries []checkpoint.Entry // likewise, of the page before them, in the order of the walk
}

func (w *walker) openPages(l *layer, pages []checkpoint.Page) *pageCursor {
	at := checkpoint.Seek(pages, w.from)
	c := &pageCursor{layer: l, pages: pages[at:]}
	if w.reverse {
		c.pages = pages[:min(at+1, len(pages))]
	}
	w.fill(c)
	return c
}

// fill reads pages until the cursor has an entry, or is past the walk's prefix.
func (w *walker) fill(c *pageCursor) {
	for len(c.entries) == 0 && len(c.pages) > 0 {
		var page *checkpoint.Page
		var near string
		if w.reverse {
			page, c.pages = &c.pages[len(c.pages)-1], c.pages[:len(c.pages)-1]
			near = string(page.Last)
		} else {
			page, c.pages = &c.pages[0], c.pages[1:]
			near = string(page.First)
		}
		if w.before(w.prefix, near) && !strings.HasPrefix(near, w.prefix) {
			c.pages = nil
			return
		}
		if !w.erased && w.prefixes.hide(page) {
			continue
		}
		c.entries = page.Entries(w.page(c.layer, page), w.prefix)
		if w.reverse {
			slices.Reverse(c.entries)
		}
		for len(c.entries) > 0 && w.before(c.entries[0].Position, w.from) {
			c.entries = c.entries[1:]
		}
	}
}
