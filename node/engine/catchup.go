package engine

import (
	"context"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/engine/messaging"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
)

// catchUp gets the commits that messages, claims and new leaders are waiting for, when gossip does not bring them.
// Its Tracker is the version vector, and decides when to pull. It also answers the members who are doing the same.
type catchUp struct {
	*causal.Tracker
	digests causal.Holdback // members that have asked what this node holds

	presence    *presence.Presence
	commits     *commitq.Queue
	arrivals    *Arrivals
	elections   *election.Elections
	owesReplies func() bool // as a simulator that it no longer is
	out         *effects
}

// step answers whom it can, and starts the pulls that are due.
func (c *catchUp) step() {
	c.digests.Retry()
	for _, f := range c.Due() {
		c.pull(f.From, func(err error) { c.pulled(f, err) })
	}
}

// pull leaves out the maps that nobody is in during a first sync, since a game can play long before those have arrived.
func (c *catchUp) pull(from roles.Member, done func(error)) {
	c.out.Pulls = append(c.out.Pulls, Pull{From: from, OpenOnly: !c.presence.FirstSync.Done(), Done: done})
}

func (c *catchUp) pulled(f causal.Fetch, err error) {
	done := func(err error) {
		c.Fetched(f, err == nil)
		c.elections.Recheck()
	}
	if err == nil && f.CatchUp { // a simulator starts from the kept keys too
		c.arrivals.realtimeOf(context.Background(), f.From, done)
	} else {
		done(err)
	}
}

func (c *catchUp) judged(from roles.Member, span causal.Span) {
	c.Judged(from, span)
	c.elections.Recheck()
}

// tick reports whether any member still waits for its answer.
func (c *catchUp) tick() bool {
	c.Tick()
	c.digests.Tick()
	return !c.digests.Empty()
}

// answerDigest may be answering the next simulator, so this node's game first gets the time to finish the requests that it has begun.
func (c *catchUp) answerDigest(from roles.Member, respond func(rpc.Response, error)) {
	c.digests.Add(from, causal.Held{
		Ticks: messaging.HandoverTicks + 1,
		Try: func(waited int) bool {
			if waited < messaging.HandoverTicks && c.owesReplies() {
				return false
			}
			snap := c.commits.Snapshot()
			defer snap.Release()
			respond(rpc.Response{Digest: snap.Digest()}, nil)
			return true
		},
		Expire: func() { respond(rpc.Response{}, presence.ErrLeft) },
	})
}
