package terrain

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
)

// Content is the chunk that a source makes: its blob, with its edits laid over it. It never changes, and its Chunk must not be modified.
type Content struct {
	Chunk *chunk.Chunk // nil with Err
	Err   error        // if the blob is not a chunk

	source blob.ID      // its id
	blob   blob.ID      // the source's
	base   *chunk.Chunk // that blob, which the next edit will need again
	laid   cells.Laid   // zero unless the edits are in Chunk
	// encode returns the chunk's binary form, and its hash. It is nil unless the source is edited.
	encode func() ([]byte, blob.ID)
}

// Check returns why the chunk cannot stand at c in a map with chunks of that size, or nil.
func (c *Content) Check(at chunk.Coord, size int) error {
	b := Built{Err: c.Err}
	if c.Err == nil {
		b.Size = c.Chunk.Size
	}
	return b.Check(at, size)
}

// Content returns the chunk of a written source. If its blob cannot be had just now, the error is roles.NotReady.
func (l *Loader) Content(ctx context.Context, mapID string, s Source) (*Content, error) {
	key, id := cacheKey{l.room, s.slot()}, s.id()
	before := l.cache.content(key)
	switch {
	case before != nil && before.source == id:
		return before, nil
	case before == nil || before.blob != s.Blob:
		var err error
		if before, err = l.decode(ctx, mapID, s.Blob); err != nil {
			return nil, err
		}
	}
	c := &Content{Chunk: before.base, Err: before.Err, source: id, blob: s.Blob, base: before.base}
	if s.Edited() && c.Err == nil && (c.base == nil || c.base.Size == s.edits.Size()) {
		c.lay(s.edits)
	}
	l.cache.putContent(key, c)
	return c, nil
}

// decode returns the content of a blob alone. That of the zero blob has no chunk.
func (l *Loader) decode(ctx context.Context, mapID string, id blob.ID) (*Content, error) {
	c := &Content{source: id, blob: id}
	if id == (blob.ID{}) {
		return c, nil
	}
	data, err := l.Read(ctx, mapID, id)
	switch {
	case errors.Is(err, roles.TooLarge):
		c.Err = err
	case err != nil:
		return nil, err
	default:
		c.base, c.Err = chunk.Decode(data)
	}
	c.Chunk = c.base
	return c, nil
}

// lay puts edits over the base. They cannot make a chunk invalid, but they can make it
// too heavy. Then they are left out, since no peer may take a chunk away by building in it.
func (c *Content) lay(edits *edited) {
	c.laid = edits.Lay(c.base)
	laid := c.laid.Chunk
	if laid.Weight() > chunk.MaxBytes {
		c.laid, laid = cells.Laid{}, cmp.Or(c.base, &chunk.Chunk{Size: laid.Size})
	}
	c.Chunk = laid
	c.encode = sync.OnceValues(func() ([]byte, blob.ID) {
		data, err := laid.Encode()
		if err != nil {
			return nil, blob.ID{}
		}
		return data, blob.Hash(data)
	})
}

// Identify returns the CID of the chunk that a source makes, or zero for an unwritten place. For an edited
// chunk that takes its content. The bytes that the CID names are in no store, but Read has them for a while.
func (l *Loader) Identify(ctx context.Context, mapID string, s Source) (blob.ID, error) {
	if !s.Edited() {
		return s.Blob, nil
	}
	c, err := l.Content(ctx, mapID, s)
	if err != nil {
		return blob.ID{}, err
	}
	return l.identify(c), nil
}

func (l *Loader) identify(c *Content) blob.ID {
	if c.encode != nil {
		if data, id := c.encode(); data != nil {
			l.cache.putEncoded(cacheKey{l.room, id}, data)
			return id
		}
	}
	return c.blob
}

// Store makes a blob of an edited chunk that Identify has named lately, and reports whether there was one.
func (l *Loader) Store(id blob.ID) (known bool, err error) {
	data := l.cache.encoded(cacheKey{l.room, id})
	if data == nil {
		return false, nil
	}
	if _, held := l.blobs.Size(id); !held {
		_, _, err = l.blobs.Put(bytes.NewReader(data))
	}
	return true, err
}

// StoreSoon is Store for a CID that a key has come to link to. It never blocks.
func (l *Loader) StoreSoon(id blob.ID, failed func(error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.storing[id] || l.ctx.Err() != nil || l.cache.encoded(cacheKey{l.room, id}) == nil {
		return
	}
	l.storing[id] = true
	l.running.Go(func() {
		if _, err := l.Store(id); err != nil {
			failed(err)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.storing, id)
	})
}
