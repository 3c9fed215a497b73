package interest

import (
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/state/chunk"
)

// maxDepth bounds a chain of parents. It is also how a cycle of them comes to be nowhere.
const maxDepth = 32

// site is where an entity is, as far as that is known. One with a parent is where its parent is.
type site struct {
	known  bool
	chunk  chunk.Coord
	depth  int
	parent uint64
}

// SetChunkSize takes the edge of the map's chunks.
func (e *Entities) SetChunkSize(size int) {
	if size != e.chunkSize {
		e.chunkSize = size
		for _, r := range e.records {
			e.locate(r, false)
		}
	}
}

// SetLoaded takes what the view now has of a chunk.
func (e *Entities) SetLoaded(at chunk.Coord, detail event.Detail) {
	e.loaded[at] = detail
	if detail == 0 {
		delete(e.loaded, at)
	}
	for r := range e.residents[at] {
		e.rerank(r, false)
	}
}

// point returns where an entity with no parent is: at its position, unless that
// is another incarnation's, or else where its state says.
func (e *Entities) point(r *record) (point [3]float64, ok bool) {
	if p := e.positions[r.state.Key]; p != nil && p.located && (p.incarnation == "" || p.incarnation == r.incarnation) {
		return p.point, true
	}
	return r.point, r.located
}

// locate brings an entity's site up to date, and then those of whatever it carries.
func (e *Entities) locate(r *record, always bool) {
	var now site
	if parent := e.records[r.parent]; parent != nil {
		now.parent = parent.id
		if parent.site.known && parent.site.depth < maxDepth {
			now = site{true, parent.site.chunk, parent.site.depth + 1, parent.id}
		}
	} else if point, ok := e.point(r); ok && r.parent == "" {
		if at := chunk.CoordOf(point, e.chunkSize); at.Valid() {
			now = site{known: true, chunk: at}
		}
	}
	if now == r.site && !always {
		return
	}
	if r.site.known {
		removeFrom(e.residents, r.site.chunk, r)
	}
	r.site = now
	if now.known {
		addTo(e.residents, now.chunk, r)
	}
	e.rerank(r, false)
	for child := range e.children[r.state.Key] {
		e.locate(child, false)
	}
}
