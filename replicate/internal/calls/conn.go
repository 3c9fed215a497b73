package calls

import (
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/pause"
)

const (
	maxPacket = 4 << 20
	// maxQuerying bounds the collision queries that one member has this node working on.
	maxQuerying = 4
	// lingerTime is the longest that an unhurried envelope waits for company. The first after a pause does not.
	lingerTime = 20 * time.Millisecond
	// With more links than maxPulsed, a leader's pulses would take much of a home line. It is then heard by its heartbeats alone, as
	// others are, which leaves less margin for a stall. Each link looks every crowdedPulseCheck whether that still holds.
	maxPulsed         = 16
	crowdedPulseCheck = 5 * time.Second

	// What a member is charged for work that is done elsewhere, such as in a game.
	claimCost    = 50 * time.Microsecond // for one that is news
	callCost     = 25 * time.Microsecond
	callByteCost = 4 * time.Nanosecond
)

// Packet is a message on an RPC stream. An empty one is a leader's pulse.
type Packet struct {
	State   *election.State `cbor:"1,keyasint,omitempty"`
	Clock   int64           `cbor:"2,keyasint,omitempty"` // with a state
	Segment *Segment        `cbor:"3,keyasint,omitempty"`
}

// Conn is one link's RPC stream.
type Conn struct {
	endpoint   *Endpoint
	link       *link.Link
	stream     atomic.Pointer[wire.Stream]
	wake       tasks.Signal
	linger     *time.Timer
	lingering  atomic.Bool  // linger is running, so the writer will look for envelopes without being woken
	heardState atomic.Bool  // the peer's first election state has come
	querying   atomic.Int32 // calls of queries being answered
	counted    uint64       // Endpoint.Heard's own
}

// Attach takes on a new link. The side that dialled it calls Open, and the other Serve.
func (e *Endpoint) Attach(l *link.Link) *Conn {
	return e.conns.Add(l, &Conn{endpoint: e, link: l, wake: make(tasks.Signal, 1), linger: time.NewTimer(0)})
}

// HandOver keeps a peer counted as heard when its link moves to another connection.
func (c *Conn) HandOver(to *Conn) { to.heardState.Store(c.heardState.Load()) }

// TakeWritten is that of the stream.
func (c *Conn) TakeWritten() (bytes, writes int) { return c.stream.Load().TakeWritten() }

// Open starts the stream, and serves it.
func (c *Conn) Open() {
	s, err := c.link.Open(wire.ForRPC)
	if err != nil {
		c.link.Close()
		return
	}
	defer s.EndWith(c.link.Tasks.Ctx)()
	c.Serve(s)
}

// Serve runs the stream until it ends, and the link with it.
func (c *Conn) Serve(s *wire.Stream) {
	defer c.link.Close()
	defer s.Abort()
	if c.stream.CompareAndSwap(nil, s) {
		s.NoDeadline()
		c.link.Tasks.Start(func() { c.writeLoop(s) })
		c.link.Debug("an RPC stream ended", c.readLoop(s))
	}
}

// beginLingering reports false if that has begun already.
func (c *Conn) beginLingering() bool {
	if c.lingering.Swap(true) {
		return false
	}
	c.linger.Reset(lingerTime)
	return true
}

