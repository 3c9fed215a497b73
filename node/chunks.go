package node

import (
	"context"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
	"github.com/worldnode/worldnode/state/value"
)

// sizesTimeout bounds the wait for other members to say how large the chunks are that this node lacks.
const sizesTimeout = 2 * time.Second

// Chunk is an entry of a map's index.
type Chunk struct {
	Coord chunk.Coord
	Link  value.Link
	Size  int64 // in bytes; 0 if that is not known
}

// Manifest returns a map's manifest. A map with chunks and none has the default
// one, and a map with neither gives ErrNotFound.
func (r *Room) Manifest(ctx context.Context, mapID string) (chunk.Manifest, error) {
	index, err := r.terrain.Index(ctx, mapID, true)
	if err != nil {
		return chunk.Manifest{}, err
	}
	defer index.Release()
	m, exists, err := index.Described()
	if err == nil && !exists {
		err = ErrNotFound.Errorf("the map %q has no manifest and no chunks; import a map file, or put a chunk", mapID)
	}
	return m, err
}

// Chunks returns a map's written chunks from lowest to highest, both included, in order. One that has
// cell edits is stored as a blob of its own, like any that PutBlob is given, and its Link names that.
func (r *Room) Chunks(ctx context.Context, mapID string, lowest, highest chunk.Coord) (all []Chunk, err error) {
	if !lowest.Valid() || !highest.Valid() || lowest[0] > highest[0] || lowest[1] > highest[1] || lowest[2] > highest[2] {
		return nil, ErrInvalid.Errorf("%s to %s is not a box of chunks: give the lower bound first on every axis, within ±%d", lowest, highest, chunk.MaxCoord)
	}
	index, err := r.terrain.Index(ctx, mapID, true)
	if err != nil {
		return nil, err
	}
	sources, err := index.Sources(terrain.Box{Min: lowest, Max: highest})
	index.Release()
	if err != nil {
		return nil, err
	}
	var lacking []blob.ID
	var at []int
	for c, source := range sources {
		id, err := r.terrain.loader.Identify(ctx, mapID, source)
		if err != nil {
			return nil, err
		}
		if _, err := r.terrain.loader.Store(id); err != nil {
			r.log.Debug("an edited chunk was listed and not stored", "err", err)
		}
		size, held := r.blobs.Size(id)
		if !held {
			lacking, at = append(lacking, id), append(at, len(all))
		}
		all = append(all, Chunk{c, id.Link(), size})
	}
	if r.driver.Mesh != nil && len(lacking) > 0 {
		ctx, cancel := context.WithTimeout(ctx, sizesTimeout)
		defer cancel()
		sizes := r.driver.Mesh.Blobs().Sizes(ctx, lacking, r.blobs.likelyHolder(mapID))
		for i, id := range lacking {
			all[at[i]].Size = sizes[id]
		}
	}
	slices.SortFunc(all, func(a, b Chunk) int { return a.Coord.Compare(b.Coord) })
	return all, nil
}

// ChunkAt returns the link to the chunk at a place. An unwritten one, which is empty, gives ErrNotFound.
// If the chunk has cell edits, the link names the bytes that it has with those, which only this node can read, and only for a while.
func (r *Room) ChunkAt(ctx context.Context, mapID string, at chunk.Coord) (value.Link, error) {
	index, err := r.terrain.Index(ctx, mapID, true)
	if err != nil {
		return value.Link{}, err
	}
	defer index.Release()
	link, written, err := r.terrain.linkAt(ctx, at)(index)
	if err == nil && !written {
		err = ErrNotFound.Errorf("the map %q has no chunk at %s, so it is empty there", mapID, at)
	}
	return link, err
}

// ReadChunk returns the bytes of one of a map's chunks, for chunk.Decode. It
// fetches them if need be, and gives ErrNotReady if no member that has them is online.
func (r *Room) ReadChunk(ctx context.Context, mapID string, link value.Link) ([]byte, error) {
	id, err := blob.Of(link)
	if err != nil {
		return nil, err
	}
	return r.terrain.loader.Read(ctx, mapID, id)
}

// Collision is ReadChunk for the chunk's shapes.
func (r *Room) Collision(ctx context.Context, mapID string, link value.Link) (*collision.Flat, error) {
	id, err := blob.Of(link)
	if err != nil {
		return nil, err
	}
	built, err := r.terrain.loader.Load(ctx, mapID, terrain.Source{Blob: id})
	if err != nil {
		return nil, err
	}
	return built.Flat, built.Err
}

// Content is what LoadContent has loaded.
type Content struct {
	// Written is whether the map has any chunk, near its spawn or not.
	Written        bool
	Chunks, Shapes int
	// Problem is why a chunk there is not among them: it is no chunk, or not of the map's size.
	Problem error
}

// LoadContent fetches the chunks around a map's spawn and builds their
// collision. With ErrNotReady, the map or some of those chunks have yet to arrive.
func (r *Room) LoadContent(ctx context.Context, mapID string) (c Content, err error) {
	index, err := r.terrain.Index(ctx, mapID, true)
	if err != nil {
		return c, err
	}
	spawn, err := r.terrain.loader.LoadSpawn(ctx, index)
	return Content(spawn), err
}
