package node

import (
	"cmp"
	"context"
	"errors"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// MaxChunks is the most that one call to ReplaceChunks takes.
const MaxChunks = terrain.MaxChunks

// maxEditTries bounds how often a conditional edit starts again because another write got in ahead of it.
const maxEditTries = 8

var errEditOvertaken = ErrConflict.Errorf("others keep writing there, and nothing was changed; read it again, and try again")

// Condition says whether an edit may replace what is there. If it says no, the edit
// changes nothing and gives ErrConflict. If it says yes, no other write reaches that
// place on this node before the edit does. It may be asked more than once, and must
// not edit the room's maps. A nil Condition always holds.
type Condition[T any] func(current T, exists bool) bool

// SetManifest writes a map's manifest. The chunk size cannot change while the map has chunks.
func (r *Room) SetManifest(ctx context.Context, mapID string, m chunk.Manifest) error {
	return r.SetManifestIf(ctx, mapID, m, nil)
}

// SetManifestIf is SetManifest on a condition, which is given what Manifest would return.
func (r *Room) SetManifestIf(ctx context.Context, mapID string, m chunk.Manifest, when Condition[chunk.Manifest]) error {
	return r.terrain.setManifest(ctx, nil, mapID, m, when)
}

func (t *roomTerrain) setManifest(ctx context.Context, guest *roles.Identity, mapID string, m chunk.Manifest, when Condition[chunk.Manifest]) error {
	edit, err := terrain.SetManifest(m)
	if err != nil {
		return err
	}
	return t.edit(ctx, mapID, mapEdit{guest, chunk.ManifestKey, when.on(terrain.Index.Described), edit})
}

// PutChunk stores an encoded chunk, and links a place in a map to it. That drops the cell edits
// there that this node has, as every replacement of a chunk does. It is refused unless it has the map's chunk size and its collision can be built.
func (r *Room) PutChunk(ctx context.Context, mapID string, at chunk.Coord, data []byte) (Chunk, error) {
	return r.PutChunkIf(ctx, mapID, at, data, nil)
}

// PutChunkIf is PutChunk on a condition, which is given the link to the chunk that is there.
func (r *Room) PutChunkIf(ctx context.Context, mapID string, at chunk.Coord, data []byte, when Condition[value.Link]) (Chunk, error) {
	return r.terrain.putChunk(ctx, nil, mapID, at, data, when)
}

func (t *roomTerrain) putChunk(ctx context.Context, guest *roles.Identity, mapID string, at chunk.Coord, data []byte, when Condition[value.Link]) (c Chunk, err error) {
	put := t.loader.Put(at, data, func(id blob.ID, size int64) { c = Chunk{at, id.Link(), size} })
	if err := t.edit(ctx, mapID, mapEdit{guest, at.Key(), when.on(t.linkAt(ctx, at)), put}); err != nil {
		return Chunk{}, err
	}
	return c, nil
}

// EraseChunk makes a place in a map empty.
func (r *Room) EraseChunk(ctx context.Context, mapID string, at chunk.Coord) error {
	return r.EraseChunkIf(ctx, mapID, at, nil)
}

// EraseChunkIf is EraseChunk on a condition, as for PutChunkIf.
func (r *Room) EraseChunkIf(ctx context.Context, mapID string, at chunk.Coord, when Condition[value.Link]) error {
	return r.terrain.eraseChunk(ctx, nil, mapID, at, when)
}

func (t *roomTerrain) eraseChunk(ctx context.Context, guest *roles.Identity, mapID string, at chunk.Coord, when Condition[value.Link]) error {
	return t.edit(ctx, mapID, mapEdit{guest, at.Key(), when.on(t.linkAt(ctx, at)), terrain.Erase(at)})
}

// ReplaceChunks gives a map this manifest and exactly these chunks, whose blobs
// have been put, in one write to the disk or none. On other members the map is not ready
// until all of it has come.
func (r *Room) ReplaceChunks(ctx context.Context, mapID string, m chunk.Manifest, chunks []Chunk) error {
	placed := make([]terrain.Placed, len(chunks))
	for i, c := range chunks {
		placed[i] = terrain.Placed{Coord: c.Coord, Link: c.Link}
	}
	edit, err := r.terrain.loader.Replacement(ctx, m, placed)
	if err != nil {
		return err
	}
	return r.terrain.edit(ctx, mapID, mapEdit{key: chunk.ManifestKey, writes: edit})
}

// mapEdit is a change to a map's index.
type mapEdit struct {
	guest  *roles.Identity                   // who makes it, or nil for this node
	key    string                            // one that it is sure to write, and the one that its condition is about
	holds  func(terrain.Index) (bool, error) // its condition, or nil
	writes terrain.Edit
}

// on returns the condition as a question about an index, from which read takes what the condition is given.
func (when Condition[T]) on(read func(terrain.Index) (T, bool, error)) func(terrain.Index) (bool, error) {
	if when == nil {
		return nil
	}
	return func(index terrain.Index) (bool, error) {
		current, exists, err := read(index)
		return err == nil && when(current, exists), err
	}
}

// linkAt returns what reads the link to the chunk at a place, with its cell edits, and whether there is one.
func (t *roomTerrain) linkAt(ctx context.Context, at chunk.Coord) func(terrain.Index) (value.Link, bool, error) {
	return func(index terrain.Index) (value.Link, bool, error) {
		source, err := index.Source(at)
		if err != nil || !source.Written() {
			return value.Link{}, false, err
		}
		id, err := t.loader.Identify(ctx, index.Map, source)
		if err != nil {
			return value.Link{}, false, err
		}
		return id.Link(), true, nil
	}
}

// plan returns the edit's commits, and the write that its condition has seen.
func (e mapEdit) plan(index terrain.Index, by cells.Series) (batches [][]state.Write, seen state.Record, err error) {
	if e.holds != nil {
		if seen, err = index.Record(e.key); err != nil {
			return nil, seen, err
		}
		if holds, err := e.holds(index); err != nil {
			return nil, seen, err
		} else if !holds {
			return nil, seen, ErrConflict.Errorf("%s in the map %q is not what the write expects, and nothing was changed; read it again", e.key, index.Map)
		}
	}
	batches, err = e.writes(index, by)
	return batches, seen, err
}

// edit writes an edit's commits in one update. The edit is planned only if its maker may write its key.
//
// Planning reads a snapshot and may be slow, so it is done outside the writer. The lock keeps this
// node's other edits out meanwhile, but not a plain set or another member's commit. So the writer
// makes sure that the write which a condition saw still holds the key, and otherwise the edit starts again.
func (t *roomTerrain) edit(ctx context.Context, mapID string, edit mapEdit) (err error) {
	t.editing.Lock()
	defer t.editing.Unlock()
	by := t.driver.Unlocked().SessionOf(edit.guest)
	for range maxEditTries {
		if err = t.tryEdit(ctx, by, mapID, edit); !errors.Is(err, errEditOvertaken) {
			break
		}
	}
	if err != nil {
		t.driver.Unlocked().Keys.Refuse(by.Member, mapID, edit.key, err)
	}
	return err
}

func (t *roomTerrain) tryEdit(ctx context.Context, by *keyspace.Session, mapID string, edit mapEdit) error {
	index, err := t.Index(ctx, mapID, false)
	if err != nil {
		return err
	}
	var batches [][]state.Write
	var seen state.Record
	if err = t.canStore(by, mapID, edit.key); err == nil {
		batches, seen, err = edit.plan(index, by.Series())
	}
	index.Release()
	if err != nil {
		return err
	}
	return t.driver.UpdateAs(ctx, edit.guest, func(u *state.Update) error {
		if edit.holds != nil && !u.Holds(seen) {
			return errEditOvertaken
		}
		for _, step := range [...]func(state.Call) error{u.Admits, u.Write} { // all are checked first, or some might be applied
			for _, batch := range batches {
				if err := step(state.Call{Map: mapID, Writes: batch}); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// canStore returns why a session cannot write a key of a map's index, or nil.
func (t *roomTerrain) canStore(by *keyspace.Session, mapID, key string) error {
	return cmp.Or(t.driver.Check(), driver.Query(t.driver, func(e *engine.Engine) error {
		if e.Presence.Members().Table.Resolve(key).Channel()&routes.Durable == 0 {
			return ErrInvalid.Errorf("the room's route table does not store %q; give it a durable row for the prefix %q, as the default table has", key, chunk.KeyPrefix)
		}
		return by.CanStore(e.Keys.Scope(mapID, key), key)
	}))
}
