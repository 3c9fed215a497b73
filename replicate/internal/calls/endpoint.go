// Package calls carries a room's RPCs, and with them its election states.
//
// A call and its response are envelopes under one id. Each member's envelopes are numbered and
// kept until it acknowledges them, as TCP does with bytes, so they arrive once and in order even
// if the link is replaced meanwhile. Election states share the stream, so that no call overtakes
// the state that its sender had declared. The stream is apart from the link's control stream, and
// its writer takes no lock of the room's, so neither a large snapshot nor a busy room makes a leader seem dead.
package calls

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/collision"
)

// absentBeats is how long calls wait for a member whose link has ended to come back.
const absentBeats = 4

// Handler answers members' calls.
type Handler interface {
	// Deliver takes a message. respond may be called later, from any goroutine, or never.
	Deliver(from roles.Member, m rpc.Message, respond func(rpc.Response, error))
	// Digest answers a member that is about to fetch. It calls respond as Deliver does.
	Digest(from roles.Member, respond func(rpc.Response, error))
	// Decide takes a part in a decision. It calls respond as Deliver does.
	Decide(from roles.Member, d rpc.Decision, respond func(rpc.Response, error))
	Collide(context.Context, rpc.Queries) ([]collision.Answer, error)
}

// Elections takes members' election states.
type Elections interface {
	// Hear takes a member's election state, and its reading of the room's clock.
	Hear(from roles.Member, s election.State, clock int64)
	// Clock returns the room's time. It takes no lock that is ever held for long.
	Clock() int64
}

// Envelope carries a request, or what comes back under the same id.
type Envelope struct {
	ID       uint64        `cbor:"1,keyasint"`
	Request  *rpc.Request  `cbor:"2,keyasint,omitempty"`
	Response *rpc.Response `cbor:"3,keyasint,omitempty"`
	Refusal  *wire.Verdict `cbor:"4,keyasint,omitempty"`
}

// Endpoint is one room's end of its calls.
type Endpoint struct {
	room      *link.Room
	handler   Handler
	elections Elections
	met       tasks.Signal // raised by the first election state on each link
	conns     link.Table[Conn]
	declared  atomic.Pointer[election.State]

	mu     sync.Mutex
	lastID uint64
	peers  map[roles.Member]*peerState
}

// peerState is all that is under way with one member. It outlasts links.
type peerState struct {
	window
	pending map[uint64]*call
	absent  int // beats without a link
}

type call struct {
	timer *time.Timer
	done  func(rpc.Response, error)
}

// New returns an Endpoint that raises met whenever a link brings its first election state.
func New(room *link.Room, h Handler, elections Elections, met tasks.Signal) *Endpoint {
	return &Endpoint{room: room, handler: h, elections: elections, met: met, lastID: rand.Uint64() >> 1, peers: map[roles.Member]*peerState{}}
}

func (e *Endpoint) peerLocked(m roles.Member) *peerState {
	if e.peers[m] == nil {
		e.peers[m] = &peerState{pending: map[uint64]*call{}}
	}
	return e.peers[m]
}

// Declare sends every member this node's election state, now and on each new link.
func (e *Endpoint) Declare(s *election.State) {
	e.declared.Store(s)
	for _, c := range e.conns.All() {
		c.wake.Raise()
	}
}

// Declared returns what Declare was last given.
func (e *Endpoint) Declared() *election.State { return e.declared.Load() }

// Call sends a request. Unless it returns an error, done is called once, from another goroutine.
func (e *Endpoint) Call(to roles.Member, req rpc.Request, timeout time.Duration, done func(rpc.Response, error)) error {
	defer e.flush(to, req.Unhurried)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lastID++
	id := e.lastID
	raw, err := cbor.Marshal(Envelope{ID: id, Request: &req})
	if err != nil {
		return err
	}
	if e.room.Tasks.Ctx.Err() != nil || !e.peerLocked(to).put(raw) {
		return rpc.ErrNoAnswer
	}
	e.peerLocked(to).pending[id] = &call{done: done, timer: time.AfterFunc(timeout, func() {
		e.room.Tasks.Run(func() { e.finish(to, id, rpc.Response{}, rpc.ErrNoAnswer) })
	})}
	return nil
}

