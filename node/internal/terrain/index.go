// Package terrain goes from a map's keys to collision: the index of its chunks,
// the loading and caching of their shapes, queries, and the sampling referee.
//
// A chunk is a blob with cell edits laid over it, which together are its Source. What
// is cached goes by that, and every call reads the index from one snapshot. So nothing
// needs invalidating, and a chunk and its collision change together.
package terrain

import (
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// maxSlices is the widest box, along x, that is read a slice at a time.
const maxSlices = 256

// Box is the chunks from Min to Max, both included.
type Box struct{ Min, Max chunk.Coord }

// Everywhere holds every chunk.
var Everywhere = Box{
	chunk.Coord{-chunk.MaxCoord, -chunk.MaxCoord, -chunk.MaxCoord},
	chunk.Coord{chunk.MaxCoord, chunk.MaxCoord, chunk.MaxCoord},
}

func (b Box) holds(c chunk.Coord) bool {
	for i := range c {
		if c[i] < b.Min[i] || c[i] > b.Max[i] {
			return false
		}
	}
	return true
}

// Index is one map's chunks at one instant. The zero Index has none.
type Index struct {
	Map   string
	snap  *state.Snapshot
	scope string
}

// IndexOf returns a map's index, which is good for as long as snap is held.
func IndexOf(snap *state.Snapshot, mapID string) Index {
	return Index{mapID, snap, cells.ScopeOf(snap.Members.Table, mapID)}
}

// Release releases the snapshot.
func (ix Index) Release() {
	if ix.snap != nil {
		ix.snap.Release()
	}
}

func (ix Index) get(key string) (value.Value, error) {
	rec, err := ix.Record(key)
	return rec.Value, err
}

// Record returns the write that holds one of the index's keys.
func (ix Index) Record(key string) (state.Record, error) {
	if ix.snap == nil {
		return state.Record{}, nil
	}
	rec, _, err := ix.snap.Get(ix.scope, key)
	return rec, err
}

// Manifest returns the map's manifest, or the default one and false.
func (ix Index) Manifest() (m chunk.Manifest, written bool, err error) {
	v, err := ix.get(chunk.ManifestKey)
	if err != nil || v == nil {
		return chunk.Manifest{ChunkSize: chunk.DefaultSize}, false, err
	}
	if m, err = chunk.ParseManifest(v); err != nil {
		err = roles.Invalid.Errorf("%s in the map %q: %w", chunk.ManifestKey, ix.Map, err)
	}
	return m, true, err
}

// Described returns the map's manifest, and whether the map has either a written one or any chunk.
func (ix Index) Described() (m chunk.Manifest, exists bool, err error) {
	m, written, err := ix.Manifest()
	if err != nil || written {
		return m, written, err
	}
	empty, err := ix.Empty()
	return m, !empty, err
}

// blobAt returns the blob that a place links to, or zero.
func (ix Index) blobAt(c chunk.Coord) (id blob.ID, err error) {
	v, err := ix.get(c.Key())
	if err != nil || v == nil {
		return id, err
	}
	id, ok := linkIn(v)
	if !ok {
		return id, roles.Invalid.Errorf("%s in the map %q holds %.60s, which is not a link to a chunk; put a chunk there, or erase it", c.Key(), ix.Map, v.String())
	}
	return id, nil
}

func linkIn(v value.Value) (blob.ID, bool) {
	var l value.Link
	if l.UnmarshalCBOR(v) != nil {
		return blob.ID{}, false
	}
	id, err := blob.Of(l)
	return id, err == nil
}

// Scan visits the blobs that are linked in a box, in no useful order, until visit returns false.
func (ix Index) Scan(box Box, visit func(chunk.Coord, blob.ID) bool) error {
	return ix.scanKeys(box, func(c chunk.Coord, v value.Value) bool {
		id, ok := linkIn(v)
		return !ok || visit(c, id)
	})
}

// scanKeys is Scan with the values as they are, links or not.
func (ix Index) scanKeys(box Box, visit func(chunk.Coord, value.Value) bool) error {
	more := true
	for _, prefix := range ix.prefixes(chunk.KeyPrefix, box) {
		err := ix.snap.Scan(ix.scope, prefix, "", func(rec state.Record) bool {
			if c, ok := chunk.ParseKey(rec.Key); ok && rec.Value != nil && box.holds(c) {
				more = visit(c, rec.Value)
			}
			return more
		})
		if err != nil || !more {
			return err
		}
	}
	return nil
}

// Empty reports whether the map has no chunk at all.
func (ix Index) Empty() (bool, error) {
	empty := true
	err := ix.scanKeys(Everywhere, func(chunk.Coord, value.Value) bool {
		empty = false
		return false
	})
	if err != nil || !empty {
		return empty, err
	}
	err = ix.scanEdits(Everywhere, func(e cells.Edits) bool {
		empty = e.Empty()
		return empty
	})
	return empty, err
}
