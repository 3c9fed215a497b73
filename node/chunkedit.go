package node

import (
	"bytes"
	"context"
	"math/rand/v2"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// MaxChunks is the most that one call to ReplaceChunks takes.
const MaxChunks = 1 << 18

// SetManifest writes a map's manifest. The chunk size cannot change while the map has chunks.
func (r *Room) SetManifest(ctx context.Context, mapID string, m chunk.Manifest) error {
	v, err := m.Value()
	if err != nil {
		return err
	}
	return r.editMap(ctx, mapID, func(index terrain.Index) ([][]state.Write, error) {
		old, _, oldErr := index.Manifest()
		empty, err := index.Empty()
		if err == nil && oldErr == nil && !empty && old.ChunkSize != m.ChunkSize {
			err = ErrInvalid.Errorf("the map's chunks are %d m wide, so its chunk_size cannot become %d; replace them all, as an import does", old.ChunkSize, m.ChunkSize)
		}
		return [][]state.Write{{{Key: chunk.ManifestKey, Value: v}}}, err
	})
}

// PutChunk stores an encoded chunk, and links a place in a map to it. It is
// refused unless it has the map's chunk size and its collision can be built.
func (r *Room) PutChunk(ctx context.Context, mapID string, at chunk.Coord, data []byte) (c Chunk, err error) {
	err = r.editMap(ctx, mapID, func(index terrain.Index) ([][]state.Write, error) {
		m, _, err := index.Manifest()
		if err == nil {
			err = checkCoord(at)
		}
		if err != nil {
			return nil, err
		}
		built := terrain.Build(data)
		if err := built.Check(at, m.ChunkSize); err != nil {
			return nil, err
		}
		id, size, err := r.blobs.Put(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		r.terrain.Keep(id, built)
		c = Chunk{at, id.Link(), size}
		return [][]state.Write{{linkWrite(at, id)}}, nil
	})
	return c, err
}

// EraseChunk makes a place in a map empty.
func (r *Room) EraseChunk(ctx context.Context, mapID string, at chunk.Coord) error {
	return r.editMap(ctx, mapID, func(terrain.Index) ([][]state.Write, error) {
		return [][]state.Write{{{Key: at.Key()}}}, checkCoord(at)
	})
}

// ReplaceChunks gives a map this manifest and exactly these chunks, whose blobs
// have been put, in one write to the disk or none. On other members the map is not ready
// until all of it has come.
func (r *Room) ReplaceChunks(ctx context.Context, mapID string, m chunk.Manifest, chunks []Chunk) error {
	manifest, err := m.Value()
	if err != nil {
		return err
	}
	wanted, err := placesOf(chunks)
	if err != nil {
		return err
	}
	return r.editMap(ctx, mapID, func(index terrain.Index) ([][]state.Write, error) {
		if err := r.checkChunks(ctx, mapID, wanted, m.ChunkSize); err != nil {
			return nil, err
		}
		writes := []state.Write{{Key: chunk.ManifestKey, Value: manifest}}
		err := index.ScanKeys(terrain.Everywhere, func(at chunk.Coord, old value.Value) bool {
			if id, stays := wanted[at]; !stays {
				writes = append(writes, state.Write{Key: at.Key()})
			} else if bytes.Equal(old, linkWrite(at, id).Value) {
				delete(wanted, at)
			}
			return true
		})
		for _, c := range chunks {
			if id, changed := wanted[c.Coord]; changed {
				writes = append(writes, linkWrite(c.Coord, id))
			}
		}
		if err != nil {
			return nil, err
		}
		return index.Batches(writes, rand.Int64N(1<<53))
	})
}

func placesOf(chunks []Chunk) (map[chunk.Coord]blob.ID, error) {
	if len(chunks) > MaxChunks {
		return nil, ErrTooLarge.Errorf("the map has %d chunks and the limit is %d; use a larger chunk size", len(chunks), MaxChunks)
	}
	places := make(map[chunk.Coord]blob.ID, len(chunks))
	for _, c := range chunks {
		if _, twice := places[c.Coord]; twice {
			return nil, ErrInvalid.Errorf("the chunk at %s is given twice", c.Coord)
		}
		id, err := blob.Of(c.Link)
		if err == nil {
			err = checkCoord(c.Coord)
		}
		if err != nil {
			return nil, err
		}
		places[c.Coord] = id
	}
	return places, nil
}

func (r *Room) checkChunks(ctx context.Context, mapID string, chunks map[chunk.Coord]blob.ID, size int) error {
	checking, stopped := errgroup.WithContext(ctx)
	checking.SetLimit(runtime.NumCPU())
	seen := map[blob.ID]bool{}
	for at, id := range chunks {
		if seen[id] || stopped.Err() != nil {
			continue
		}
		seen[id] = true
		checking.Go(func() error {
			data, err := r.terrain.Read(stopped, mapID, id)
			if err != nil {
				return err
			}
			return terrain.Build(data).Check(at, size)
		})
	}
	if err := checking.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func checkCoord(c chunk.Coord) error {
	_, err := chunk.ParseCoord(c.String())
	return err
}

func linkWrite(at chunk.Coord, id blob.ID) state.Write {
	v, _ := value.From(id.Link()) // a blob's link is always a value
	return state.Write{Key: at.Key(), Value: v}
}

// editMap writes, in one update, the commits that edit makes of a map's index. edit runs only if this node may write chunks.
func (r *Room) editMap(ctx context.Context, mapID string, edit func(terrain.Index) ([][]state.Write, error)) error {
	r.editing.Lock()
	defer r.editing.Unlock()
	index, err := r.partialIndex(ctx, mapID)
	if err != nil {
		return err
	}
	var batches [][]state.Write
	if err = r.gateChunks(r.members.Load(), mapID, state.Write{Key: chunk.ManifestKey}); err == nil {
		batches, err = edit(index)
	}
	if index.Release(); err != nil {
		return err
	}
	return r.writer.do(ctx, func(u *state.Update) error {
		if err := r.gateChunks(u.Members(), mapID, slices.Concat(batches...)...); err != nil { // all first, or some might be applied
			return err
		}
		for _, batch := range batches {
			if err := u.Write(state.Call{Map: mapID, Writes: batch}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *Room) gateChunks(members *roles.State, mapID string, writes ...state.Write) error {
	role, err := r.ownRole()
	for _, w := range writes {
		route := members.Table.Resolve(w.Key)
		if err == nil && route.Channel()&routes.Durable == 0 {
			err = ErrInvalid.Errorf("the room's route table does not store %q; give it a durable row for the prefix %q, as the default table has", w.Key, chunk.KeyPrefix)
		}
		if err == nil {
			_, err = members.Gate(roles.Writer{ID: r.node.id, Role: role}, state.ScopeOf(members.Table, mapID, w.Key), w.Key, routes.Durable)
		}
	}
	return err
}