func (c *Conn) writeLoop(s *wire.Stream) {
	e, l := c.endpoint, c.link
	defer l.Close()
	pulse := time.NewTimer(0)
	defer pulse.Stop()
	defer c.linger.Stop()
	var declared *election.State
	var leads bool
	for next := uint64(0); ; {
		var out Packet
		due, lingered := false, false
		select {
		case <-l.Tasks.Ctx.Done():
			return
		case <-c.wake:
		case <-c.linger.C:
			c.lingering.Store(false)
			lingered = true
		case <-pulse.C:
			due = true
		}
		e.mu.Lock()
		p := e.peerLocked(l.Peer)
		owesAck := p.unacked > 0
		segment, more := p.next(e.room.Incarnation, next)
		e.mu.Unlock()
		next = segment.First + uint64(len(segment.Envelopes))
		if owesAck || len(segment.Envelopes) > 0 {
			out.Segment = &segment
		}
		if lingered && len(segment.Envelopes) > 0 {
			c.beginLingering()
		}
		if more {
			c.wake.Raise()
		}
		if now := e.declared.Load(); now != declared { // read after the envelopes, so it is never the older
			declared, leads, out.State, out.Clock = now, now.Leads(e.room.Self), now, e.elections.Clock()
		}
		if due && leads && len(e.conns.All()) > maxPulsed {
			due = false
			pulse.Reset(crowdedPulseCheck)
		}
		if out == (Packet{}) && !due {
			continue
		}
		if !e.room.Welcome(l.Peer) || s.Send(out) != nil {
			return
		}
		if leads {
			pulse.Reset(pause.UntilTick(election.PulseInterval))
		}
	}
}

func (c *Conn) readLoop(s *wire.Stream) error {
	e, l := c.endpoint, c.link
	var claims []election.Claim
	for {
		var in Packet
		if err := l.Receive(s, link.RPC, maxPacket, &in); err != nil {
			return err
		}
		if in.State != nil {
			if err := in.State.Check(); err != nil {
				return err
			}
			l.Charge(link.RPC, time.Duration(changedClaims(claims, in.State.Claims))*claimCost)
			claims = in.State.Claims
			e.elections.Hear(l.Peer, *in.State, in.Clock)
			if !c.heardState.Swap(true) {
				e.met.Raise()
			}
		}
		if in.Segment == nil {
			continue
		}
		e.mu.Lock()
		p := e.peerLocked(l.Peer)
		fresh := p.take(e.room.Incarnation, *in.Segment)
		if p.unacked >= ackSize {
			c.wake.Raise()
		}
		e.mu.Unlock()
		for _, raw := range fresh {
			if err := c.dispatch(raw); err != nil {
				return err
			}
		}
	}
}

// changedClaims returns at least the number of claims that are in one list and not in the other.
func changedClaims(before, after []election.Claim) int {
	gone := make(map[election.Claim]bool, len(before))
	for _, c := range before {
		gone[c] = true
	}
	for _, c := range after {
		delete(gone, c)
	}
	return max(len(after)-len(before), 0) + 2*len(gone)
}

func (c *Conn) dispatch(raw []byte) error {
	e, l, from := c.endpoint, c.link, c.link.Peer
	l.Throttle(link.RPC)
	l.Charge(link.RPC, callCost+time.Duration(len(raw))*callByteCost)
	var in Envelope
	began := time.Now()
	err := wire.Decode(raw, &in)
	l.ChargeSince(link.RPC, began)
	id := in.ID
	respond := func(r rpc.Response, err error) { e.respond(from, id, r, err) }
	switch req := in.Request; {
	case err != nil:
	case in.Response != nil:
		e.finish(from, id, *in.Response, nil)
	case in.Refusal != nil:
		e.finish(from, id, rpc.Response{}, in.Refusal.Err())
	case req == nil:
	case req.Ping:
		respond(rpc.Response{Time: e.elections.Clock()}, nil)
	case req.Message != nil:
		e.handler.Deliver(from, *req.Message, respond)
	case req.Digest:
		e.handler.Digest(from, respond)
	case req.Decision != nil:
		e.handler.Decide(from, *req.Decision, respond)
	case req.Queries == nil:
		respond(rpc.Response{}, roles.Protocol.Errorf("the member does not know this kind of request, and must upgrade"))
	case c.querying.Add(1) > maxQuerying || e.room.Limiter.Pause(from, link.Queries) > 0:
		c.querying.Add(-1)
		respond(rpc.Response{}, roles.NotReady.Errorf("the authority is busy with this node's earlier queries"))
	default:
		l.Tasks.Start(func() {
			defer c.querying.Add(-1)
			defer l.ChargeSince(link.Queries, time.Now())
			answers, err := e.handler.Collide(l.Tasks.Ctx, *req.Queries)
			respond(rpc.Response{Answers: answers}, err)
		})
	}
	return err
}
