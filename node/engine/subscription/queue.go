// Package subscription holds all that one view has yet to be told: its queue of events,
// its watches and their snapshots, and the chunks and entities around its focus.
//
// A room adds to the queue under its own lock. Everything costly, such as reading
// a page or loading a chunk, is set off by Next. These always hold:
//   - Adding never blocks, and a game that does not read costs bounded memory.
//   - A watch's snapshot is followed by exactly the changes that it lacks.
//   - Nothing from a place follows the announcement of the next.
//
// Locks are taken in the order: the surroundings', a room's, the backlog's.
package subscription

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/secret"
)

// Room is what a Queue needs of the room that its view is in. None of it needs the room's lock.
type Room struct {
	ID      string
	Routes  func() *routes.Table
	Terrain Terrain // used only for a view that has a focus
}

// Terrain is a room's chunks.
type Terrain interface {
	// Index returns a map's index, for the caller to release. Unless whole is set, it may be halfway through a replacement.
	Index(ctx context.Context, mapID string, whole bool) (terrain.Index, error)
	Loader() *terrain.Loader
}

// Place is where a view is.
type Place struct {
	Room *Room // nil for none
	Map  string
}

// Reader calls use with the view's room, whose lock it holds meanwhile, and with
// what the view sees there now. In no room both are nil, and between two the reading is.
type Reader func(use func(*Room, *keyspace.Reading))

// Queue is one view's events. It is safe for concurrent use.
type Queue struct {
	backlog
	around  surroundings
	ctx     context.Context
	read    Reader
	keyring atomic.Pointer[secret.Keyring]
}

// New returns the Queue of a view that is in no room. Once ctx ends, its waits end with that cause, and Close must follow.
func New(ctx context.Context, read Reader, limits Limits) *Queue {
	f := &Queue{ctx: ctx, read: read}
	f.limits, f.ready, f.around.windows = limits, make(chan struct{}, 1), map[uint64]*window{}
	return f
}

// OpenWith gives the keyring of the view's principal. Private values wait in the queue sealed, and Next opens them.
func (f *Queue) OpenWith(keyring *secret.Keyring) { f.keyring.Store(keyring) }

// Close lets go of all that the Queue holds, and returns once its loads have ended.
func (f *Queue) Close() {
	f.around.close()
	f.close()
}

// Watch starts a watch, and returns its id. A windowed one has an entity's keys only while it is placed.
func (f *Queue) Watch(prefix string, windowed bool) (id uint64, err error) {
	s := &f.around
	s.mu.Lock()
	defer s.mu.Unlock()
	f.read(func(_ *Room, reading *keyspace.Reading) {
		if windowed && !f.tracks() {
			f.track(reading)
		}
		id, err = f.watch(prefix, reading)
	})
	if windowed && err == nil {
		s.windows[id] = &window{prefix: prefix}
	}
	return id, err
}

// Unwatch ends a watch, and drops its events that Next has not returned.
func (f *Queue) Unwatch(id uint64) error {
	s := &f.around
	s.mu.Lock()
	defer s.mu.Unlock()
	err := f.unwatch(id)
	if err == nil {
		s.unwatch(id)
	}
	return err
}

// Next returns the next event, waiting for one if need be. One goroutine at a time may call it.
func (f *Queue) Next(ctx context.Context) (event.Event, error) {
	for {
		e, due, err := f.poll()
		if e != nil || err != nil {
			return e, err
		}
		var timeout <-chan time.Time
		if !due.IsZero() {
			timeout = time.After(time.Until(due))
		}
		select {
		case <-f.ready:
		case <-timeout:
		case <-f.ctx.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// poll returns the next event, or else when to look again if nothing happens meanwhile.
func (f *Queue) poll() (_ event.Event, due time.Time, _ error) {
	s := &f.around
	s.mu.Lock()
	defer s.mu.Unlock()
	for idle := false; f.ctx.Err() == nil; {
		if e := s.next(); e != nil {
			return e, due, nil
		}
		// Chunks and the queue take turns, so that neither starves the other.
		s.chunkTurn = !s.chunkTurn || idle
		if s.chunkTurn && (s.focus != nil || len(s.loads) > 0) {
			due = s.work(f, !s.loading && f.current(s.at))
			if len(s.out) > 0 {
				continue
			}
		}
		if idle {
			return nil, due, nil
		}
		e, err := f.dequeue()
		if err != nil {
			return nil, due, err
		}
		if idle = e == nil; !idle {
			s.take(e)
		}
	}
	return nil, due, context.Cause(f.ctx)
}

// dequeue returns the next event in the queue, or nil.
func (f *Queue) dequeue() (event.Event, error) {
	for {
		switch e, work := f.take(); {
		case work == nil:
			if changed, is := e.(event.Changed); is {
				keyspace.Open(f.keyring.Load(), changed.Changes)
			}
			return e, nil
		case work.reading == nil:
			f.read(f.reload)
		default:
			var entries []event.Entry
			var next string
			var err error
			if len(work.prefixes) > 0 {
				entries, next, err = work.reading.Page(work.prefixes[0], work.after)
			}
			work.reading.Release()
			if state.Problems(err) != nil { // the repair replaces this snapshot
				return nil, nil
			}
			if err != nil {
				return nil, err
			}
			if e := f.paged(work.item, entries, next); e != nil {
				return e, nil
			}
		}
	}
}

// Drain returns once Next has returned every event queued so far and has been
// called again, which means that its caller has dealt with them.
func (f *Queue) Drain(ctx context.Context) error {
	select {
	case <-f.barrier():
		return nil
	case <-f.ctx.Done():
		return context.Cause(f.ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}
