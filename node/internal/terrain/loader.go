package terrain

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/pause"
)

const (
	maxLoads    = 64
	loadTimeout = 5 * time.Minute
	// failurePause keeps a game that asks every frame from having the members asked as often.
	failurePause = 250 * time.Millisecond
)

// Loader fetches one room's chunks and builds their collision, off the caller's
// path. It is safe for concurrent use.
type Loader struct {
	Builds atomic.Int64 // so far

	room  roles.ID
	blobs *blob.Store
	fetch func(ctx context.Context, mapID string, id blob.ID) error
	cache *Cache
	memo  editMemo

	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	building chan struct{} // a semaphore

	mu      sync.Mutex
	loads   map[blob.ID]*load // by their sources' ids
	storing map[blob.ID]bool
	changed chan struct{} // closed when a load ends or makes way; nil if nobody waits
}

// load is one chunk on its way. Its results are set before done is closed.
type load struct {
	done  chan struct{}
	built *Built
	err   error
}

// NewLoader returns a loader that calls fetch to get a blob into the store.
func NewLoader(room roles.ID, blobs *blob.Store, cache *Cache, fetch func(ctx context.Context, mapID string, id blob.ID) error) *Loader {
	l := &Loader{room: room, blobs: blobs, fetch: fetch, cache: cache, building: make(chan struct{}, runtime.NumCPU()), loads: map[blob.ID]*load{}, storing: map[blob.ID]bool{}}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// Close returns once every load has ended.
func (l *Loader) Close() {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	l.running.Wait()
}

// Read returns a chunk's bytes. One that cannot be had just now is roles.NotReady.
func (l *Loader) Read(ctx context.Context, mapID string, id blob.ID) ([]byte, error) {
	if data := l.cache.encoded(cacheKey{l.room, id}); data != nil {
		return bytes.Clone(data), nil
	}
	data, err := l.blobs.Read(id, chunk.MaxBytes)
	if errors.Is(err, roles.NotFound) {
		if err = l.fetch(ctx, mapID, id); err == nil {
			data, err = l.blobs.Read(id, chunk.MaxBytes)
		}
	}
	if errors.Is(err, roles.NotFound) || errors.Is(err, roles.Unreachable) {
		err = roles.NotReady.Errorf("the chunk is written but not here yet: %s", err.Error())
	}
	return data, err
}

// Load returns a chunk's collision, once it has been fetched and built.
func (l *Loader) Load(ctx context.Context, mapID string, s Source) (*Built, error) {
	for {
		var done <-chan struct{}
		changed := l.changes()
		built, loading := l.start(mapID, s)
		if built != nil {
			return built, nil
		}
		if loading != nil {
			done, changed = loading.done, nil
		}
		select {
		case <-done:
			return loading.built, loading.err
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-l.ctx.Done():
			return nil, errClosed
		}
	}
}

var errClosed = roles.NoRoom.Errorf("the room has been left or closed")

// keep caches a source's collision.
func (l *Loader) keep(s Source, b *Built) { l.cache.put(cacheKey{l.room, s.slot()}, b) }

// cached returns a source's collision, or nil.
func (l *Loader) cached(s Source) *Built {
	b := l.cache.get(cacheKey{l.room, s.slot()})
	if b != nil && s.Edited() && b.source != s.id() {
		return nil
	}
	return b
}

// Replace starts to load a place's new blob if the one before it was in use. It never blocks.
func (l *Loader) Replace(mapID string, before, after blob.ID) {
	if l.cached(Source{Blob: before}) != nil {
		l.start(mapID, Source{Blob: after})
	}
}

// start returns a chunk's collision, or else its load, or neither if too many are under way.
func (l *Loader) start(mapID string, s Source) (*Built, *load) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if built := l.cached(s); built != nil {
		return built, nil
	}
	id := s.id()
	if l.loads[id] == nil && len(l.loads) < maxLoads && l.ctx.Err() == nil {
		ld := &load{done: make(chan struct{})}
		l.loads[id] = ld
		l.running.Go(func() { l.run(mapID, s, ld) })
	}
	return nil, l.loads[id]
}

func (l *Loader) run(mapID string, s Source, ld *load) {
	ctx, cancel := context.WithTimeout(l.ctx, loadTimeout)
	defer cancel()
	if ld.built, ld.err = l.build(ctx, mapID, s); ld.err == nil {
		l.keep(s, ld.built)
	}
	close(ld.done)
	if ld.err != nil {
		l.announce(nil)
		_ = pause.For(ctx, failurePause)
	}
	l.announce(new(s.id()))
}

func (l *Loader) build(ctx context.Context, mapID string, s Source) (_ *Built, err error) {
	defer catch(&err)
	if s.Edited() {
		return l.buildEdited(ctx, mapID, s)
	}
	data, err := l.Read(ctx, mapID, s.Blob)
	switch {
	case errors.Is(err, roles.TooLarge):
		return &Built{Err: err}, nil
	case err != nil:
		return nil, err
	}
	l.building <- struct{}{}
	defer func() { <-l.building }()
	l.Builds.Add(1)
	return Build(data), nil
}

// changes returns a channel that is closed when any load next ends or makes way.
func (l *Loader) changes() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.changed
}

func (l *Loader) announce(over *blob.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if over != nil {
		delete(l.loads, *over)
	}
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}