// Await is Call for a caller that waits.
func (e *Endpoint) Await(ctx context.Context, to roles.Member, req rpc.Request, timeout time.Duration) (rpc.Response, error) {
	var got rpc.Response
	done := make(chan error, 1)
	if err := e.Call(to, req, timeout, func(r rpc.Response, err error) {
		got = r
		done <- err
	}); err != nil {
		return rpc.Response{}, err
	}
	select {
	case err := <-done:
		return got, err
	case <-ctx.Done():
		return rpc.Response{}, ctx.Err()
	}
}

// respond never blocks.
func (e *Endpoint) respond(to roles.Member, id uint64, r rpc.Response, err error) {
	out := Envelope{ID: id, Response: &r}
	if err != nil {
		out.Response, out.Refusal = nil, new(wire.Refusal(err))
	}
	if raw, err := cbor.Marshal(out); err == nil {
		e.mu.Lock()
		e.peerLocked(to).put(raw)
		e.mu.Unlock()
		e.flush(to, r.Unhurried)
	}
}

func (e *Endpoint) flush(to roles.Member, unhurried bool) {
	if c := e.conns.Get(to); c != nil && (!unhurried || c.beginLingering()) {
		c.wake.Raise()
	}
}

func (e *Endpoint) finish(from roles.Member, id uint64, r rpc.Response, err error) {
	e.mu.Lock()
	c := e.peerLocked(from).pending[id]
	delete(e.peerLocked(from).pending, id)
	e.mu.Unlock()
	if c != nil {
		c.timer.Stop()
		c.done(r, err)
	}
}

// Tick counts a beat, and gives up on the members that have been away too long.
func (e *Endpoint) Tick() {
	e.abandon(func(m roles.Member, p *peerState) bool {
		p.absent++
		if len(p.queue)+len(p.pending) == 0 || e.conns.Get(m) != nil {
			p.absent = 0
		}
		return p.absent > absentBeats
	})
}

// Abandon fails the calls to a member that has left.
func (e *Endpoint) Abandon(left roles.Member) {
	e.abandon(func(m roles.Member, _ *peerState) bool { return m == left })
}

// Close fails every call, once the room's tasks have stopped.
func (e *Endpoint) Close() { e.abandon(func(roles.Member, *peerState) bool { return true }) }

// abandon fails the calls to some members. What has come from them stays
// counted, so that nothing they send again is taken twice.
func (e *Endpoint) abandon(which func(roles.Member, *peerState) bool) {
	var lost []*call
	e.mu.Lock()
	for m, p := range e.peers {
		if which(m, p) {
			p.drop(uint64(len(p.queue)))
			lost = slices.AppendSeq(lost, maps.Values(p.pending))
			clear(p.pending)
		}
	}
	e.mu.Unlock()
	for _, c := range lost {
		c.timer.Stop()
		c.done(rpc.Response{}, rpc.ErrNoAnswer)
	}
}

// AwaitsState reports whether any link has yet to bring its peer's election state.
func (e *Endpoint) AwaitsState() bool {
	return slices.ContainsFunc(e.conns.All(), func(c *Conn) bool { return !c.heardState.Load() })
}

// Heard is the elections' failure detector. It reports, for each linked member, whether
// any byte has come from it since the last call. One goroutine calls it.
func (e *Endpoint) Heard() map[roles.Member]bool {
	heard := map[roles.Member]bool{}
	for _, c := range e.conns.All() {
		count := c.link.Control.Heard.Load()
		if s := c.stream.Load(); s != nil {
			count += s.Heard.Load()
		}
		heard[c.link.Peer], c.counted = count != c.counted, count
	}
	return heard
}
