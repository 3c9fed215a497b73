// Package prefetch fetches blobs before anyone asks for them: for a host every one
// that is linked, and for a map's authority its chunks.
//
// Its methods never block, so they may be called under a room's lock. Its memory is
// bounded, because what it cannot list it finds by a scan. A blob that it could
// not get is tried again, ever more slowly, for as long as a scan finds it.
package prefetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
)

const (
	workers = 8
	// Past maxFresh newly linked blobs, they are found by a scan instead.
	maxFresh = 65536
	// What could not be had is tried again after 1, 2, 4… ticks, up to this many, and when a member arrives.
	maxWait = 600
	// maxDeferred bounds the sample of the blobs that there was no room for.
	maxDeferred = 16
)

// Room is what a Prefetcher needs of a room. It is called from the Prefetcher's own goroutines.
type Room interface {
	// Wanted visits the blobs that this node should hold, until visit returns false.
	Wanted(visit func(blob.ID) bool) error
	// Fetch gets a blob from another member.
	Fetch(ctx context.Context, id blob.ID) error
}

// Prefetcher is what one room means to fetch. It is safe for concurrent use.
type Prefetcher struct {
	room   Room
	blobs  *blob.Store
	log    *slog.Logger
	ctx    context.Context
	cancel context.CancelFunc
	slots  chan struct{} // a semaphore
	runs   sync.WaitGroup

	mu           sync.Mutex
	fresh        map[blob.ID]bool
	scan         bool
	online       bool // there is a member to ask
	running      bool
	lacking      bool // a fetch has failed since the last scan
	wait, waited int
	deferred     map[blob.ID]error
}

// New returns a Prefetcher that wants nothing, and has nobody to ask.
func New(room Room, blobs *blob.Store, log *slog.Logger) *Prefetcher {
	p := &Prefetcher{room: room, blobs: blobs, log: log, slots: make(chan struct{}, workers), deferred: map[blob.ID]error{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// Close returns once every fetch has ended.
func (p *Prefetcher) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.runs.Wait()
}

// Want asks for one blob.
func (p *Prefetcher) Want(id blob.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.fresh) >= maxFresh {
		p.fresh, p.scan = nil, true
	}
	if p.fresh == nil {
		p.fresh = map[blob.ID]bool{}
	}
	p.fresh[id], p.wait = true, 0
	p.startLocked()
}

// WantAll asks for a scan.
func (p *Prefetcher) WantAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scan, p.wait = true, 0
	p.startLocked()
}

// Retry says that there may be room now for the blobs that had none.
func (p *Prefetcher) Retry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.deferred) > 0 {
		p.lacking, p.wait = true, 0
	}
}

// Deferred returns why a blob that is wanted is kept out, by a quota or for lack of space, or nil.
func (p *Prefetcher) Deferred() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.deferred) == 0 {
		return nil
	}
	id := slices.MinFunc(slices.Collect(maps.Keys(p.deferred)), func(a, b blob.ID) int { return bytes.Compare(a[:], b[:]) })
	return fmt.Errorf("this node lacks part of the room, such as the blob %s: %w", id, p.deferred[id])
}

// Arrived says that another member has come online.
func (p *Prefetcher) Arrived() { p.again(true) }

// Alone says that the last has gone.
func (p *Prefetcher) Alone() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.online = false
}

// Tick counts the passing of time.
func (p *Prefetcher) Tick() { p.again(false) }

func (p *Prefetcher) again(arrived bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.online = p.online || arrived
	p.waited++
	if p.lacking && (arrived || p.waited > p.wait) {
		p.scan, p.lacking, p.waited, p.wait = true, false, 0, min(2*p.wait+1, maxWait)
	}
	p.startLocked()
}

func (p *Prefetcher) startLocked() {
	if !p.running && p.online && (p.scan || len(p.fresh) > 0) && p.ctx.Err() == nil {
		p.running = true
		p.runs.Go(p.run)
	}
}

// run hands blobs to workers until none is left.
func (p *Prefetcher) run() {
	for ids, more := p.take(); more; ids, more = p.take() {
		for _, id := range ids {
			select {
			case <-p.ctx.Done():
				return
			case p.slots <- struct{}{}:
				p.runs.Go(func() { p.fetch(id) })
			}
		}
	}
}

func (p *Prefetcher) fetch(id blob.ID) {
	defer func() { <-p.slots }()
	err := p.room.Fetch(p.ctx, id)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		delete(p.deferred, id)
		return
	}
	p.log.Debug("a linked blob was not fetched", "err", err)
	p.lacking = true
	if (errors.Is(err, roles.DiskFull) || errors.Is(err, state.ErrOverQuota)) && len(p.deferred) < maxDeferred {
		p.deferred[id] = err
	}
}

// take returns what is wanted. If nothing is, it ends the run.
func (p *Prefetcher) take() (ids []blob.ID, more bool) {
	p.mu.Lock()
	scan, ids := p.scan, slices.Collect(maps.Keys(p.fresh))
	more = p.ctx.Err() == nil && (scan || len(ids) > 0)
	p.scan, p.fresh, p.running = false, nil, more
	p.mu.Unlock()
	if !more || !scan {
		return ids, more
	}
	lacking := map[blob.ID]bool{}
	if err := p.room.Wanted(func(id blob.ID) bool {
		if _, held := p.blobs.Size(id); !held {
			lacking[id] = true
		}
		return p.ctx.Err() == nil
	}); err != nil {
		p.log.Warn("the linked blobs could not be listed", "err", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.deferred, func(id blob.ID, _ error) bool { return !lacking[id] })
	return slices.AppendSeq(ids, maps.Keys(lacking)), true
}
