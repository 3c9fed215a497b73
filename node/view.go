package node

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/subscription"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/state/secret"
)

// Limits on a node's own views, and on its guests'.
const (
	maxViews      = 256
	maxGuestViews = 2048
)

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
	guest      *Guest          // nil if it acts for the node's own member
	keyring    *secret.Keyring // of the member for whom it acts
	events     *subscription.Queue
	ctx        context.Context // ends with Close
	cancel     context.CancelCauseFunc
	unanswered *semaphore.Weighted  // its part of the room's budget of messages
	room       atomic.Pointer[Room] // the one that it last entered, which may have closed

	calls     sync.Mutex // held by every call that reads, writes or moves; taken before the room's lock
	stay      *view.View // the view as that room's engine knows it
	last      *Pending   // the latest durable write, or nil
	unwilling bool       // see SetGuestWilling
}

// NewView returns a view, which the caller closes.
func (n *Node) NewView(opts ViewOptions) (*View, error) { return n.newView(opts, nil) }

func (n *Node) newView(opts ViewOptions, guest *Guest) (*View, error) {
	keyring, limits, budget := n.keyring, subscription.OwnLimits, int64(viewMessageBudget)
	if guest != nil {
		keyring, limits, budget = secret.NewKeyring(guest.identity), subscription.GuestLimits, guestMessageBudget
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.closed:
		return nil, ErrClosed
	case guest == nil && len(n.views)-n.guestViews >= maxViews:
		return nil, ErrTooLarge.Errorf("this node has its limit of %d views; close one first", maxViews)
	case guest != nil && n.guestViews >= maxGuestViews:
		return nil, errHostFull
	case guest != nil:
		n.guestViews++
	}
	n.viewed++
	v := &View{node: n, id: n.viewed, game: !opts.Tool, guest: guest, keyring: keyring, unanswered: semaphore.NewWeighted(budget)}
	v.ctx, v.cancel = context.WithCancelCause(context.Background())
	v.events = subscription.New(v.ctx, v.read, limits)
	n.views[v] = true
	return v, nil
}

// Close takes the view's realtime keys out of the room, and ends its events.
// It first waits for the durable writes that the view has started.
func (v *View) Close() {
	v.cancel(ErrClosed)
	v.calls.Lock()
	defer v.calls.Unlock()
	if v.last != nil {
		<-v.last.done // before its claims and its leadership go to others
	}
	v.leaveLocked()
	v.events.Close()
	v.node.mu.Lock()
	defer v.node.mu.Unlock()
	if v.node.views[v] && v.guest != nil {
		v.node.guestViews--
	}
	delete(v.node.views, v)
}

// Room returns the room that the view is in, or nil.
func (v *View) Room() *Room {
	if v.events.Where().Room == nil {
		return nil
	}
	return v.room.Load()
}

// Map returns the map that the view is in, or "" if it is in no room.
func (v *View) Map() string { return v.events.Where().Map }

// read is the view's subscription.Reader.
func (v *View) read(use func(*subscription.Room, *keyspace.Reading)) {
	if r := v.Room(); r != nil {
		r.driver.Do(func(e *engine.Engine) { e.Read(v.id, use) })
	} else {
		use(nil, nil)
	}
}

// inTurn runs a call after the view's earlier ones, and once its durable writes are done. Every call that can depend on those goes through it.
func (v *View) inTurn(ctx context.Context, call func() error) error {
	v.calls.Lock()
	defer v.calls.Unlock()
	if err := v.awaitWritesLocked(ctx); err != nil {
		return err
	}
	return call()
}

// step is inTurn for a call that is one input to the engine.
func (v *View) step(ctx context.Context, input func(*engine.Engine, *view.View) error) error {
	return v.inTurn(ctx, func() error { return v.stepLocked(input) })
}

// stepNow is step for a call that does not wait for the view's writes.
func (v *View) stepNow(input func(*engine.Engine, *view.View) error) error {
	v.calls.Lock()
	defer v.calls.Unlock()
	return v.stepLocked(input)
}

func (v *View) stepLocked(input func(*engine.Engine, *view.View) error) (err error) {
	r := v.Room()
	switch {
	case v.ctx.Err() != nil:
		return ErrClosed
	case r == nil:
		return errNoRoom
	}
	r.driver.Do(func(e *engine.Engine) {
		if e.Presence.Closed || v.stay.Left {
			err = errLeft
		} else {
			err = input(e, v.stay)
		}
	})
	return err
}

func (v *View) awaitWritesLocked(ctx context.Context) error {
	if v.last != nil {
		_, _ = v.last.Wait(ctx) // its own caller hears of a failure
	}
	if v.ctx.Err() != nil {
		return ErrClosed
	}
	return context.Cause(ctx)
}
