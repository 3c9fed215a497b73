package node

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
)

// This file has a room's games handed things only after the writes that led to them.
// The rules are in packages causal and election. The methods of Room here are called with r.mu held.

const (
	// fetchTimeout bounds one fetch. What it brought is kept, so the next goes on from there.
	fetchTimeout = time.Minute
	// handoverTicks is how long a change of simulator is given to settle: for this node to hear that it
	// has been appointed, or for its game to answer the requests that it got before it was replaced.
	handoverTicks = 4
)

// causes is a room's account of which commits it holds, and what is waiting for more.
type causes struct {
	*causal.Tracker
	numbered uint64          // this node's commits so far, which run ahead of those on its disk
	messages causal.Holdback // and replies
	digests  causal.Holdback // members that have asked what this node holds
}

func ticksIn(d time.Duration) int { return int(d/election.TickInterval) + 1 }

// advance hands over whatever was waiting for the commits or the time that have now come.
func (r *Room) advance() {
	r.elections.Recheck()
	r.elect(nil)
}

// retryHeld follows each step of the elections, on which a message for a simulator also depends.
func (r *Room) retryHeld() {
	r.causes.messages.Retry()
	r.causes.digests.Retry()
	r.startFetches()
}

func (r *Room) startFetches() {
	for _, f := range r.causes.Due() {
		openOnly := r.notes.Joining // a game can play long before the other maps have arrived
		r.spawn(func() { r.fetchCauses(f, openOnly) })
	}
}

// fetchCauses takes r.mu itself.
func (r *Room) fetchCauses(f causal.Fetch, openOnly bool) {
	ctx, cancel := context.WithTimeout(r.ctx, fetchTimeout)
	defer cancel()
	err := r.mesh.SyncWith(ctx, f.From, openOnly)
	if err != nil {
		r.log.Debug("a member's commits could not be fetched", "peer", f.From.String(), "err", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && f.CatchUp { // a simulator starts from the kept keys too
		err = r.await(ctx, liveTimeout, func() bool { return r.live.LoadedFrom(f.From) })
	}
	r.causes.Fetched(f, err == nil)
	r.advance()
}

// Digest tells a member what this node holds. That member may be taking over as
// simulator, so this node's game first gets the time to finish the requests that it has begun.
func (p replica) Digest(from roles.Member, respond func(rpc.Response, error)) {
	r := p.room
	defer r.unlockFor(from, replicate.RPCClass, r.lockFor())
	r.causes.digests.Add(from, causal.Held{
		Ticks: handoverTicks + 1,
		Try: func(waited int) bool {
			if waited < handoverTicks && r.owesAsSimulator() {
				return false
			}
			snap := r.snapshot()
			defer snap.Release()
			respond(rpc.Response{Digest: snap.Digest()}, nil)
			return true
		},
		Expire: func() { respond(rpc.Response{}, errLeft) },
	})
}

// owesAsSimulator reports whether a game has yet to answer a request that it got as a simulator that it no longer is.
func (r *Room) owesAsSimulator() bool {
	for _, req := range r.requests {
		if req.forSimulator && r.offices[req.scope].Simulator != r.node.id {
			return true
		}
	}
	return false
}

// holdReply passes a member's reply on once the writes before it can be read. It takes r.mu itself.
func (r *Room) holdReply(from roles.Member, reply rpc.Response, timeout time.Duration, respond func(rpc.Response, error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hold(from, causal.Held{
		Size: len(reply.Value), Ticks: ticksIn(timeout),
		Try: func(int) bool {
			ready := r.causes.Await(from, reply.After)
			if ready {
				respond(reply, nil)
			}
			return ready
		},
		Expire: func() {
			respond(rpc.Response{}, ErrUnreachable.Errorf("%s replied, but what it wrote before that did not arrive in time", from))
		},
	})
}

// hold keeps a member's messages and replies in their order, each until it is ready.
func (r *Room) hold(from roles.Member, item causal.Held) {
	if r.closed {
		item.Expire()
		return
	}
	r.causes.messages.Add(from, item)
	r.startFetches()
}

// after returns the mark that a message or a reply carries: none if this node has written nothing.
func (r *Room) after() causal.Mark {
	if written := r.causes.Written(); written.Seq > 0 {
		return written
	}
	return causal.Mark{}
}
