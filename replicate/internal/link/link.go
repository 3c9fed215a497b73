// Package link is all that the peer protocols share. A [Link] is one room's
// connection with one member: it opens streams, owns goroutines and applies the
// member's rate limit. It knows no protocol, and each protocol keeps its own state
// for a link in a [Table].
package link

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// BeatInterval is the time between heartbeats, in which most other waits are counted.
const BeatInterval = 500 * time.Millisecond

// Room is what the links of one room have in common.
type Room struct {
	ID      roles.ID
	Self    roles.Member
	Members func() *roles.State
	Blocked func(roles.Member) bool
	Log     *slog.Logger
	Tasks   *tasks.Group
	// Incarnation names this run of the room on this node, which began at Started.
	Incarnation uint64
	Started     time.Time

	Meter   wire.Meter
	Limiter Limiter
}

// Welcome reports whether a member may have a link. Every protocol asks again before it
// sends, and after it has made the message, so that nothing newer than a ban reaches the one banned.
func (r *Room) Welcome(m roles.Member) bool {
	info := r.Members().Members[m]
	return m != r.Self && info.Role != routes.None && info.GuestOf == roles.Member{} && !r.Blocked(m)
}

// Link begins with its control stream. Its other streams run on the same connection, and end with it.
type Link struct {
	Room    *Room
	Peer    roles.Member
	ID      uint64
	Control *wire.Stream
	Tasks   *tasks.Group // cancelling them ends the link
	// Ready is closed once both ends have registered the link, so that its other streams can start.
	Ready chan struct{}

	cleanups []func()
}

// New returns the link of a control stream whose handshake is over.
func New(room *Room, peer roles.Member, id uint64, control *wire.Stream) *Link {
	control.Meter = &wire.Meter{Parent: &room.Meter}
	return &Link{Room: room, Peer: peer, ID: id, Control: control, Tasks: tasks.New(room.Tasks.Ctx), Ready: make(chan struct{})}
}

// Close stops all traffic with the peer at once.
func (l *Link) Close() { l.Tasks.Cancel() }

// AwaitReady returns false if ctx ends before the link is Ready.
func (l *Link) AwaitReady(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-l.Ready:
		return true
	}
}

// Defer has Release call f. Only the goroutine that runs the link calls either.
func (l *Link) Defer(f func()) { l.cleanups = append(l.cleanups, f) }

// Release has every protocol forget a link whose tasks have stopped.
func (l *Link) Release() {
	for _, f := range l.cleanups {
		f()
	}
}

// Relayed reports whether the connection runs through a relay.
func (l *Link) Relayed() bool { return reach.IsCircuit(l.Control.Conn().RemoteMultiaddr()) }

// Local reports whether the connection stays within this machine or its network.
func (l *Link) Local() bool { return reach.IsLocal(l.Control.Conn().RemoteMultiaddr()) }

// Touch counts as hearing from the peer, whose heartbeats may be queued behind other traffic.
func (l *Link) Touch() { l.Control.Heard.Add(1) }

// Debug logs a failure that needs nobody's attention.
func (l *Link) Debug(what string, err error) {
	l.Room.Log.Debug(what, "peer", l.Peer.String(), "err", err)
}

// Open starts another stream of the link's.
func (l *Link) Open(why wire.Purpose) (*wire.Stream, error) {
	s, err := wire.Open(l.Tasks.Ctx, l.Control.Conn(), wire.Hello{Purpose: why, Room: l.Room.ID, Link: l.ID})
	if err == nil {
		s.Meter = l.Control.Meter
	}
	return s, err
}

// Receive takes the next message on one of the link's streams, once the peer is within its rate limit.
func (l *Link) Receive(s *wire.Stream, class Class, limit int, message any) error {
	l.Throttle(class)
	data, err := wire.ReadMessage(s, limit)
	if err != nil {
		return err
	}
	defer l.ChargeSince(class, time.Now())
	return wire.Decode(data, message)
}

// Charge counts the cost of some work against the peer's rate limit.
func (l *Link) Charge(class Class, cost time.Duration) { l.Room.Limiter.Charge(l.Peer, class, cost) }

// ChargeSince is [Limiter.ChargeSince] for the peer.
func (l *Link) ChargeSince(class Class, start time.Time) {
	l.Room.Limiter.ChargeSince(l.Peer, class, start)
}

// Throttle waits until the peer is within its rate limit. Meanwhile its silence is this node's doing, and is not held against it.
func (l *Link) Throttle(class Class) { l.Room.Limiter.Wait(l.Tasks.Ctx, l.Peer, class, l.Touch) }

// Table holds one protocol's state for the current link to each member. The zero value is ready.
type Table[T any] struct {
	mu sync.Mutex
	of map[roles.Member]*T
}

// Add keeps state until l is released, or a later link to its peer is added.
func (t *Table[T]) Add(l *Link, state *T) *T {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.of == nil {
		t.of = map[roles.Member]*T{}
	}
	t.of[l.Peer] = state
	l.Defer(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.of[l.Peer] == state {
			delete(t.of, l.Peer)
		}
	})
	return state
}

// Get returns nil for a member with no link.
func (t *Table[T]) Get(m roles.Member) *T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.of[m]
}

// All returns the state of every link, in no order.
func (t *Table[T]) All() []*T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.of))
}
