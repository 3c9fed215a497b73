package terrain

import (
	"fmt"
	"sync"

	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
)

// Source is what the chunk at one place is made from: a blob, cell edits, or both. The zero Source is an unwritten place.
type Source struct {
	Blob  blob.ID // zero if the place has no link
	edits *edited // nil if it has none
}

// edited is a place's cell edits, when they are not empty.
type edited struct {
	cells.Edits
	sum   blob.ID
	place blob.ID // stands for the map and the coordinate
}

func editedOf(scope string, e cells.Edits) *edited {
	if e.Empty() {
		return nil
	}
	return &edited{e, e.Sum(), blob.Hash([]byte(e.Chunk().String() + " " + scope))}
}

// Written reports whether the place has a chunk.
func (s Source) Written() bool { return s != Source{} }

// Edited reports whether the chunk is anything but its blob.
func (s Source) Edited() bool { return s.edits != nil }

// id is equal for equal sources, on every node. Unlike an edited chunk's CID, it is known without the blob.
func (s Source) id() blob.ID {
	if s.edits == nil {
		return s.Blob
	}
	return blob.Hash(append(s.Blob[:], s.edits.sum[:]...))
}

// slot is what the source is cached under. An edited chunk goes by its place, so that each edit replaces the one before.
func (s Source) slot() blob.ID {
	if s.edits == nil {
		return s.Blob
	}
	return s.edits.place
}

// Source returns what the chunk at a place is made from.
func (ix Index) Source(at chunk.Coord) (s Source, err error) {
	if s.Blob, err = ix.blobAt(at); err != nil {
		return s, err
	}
	e, err := ix.edits(at, ix.chunkSize())
	s.edits = editedOf(ix.scope, e)
	return s, err
}

// chunkSize returns 0, which no edit has, if the manifest cannot be read.
func (ix Index) chunkSize() int {
	m, _, _ := ix.Manifest()
	return m.ChunkSize
}

func (ix Index) edits(at chunk.Coord, size int) (cells.Edits, error) {
	if ix.snap == nil {
		return cells.Edits{}, nil
	}
	return cells.Read(ix.snap, ix.scope, at, size)
}

// editedPlaces returns the places that have any keys for edits, or nil if the map has more than limit such keys.
func (ix Index) editedPlaces(limit int) (places map[chunk.Coord]bool, err error) {
	places = map[chunk.Coord]bool{}
	if ix.snap == nil {
		return places, nil
	}
	err = ix.snap.Scan(ix.scope, cells.KeyPrefix, "", func(rec state.Record) bool {
		if limit--; limit < 0 {
			places = nil
		} else if key, ok := cells.ParseKey(rec.Key); ok {
			places[key.Chunk] = true
		}
		return places != nil
	})
	return places, err
}

// scanEdits visits the edits of the places in a box that have any keys for those, until visit returns false.
func (ix Index) scanEdits(box Box, visit func(cells.Edits) bool) error {
	size, more := ix.chunkSize(), true
	for _, prefix := range ix.prefixes(cells.KeyPrefix, box) {
		if err := cells.Each(ix.snap, ix.scope, prefix, size, func(e cells.Edits) bool {
			more = !box.holds(e.Chunk()) || visit(e)
			return more
		}); err != nil || !more {
			return err
		}
	}
	return nil
}

// prefixes returns those of the keys under root that can lie in a box, whose x comes next.
func (ix Index) prefixes(root string, box Box) (prefixes []string) {
	switch {
	case ix.snap == nil:
		return nil
	case int64(box.Max[0])-int64(box.Min[0]) >= maxSlices:
		return []string{root}
	}
	for x := box.Min[0]; x <= box.Max[0]; x++ {
		prefixes = append(prefixes, fmt.Sprintf("%s%d:", root, x))
	}
	return prefixes
}

// Sources returns the written places in a box.
func (ix Index) Sources(box Box) (map[chunk.Coord]Source, error) {
	all := map[chunk.Coord]Source{}
	if err := ix.Scan(box, func(at chunk.Coord, id blob.ID) bool {
		all[at] = Source{Blob: id}
		return true
	}); err != nil {
		return nil, err
	}
	return all, ix.scanEdits(box, func(e cells.Edits) bool {
		if !e.Empty() {
			all[e.Chunk()] = Source{all[e.Chunk()].Blob, editedOf(ix.scope, e)}
		}
		return true
	})
}

// memoBudget bounds the bytes of patches that an editMemo holds.
const memoBudget = 8 << 20

// editMemo spares collision queries a scan of the log for each chunk that they reach. It
// remembers what the scans have found for as long as the room's durable state stays the same.
type editMemo struct {
	mu    sync.Mutex
	of    state.Mark
	found map[memoKey]*edited
	bytes int
}

type memoKey struct {
	scope string
	at    chunk.Coord
}

// source is Index.Source for a map whose chunk size is known.
func (m *editMemo) source(ix Index, at chunk.Coord, size int) (s Source, err error) {
	if s.Blob, err = ix.blobAt(at); err != nil || ix.snap == nil {
		return s, err
	}
	key := memoKey{ix.scope, at}
	m.mu.Lock()
	m.followLocked(ix.snap)
	found, known := m.found[key]
	m.mu.Unlock()
	if known {
		return Source{s.Blob, found}, nil
	}
	e, err := ix.edits(at, size)
	if err != nil {
		return s, err
	}
	s.edits = editedOf(ix.scope, e)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.followLocked(ix.snap)
	m.found[key], m.bytes = s.edits, m.bytes+entryCost+e.Footprint()
	return s, nil
}

// followLocked forgets everything if it is not of that snapshot's state, or if there is too much of it.
func (m *editMemo) followLocked(snap *state.Snapshot) {
	if m.of != snap.Mark() || m.bytes > memoBudget {
		m.of, m.found, m.bytes = snap.Mark(), map[memoKey]*edited{}, 0
	}
}
