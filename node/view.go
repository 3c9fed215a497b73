package node

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/node/internal/feed"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

const maxViews = 256

// ViewOptions says what a View is for.
type ViewOptions struct {
	// Tool marks a view that is not a game, such as a script's. Entering a room
	// with it does not make that room the last one used, and it is never the simulator.
	Tool bool
}

// View is one game's window on a node. Its calls take effect in the order made.
// It starts in no room.
type View struct {
	node       *Node
	id         uint64
	game       bool
	feed       *feed.Feed
	ctx        context.Context // ends with Close
	cancel     context.CancelCauseFunc
	unanswered *semaphore.Weighted // its part of the room's budget of messages

	calls sync.Mutex // held by every call that reads, writes or moves; taken before the room's lock
	last  *Pending   // the latest durable write, which reads wait for
	// moving holds the keys whose channel a write up to last has changed. Another write of one waits for last.
	moving map[string]bool
}

// place is where a view is.
type place struct {
	room  *Room // nil for none
	mapID string
}

// NewView returns a view, which the caller closes.
func (n *Node) NewView(opts ViewOptions) (*View, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.closed:
		return nil, ErrClosed
	case len(n.views) >= maxViews:
		return nil, ErrTooLarge.Errorf("this node has its limit of %d views; close one first", maxViews)
	}
	n.viewed++
	v := &View{node: n, id: n.viewed, game: !opts.Tool, last: settled(0, nil), moving: map[string]bool{}, unanswered: semaphore.NewWeighted(viewMessageBudget)}
	v.ctx, v.cancel = context.WithCancelCause(context.Background())
	v.feed = feed.New(v.ctx, v.withReading)
	n.views[v] = true
	return v, nil
}

// Close takes the view's realtime keys out of the room, and ends its events.
// It first waits for the durable writes that the view has started.
func (v *View) Close() {
	v.cancel(ErrClosed)
	v.calls.Lock()
	defer v.calls.Unlock()
	<-v.last.done // before its claims and offices go to others
	v.leaveRoom()
	v.feed.Close()
	v.node.mu.Lock()
	defer v.node.mu.Unlock()
	delete(v.node.views, v)
}

func (v *View) leaveRoom() {
	if r := v.Room(); r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.release(v)
	}
}

// Room returns the room that the view is in, or nil.
func (v *View) Room() *Room { return v.where().room }

// Map returns the map that the view is in, or "" if it is in no room.
func (v *View) Map() string { return v.feed.Where().Map }

func (v *View) where() place { return placeOf(v.feed.Where()) }

// EnterRoom moves the view to a room, and to the map that the room's key
// world:settings:current_map names, else "default". It drops all the view's
// realtime keys, and returns once every watch has a replacing snapshot queued.
// On an error the view stays where it was.
func (v *View) EnterRoom(ctx context.Context, r *Room) error {
	if r == nil || r.node != v.node {
		return ErrInvalid.Errorf("the room is not one of this view's node")
	}
	err := v.move(ctx, func(ctx context.Context) error {
		r.mu.Lock()
		mapID, err := r.loadStartMap(ctx)
		r.mu.Unlock()
		if err != nil {
			return err
		}
		v.leaveRoom() // which needs the old room's lock, and never holds two
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.closed {
			v.moveTo(place{}, nil, true)
			return errLeft
		}
		r.views[v] = true
		v.moveTo(place{r, mapID}, r.read(mapID), true)
		r.arrive(ctx, v, "", mapID)
		return nil
	})
	if err == nil && v.game {
		v.node.use(r)
	}
	return err
}

// EnterMap moves the view to a map of its room. It drops the view's map-scoped
// keys and keeps the room-wide ones, and returns once every watch has a
// replacing snapshot queued. Nothing on disk changes.
func (v *View) EnterMap(ctx context.Context, mapID string) error {
	if err := roles.CheckMap(mapID); err != nil {
		return err
	}
	return v.move(ctx, func(ctx context.Context) error {
		at, err := v.lockRoom()
		if err != nil {
			return err
		}
		r := at.room
		defer r.mu.Unlock()
		if err := r.loadMap(ctx, mapID); err != nil {
			return err
		}
		r.scopes[at.mapID].views--
		v.moveTo(place{r, mapID}, r.read(mapID), false)
		if mapID != at.mapID {
			r.live.DropView(v.id, at.mapID)
			r.showLive()
			r.dropClaims(v, at.mapID)
		}
		r.arrive(ctx, v, mapID)
		return nil
	})
}

// move runs a change of place after the view's earlier writes, with a context
// that also ends when the view is closed.
func (v *View) move(ctx context.Context, change func(context.Context) error) error {
	ctx, stop := within(ctx, v.ctx, ErrClosed)
	defer stop()
	v.calls.Lock()
	defer v.calls.Unlock()
	if err := v.catchUp(ctx); err != nil {
		return err
	}
	return change(ctx)
}

// catchUp waits for the view's durable writes. The caller holds v.calls.
func (v *View) catchUp(ctx context.Context) error {
	select {
	case <-v.last.done:
	case <-ctx.Done():
	}
	if v.ctx.Err() != nil {
		return ErrClosed
	}
	return context.Cause(ctx)
}

// lockRoom returns where the view is, with that room's lock held unless there is an error.
func (v *View) lockRoom() (place, error) {
	at := v.where()
	switch {
	case v.ctx.Err() != nil:
		return at, ErrClosed
	case at.room == nil:
		return at, errNoRoom
	}
	if at.room.mu.Lock(); at.room.closed {
		at.room.mu.Unlock()
		return at, errLeft
	}
	return at, nil
}

// moveTo announces a new place, and queues its snapshots from a reading that
// it takes over. The caller holds the lock of the room that the view is now in.
func (v *View) moveTo(at place, reading *state.Reading, newRoom bool) {
	to := feed.Place{Map: at.mapID}
	if at.room != nil {
		to.Room = fed{at.room}
	}
	v.feed.Move(to, reading, newRoom)
	if reading != nil {
		reading.Release()
	}
}

// read returns what a view in a map sees now. The caller holds r.mu, and releases it.
func (r *Room) read(mapID string) *state.Reading { return r.live.Read(r.snapshot(), mapID) }
