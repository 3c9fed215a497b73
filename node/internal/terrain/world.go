package terrain

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
)

// lookAhead is how many chunks a query that has to wait starts loading at once.
const lookAhead = 16

// maxCells bounds the places that all of one call's queries reach.
const maxCells = 1 << 18

// listFrom is the places from which a call is taken to reach far.
const listFrom = 256

var errTooWide = roles.TooLarge.Errorf("together the queries reach more than %d chunks; split the call", maxCells)

// World answers one call's queries, from one index. It is not safe for concurrent use.
type World struct {
	// Abandoned, if set, is closed once the answers are no longer wanted.
	Abandoned <-chan struct{}

	loader  *Loader
	index   Index
	size    int
	bounded bool            // the manifest has bounds
	floor   *collision.Flat // nil unless LayFloor has laid one
	places  map[chunk.Coord]*place
	edited  map[chunk.Coord]bool // all that may have cell edits, or nil if they have not been listed
	err     error
}

// place is one place in the map. It changes only between passes over the queries.
type place struct {
	Source
	flat  *collision.Flat
	load  *load
	asked bool // the loader has been
	lost  bool // it cannot be had just now
}

// World returns a map as it stands in an index.
func (l *Loader) World(ix Index) (*World, error) {
	manifest, _, err := ix.Manifest()
	return &World{loader: l, index: ix, size: manifest.ChunkSize, bounded: manifest.Bounds != nil, places: map[chunk.Coord]*place{}}, err
}

// Check refuses queries that are malformed or reach too far.
func (w *World) Check(queries []collision.Query) error {
	for i, q := range queries {
		if err := q.Check(w.size); err != nil && len(queries) > 1 {
			return roles.ReasonOf(err).Errorf("queries[%d]: %w", i, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (w *World) place(c chunk.Coord) *place {
	if w.places[c] == nil {
		if len(w.places) >= maxCells {
			w.err = cmp.Or(w.err, errTooWide)
			return &place{}
		}
		var at place
		var err error
		at.Source, err = w.source(c)
		w.places[c], w.err = &at, cmp.Or(w.err, err)
	}
	return w.places[c]
}

// source reads a place, which takes a scan for its edits. Most places have none, so a query that reaches far lists those that
// do. It tries that each time that its reach has doubled, and gives up where the list would cost more than the scans have.
func (w *World) source(c chunk.Coord) (s Source, err error) {
	if reach := len(w.places); w.edited == nil && reach >= listFrom && bits.OnesCount(uint(reach)) == 1 {
		if w.edited, err = w.index.editedPlaces(reach); err != nil {
			return s, err
		}
	}
	if w.edited != nil && !w.edited[c] {
		s.Blob, err = w.index.blobAt(c)
		return s, err
	}
	return w.loader.memo.source(w.index, c, w.size)
}

// At is collision.Chunks.
func (w *World) At(c chunk.Coord) (*collision.Flat, bool) {
	if w.isFloor(c) {
		return w.floor, true
	}
	at := w.place(c)
	if at.Written() && !at.asked && w.err == nil {
		at.asked = true
		var built *Built
		built, at.load = w.loader.startOrRebuild(w.index.Map, at.Source)
		w.take(c, at, built)
	}
	return at.flat, !at.Written() || at.flat != nil
}

func (w *World) take(c chunk.Coord, at *place, built *Built) {
	if built != nil {
		at.flat, w.err = built.Flat, cmp.Or(w.err, built.Check(c, w.size))
	}
}

// refresh takes the loads that have ended.
func (w *World) refresh() {
	for c, at := range w.places {
		if !at.Written() || at.flat != nil || at.lost {
			continue
		}
		if at.load == nil {
			at.asked = false
			continue
		}
		select {
		case <-at.load.done:
			w.take(c, at, at.load.built)
			at.lost = at.load.err != nil
		default:
		}
	}
}

// Remote asks another node. It returns at once, and later sends the answers, or nil.
type Remote func(queries []collision.Query, terrain roles.ID) <-chan []collision.Answer

// Answer answers queries that have passed Check. Until ctx ends it waits for the
// chunks that they need, or for remote, which may be nil, to answer in their stead.
func (w *World) Answer(ctx context.Context, queries []collision.Query, remote Remote) ([]collision.Answer, error) {
	world := collision.World{ChunkSize: w.size, Chunks: w}
	answers := make([]collision.Answer, len(queries))
	var open, sent []int
	for i, q := range queries {
		if w.failed() {
			return nil, w.err
		}
		answers[i] = world.Answer(q)
		if answers[i].NotReady {
			open = append(open, i)
		}
	}
	var theirs <-chan []collision.Answer
	for len(open) > 0 && w.err == nil {
		changed := w.loader.changes()
		w.refresh()
		open = slices.DeleteFunc(open, func(i int) bool {
			if answers[i].NotReady && !w.failed() {
				answers[i] = world.Answer(queries[i])
			}
			return !answers[i].NotReady
		})
		hopeful := slices.IndexFunc(open, func(i int) bool { return !w.place(answers[i].Missing).lost })
		if hopeful >= 0 {
			w.loadAhead(queries[open[hopeful]])
		}
		if len(open) > 0 && remote != nil && sent == nil && ctx.Err() == nil && !w.loader.onDisk(w.place(answers[open[max(hopeful, 0)]].Missing).Source) {
			sent = slices.Clone(open)
			asked := make([]collision.Query, len(sent))
			for j, i := range sent {
				asked[j] = queries[i]
			}
			theirs = remote(asked, w.Digest(asked))
		}
		if len(open) == 0 || hopeful < 0 && theirs == nil || w.err != nil {
			break
		}
		select {
		case <-changed:
		case got := <-theirs:
			for j, i := range sent {
				if len(got) == len(sent) && answers[i].NotReady && !got[j].NotReady {
					answers[i] = got[j]
				}
			}
			theirs = nil
		case <-ctx.Done():
			return answers, nil
		case <-w.loader.ctx.Done():
			return nil, errClosed
		}
	}
	return answers, w.err
}

// failed reports whether there is no use in going on, and if so leaves the cause in w.err.
func (w *World) failed() bool {
	select {
	case <-w.Abandoned:
		w.err = cmp.Or(w.err, roles.NotReady.Errorf("the queries took too long"))
	default:
	}
	return w.err != nil
}

func (w *World) loadAhead(q collision.Query) {
	n := 0
	for c := range q.Reach(w.size) {
		if at := w.place(c); at.Written() && at.flat == nil && w.err == nil {
			w.loader.start(w.index.Map, at.Source)
			n++
			if n == lookAhead {
				return
			}
		}
	}
}

// Digest is equal on nodes that would give these queries the same answers.
func (w *World) Digest(queries []collision.Query) roles.ID {
	hash := sha256.New()
	_ = binary.Write(hash, binary.BigEndian, [2]int32{collision.Version, int32(w.size)}) // a hash takes every write
	_ = binary.Write(hash, binary.BigEndian, w.floor != nil)
	seen := map[chunk.Coord]bool{}
	for _, q := range queries {
		if w.failed() {
			break
		}
		for c := range q.Reach(w.size) {
			if at := w.place(c); at.Written() && !seen[c] {
				seen[c] = true
				_ = binary.Write(hash, binary.BigEndian, c)
				_ = binary.Write(hash, binary.BigEndian, at.id())
			}
		}
	}
	return roles.ID(hash.Sum(nil))
}
