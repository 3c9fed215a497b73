package cells

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// stamp orders the edits of one chunk, as a hybrid logical clock does. It is microseconds since 1970 on
// the writer's clock, or one more than the highest that the writer had seen in the chunk if that is later.
type stamp uint64

// maxLead is how far a stamp may be ahead of the version of the write that holds it. The log bounds
// versions, so no member can use up the stamps, and there is always room above the highest.
const maxLead = stamp(200 * 365 * 24 * time.Hour / time.Microsecond)

// span is the stamps from first to last, both included.
type span struct{ first, last stamp }

func (w *writer) span(s span) {
	w.uint(uint64(s.first))
	w.uint(uint64(s.last - s.first))
}

func (r *reader) span(version state.Version) (s span) {
	limit := uint64(version) + uint64(maxLead)
	s.first = stamp(r.uint(limit))
	s.last = s.first + stamp(r.uint(limit-uint64(s.first)))
	return s
}

// edit is one write to one cell. The edits that one call makes in a chunk share a stamp and a layer, and are called a stroke.
type edit struct {
	stamp stamp
	cell  uint32 // x + size*(z + size*y), from the chunk's lowest corner
	tile  uint16 // 0 digs, and n is tiles[n-1]
	layer uint8  // 0 is all of the cell, and n is layers[n-1]
}

// placeOf returns where an edit's cell lies in a chunk of some size.
func placeOf(cell uint32, size int) [3]int {
	row := cell / uint32(size)
	return [3]int{int(cell % uint32(size)), int(row / uint32(size)), int(row % uint32(size))}
}

// witness says that the writer of a stroke had seen another series' edits of the same cells, up to a stamp.
// Together a stroke's witnesses are its version vector. They decide nothing about who wins, only about who is told (loss.go).
type witness struct {
	stroke stamp
	series Series
	upTo   stamp
}

// maxWitnesses bounds those of one stroke. If it has this many, it counts as having seen all that is older than they are.
const maxWitnesses = 8

// patch is some edits of one chunk.
type patch struct {
	size      int      // the chunk's edge
	layers    []string // their names
	tiles     []string // in their binary form
	edits     []edit   // oldest first, and by cell within a stroke
	witnesses []witness
}

// header is what can be known of a stored patch without reading its edits.
type header struct {
	size int
	span
}

func (r *reader) header(version state.Version) header {
	return header{int(r.uint(chunk.MaxSize)), r.span(version)}
}

// encode returns the value of a patch that has only one series' edits, or nil if it has none.
func (p *patch) encode() value.Value {
	if len(p.edits) == 0 {
		return nil
	}
	w := make(writer, 0, 64+2*len(p.edits))
	w.uint(uint64(p.size))
	w.span(span{p.edits[0].stamp, p.edits[len(p.edits)-1].stamp})
	w.texts(p.layers)
	w.texts(p.tiles)
	previous, witnesses := edit{stamp: p.edits[0].stamp}, p.witnesses
	for rest := p.edits; len(rest) > 0; {
		var stroke []edit
		var seen []witness
		at := rest[0].stamp
		stroke, rest = cutWhile(rest, func(e edit) bool { return e.stamp == at })
		_, witnesses = cutWhile(witnesses, func(w witness) bool { return w.stroke < at })
		seen, witnesses = cutWhile(witnesses, func(w witness) bool { return w.stroke == at })

		w.uint(uint64(at - previous.stamp))
		w.uint(uint64(stroke[0].layer)*(maxWitnesses+1) + uint64(len(seen)))
		for _, s := range seen {
			w.series(s.series)
			w.uint(uint64(at - s.upTo))
		}
		w.uint(uint64(len(stroke)))
		previous.cell = 0
		for _, e := range stroke {
			if step := uint64(e.cell-previous.cell) << 1; e.tile == previous.tile {
				w.uint(step)
			} else {
				w.uint(step | 1)
				w.uint(uint64(e.tile))
			}
			previous = e
		}
	}
	return w.value()
}

// cutWhile splits a list ahead of its first item that fails the test.
func cutWhile[T any](list []T, test func(T) bool) (head, rest []T) {
	n := 0
	for n < len(list) && test(list[n]) {
		n++
	}
	return list[:n], list[n:]
}

// decodeTables reads a patch as far as its layers and tiles.
func (r *reader) decodeTables(version state.Version) (*patch, header) {
	h := r.header(version)
	return &patch{size: h.size, layers: r.texts(maxLayers, maxLayerName), tiles: r.texts(maxTilesRead, maxTileSize)}, h
}

// decodePatch returns nil for a value that is no patch. Every edit takes at least a byte, so its time follows the value's size.
func decodePatch(rec state.Record) *patch {
	r := readerOf(rec.Value)
	p, h := r.decodeTables(rec.Version)
	r.require(!slices.ContainsFunc(p.layers, func(name string) bool { return name == "" || !utf8.ValidString(name) }))
	r.require(!slices.ContainsFunc(p.tiles, func(tile string) bool {
		_, err := chunk.DecodeTile([]byte(tile))
		return err != nil
	}))
	volume, e := uint64(h.size*h.size*h.size), edit{stamp: h.first}
	p.edits = make([]edit, 0, len(r.data)/4)
	for len(r.data) > 0 {
		step := stamp(r.uint(uint64(h.last - e.stamp)))
		r.require((step == 0) == (len(p.edits) == 0))
		kind := r.uint(uint64(len(p.layers))*(maxWitnesses+1) + maxWitnesses)
		e.stamp, e.layer, e.cell = e.stamp+step, uint8(kind/(maxWitnesses+1)), 0
		for range kind % (maxWitnesses + 1) {
			p.witnesses = append(p.witnesses, witness{e.stamp, r.series(), e.stamp - stamp(r.uint(uint64(e.stamp)))})
		}
		count := r.count(MaxCells)
		r.require(count > 0)
		for i := range count {
			step := r.uint(2 * volume)
			if step&1 != 0 {
				e.tile = uint16(r.uint(uint64(len(p.tiles))))
			}
			e.cell += uint32(step >> 1)
			r.require(uint64(e.cell) < volume && (step > 1 || i == 0))
			p.edits = append(p.edits, e)
		}
	}
	if r.failed || len(p.edits) == 0 || e.stamp != h.last {
		return nil
	}
	return p
}
