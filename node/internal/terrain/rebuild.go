package terrain

import (
	"cmp"
	"context"

	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
)

// This file builds the collision of edited chunks, which a player is usually waiting for.

// An edited chunk within both of these takes a few milliseconds at most, and a query rebuilds it on the spot.
const (
	quickShapes = 1 << 14
	quickBytes  = 512 << 10 // of patches
)

// startOrRebuild is start, but builds an edited chunk at once if that is sure to be quick: it has no blob, or was
// small before the edit. So a query that will not wait does not find the ground not ready after every dig.
func (l *Loader) startOrRebuild(mapID string, s Source) (*Built, *load) {
	if !s.Edited() || s.edits.Bytes() > quickBytes || l.cached(s) != nil {
		return l.start(mapID, s)
	}
	before := cmp.Or(l.cache.get(cacheKey{l.room, s.slot()}), l.cached(Source{Blob: s.Blob}))
	quick := before == nil && s.Blob == blob.ID{} || before != nil && before.Err == nil && before.Flat.Shapes() <= quickShapes
	if quick && l.onDisk(s) {
		if built, err := l.build(l.ctx, mapID, s); err == nil {
			l.keep(s, built)
			return built, nil
		}
	}
	return l.start(mapID, s)
}

func (l *Loader) onDisk(s Source) bool {
	if s.Blob == (blob.ID{}) {
		return true
	}
	_, held := l.blobs.Size(s.Blob)
	return held
}

// buildEdited does not queue behind other builds, which a player's dig would otherwise wait for.
func (l *Loader) buildEdited(ctx context.Context, mapID string, s Source) (*Built, error) {
	if b := l.advance(s); b != nil {
		return b, nil
	}
	c, err := l.Content(ctx, mapID, s)
	if err != nil {
		return nil, err
	}
	b := &Built{Err: c.Err, source: c.source, blob: s.Blob, laid: c.laid}
	if c.Chunk != nil {
		l.Builds.Add(1)
		b.Size = c.Chunk.Size
		if b.Flat, b.Err = collision.Build(c.Chunk); b.Err != nil { // no peer may take a chunk away by building in it
			b.laid = cells.Laid{}
			b.Flat, b.Err = collision.Build(cmp.Or(c.base, &chunk.Chunk{Size: b.Size}))
		}
	}
	return b, nil
}

// advance builds a source's collision from the cells that its place had at the last build, or returns nil.
func (l *Loader) advance(s Source) *Built {
	before := l.cache.get(cacheKey{l.room, s.slot()})
	if before == nil || before.blob != s.Blob || before.laid.Chunk == nil {
		return nil
	}
	laid, ok := before.laid.Advance(s.edits.Edits)
	if !ok || laid.Chunk.Weight() > chunk.MaxBytes {
		return nil
	}
	flat, err := collision.Build(laid.Chunk)
	if err != nil {
		return nil
	}
	l.Builds.Add(1)
	return &Built{Flat: flat, Size: before.Size, source: s.id(), blob: s.Blob, laid: laid}
}
