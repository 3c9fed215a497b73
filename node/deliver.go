package node

import (
	"cmp"
	"context"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// maxRequests bounds the requests that a room's views have yet to answer, but for fairRequests of each member's.
const (
	maxRequests  = 16384
	fairRequests = 256
)

// request is a message that waits for one of this node's views to reply.
type request struct {
	from    roles.Member
	respond func(rpc.Response, error)
	ticks   int // until it expires

	forSimulator bool   // it was sent to the simulator
	scope        string // of this scope
}

// Reply answers the request that came with that id. Only the first reply counts.
func (v *View) Reply(ctx context.Context, id uint64, reply any) error {
	w, err := Write{Key: "the reply", Value: reply}.encode()
	if err != nil {
		return err
	}
	return v.reading(ctx, func(at place) error {
		req := at.room.requests[id]
		if req == nil {
			return ErrNotFound.Errorf("no request %d is waiting: it has been answered, or its time has run out", id)
		}
		delete(at.room.requests, id)
		at.room.requestsOf[req.from]--
		req.respond(rpc.Response{Value: w.Value, After: at.room.after()}, nil)
		at.room.causes.digests.Retry()
		return nil
	})
}

func (p replica) Deliver(from roles.Member, m rpc.Message, respond func(rpc.Response, error)) {
	if value.Check(m.Value) != nil || checkPrefix(m.Name) != nil || len(m.Scope) > roles.MaxMapSize {
		respond(rpc.Response{}, ErrInvalid.Errorf("the message is malformed"))
		return
	}
	defer p.room.unlockFor(from, replicate.RPCClass, p.room.lockFor())
	p.room.receive(from, nil, m, respond)
}

var errDeposed = ErrUnreachable.Errorf("the simulator has just changed, and the message reached the old one; send it again")

// receive delivers a message once this node can read what its sender wrote before it, and has respond
// called once. sender is the view that sent it, if that is this node's. The caller holds r.mu.
func (r *Room) receive(from roles.Member, sender *View, m rpc.Message, respond func(rpc.Response, error)) {
	e := event.Message{From: r.idOf(from), Name: m.Name, Value: m.Value}
	switch {
	case m.To == rpc.ToRoom:
		e.To = ToRoom
	case m.To == rpc.ToMap:
		e.To, e.Map = ToMap, m.Scope
	case m.To != rpc.ToSimulator:
		e.To, sender = r.node.id, nil
	case m.Scope != "":
		e.To, e.Map, sender = ToSimulator, m.Scope, nil
	default:
		e.To, sender = ToRoomSimulator, nil
	}
	r.hold(from, causal.Held{
		Size: len(m.Name) + len(m.Value), Ticks: ticksIn(min(cmp.Or(m.ReplyTimeout, m.Timeout, defaultTimeout), maxTimeout)),
		Try: func(waited int) bool {
			games := r.audience(e.Map, sender)
			deposed := m.To == rpc.ToSimulator && r.offices[m.Scope].Simulator != r.node.id
			switch {
			case len(games) == 0:
				respond(rpc.Response{}, errNobody)
			case !r.causes.Await(from, m.After), m.To == rpc.ToSimulator && r.elections.Pending(m.Scope), deposed && waited < handoverTicks:
				return false
			case deposed:
				respond(rpc.Response{}, errDeposed)
			default:
				r.deliver(from, games, e, m, respond)
			}
			return true
		},
		Expire: func() {
			respond(rpc.Response{}, ErrUnreachable.Errorf("%s did not get the writes that come before the message in time; its line may be slow, or it may be out of space", r.node.id))
		},
	})
}

// audience returns the games in a map, or with "" in the room. The caller holds r.mu.
func (r *Room) audience(mapID string, except *View) (games []*View) {
	for v := range r.views {
		if v.game && v != except && (mapID == "" || v.Map() == mapID) {
			games = append(games, v)
		}
	}
	return games
}

// deliver queues the event of a message for some games. The caller holds r.mu.
func (r *Room) deliver(from roles.Member, games []*View, e event.Message, m rpc.Message, respond func(rpc.Response, error)) {
	if m.ReplyTimeout > 0 {
		e.Request = r.node.requested.Add(1)
	}
	count := 0
	for _, v := range games {
		if (e.Request == 0 || r.mayRequest(from)) && v.feed.Message(e) {
			count++
		}
	}
	switch {
	case count == 0:
		respond(rpc.Response{}, ErrNotReady.Errorf("the game that the message is for has too many waiting already"))
	case e.Request != 0:
		r.requests[e.Request] = &request{
			from: from, respond: respond, ticks: int(min(m.ReplyTimeout, maxTimeout)/tickInterval) + 2,
			forSimulator: m.To == rpc.ToSimulator, scope: m.Scope,
		}
		r.requestsOf[from]++
	default:
		respond(rpc.Response{Count: count}, nil)
	}
}

// expireRequests counts a tick, or with all set gives up on every request. The caller holds r.mu.
func (r *Room) expireRequests(all bool) {
	for id, req := range r.requests {
		if req.ticks--; req.ticks <= 0 || all {
			delete(r.requests, id)
			r.requestsOf[req.from]--
			req.respond(rpc.Response{}, ErrUnreachable.Errorf("no game replied in time"))
		}
	}
}

// mayRequest reports whether there is room for another request of a member's. The caller holds r.mu.
func (r *Room) mayRequest(from roles.Member) bool {
	return len(r.requests) < maxRequests || r.requestsOf[from] < fairRequests
}
