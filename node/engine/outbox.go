package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/wait"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// maxOutbox bounds the bytes of commits that wait for gossip. Past it they are left to reconciliation.
const maxOutbox = 16 << 20

// maxUnreliable bounds the bytes of unreliable messages that wait. Past it they are lost.
const maxUnreliable = 4 << 20

// decidedInterval is how often a run of this node's decisions is gossiped, if nothing else is. A majority has each
// of them already, and every member would otherwise wake, and sync its disk, for each. The first after a pause is not held.
const decidedInterval = 20 * time.Millisecond

// outbox batches what a room gossips, as Nagle's algorithm does: the first write after a pause leaves at
// once, and those made while it is being sent share the next batch. A realtime key that is
// written several times meanwhile is sent once, because it waits in the realtime store and not here.
type outbox struct {
	realtime  *state.Realtime
	decided   func(commit []byte) bool
	alone     func() bool
	forwarded fanout.Bundler // other members' keys, on a host
	sending   bool

	run, numbered uint64        // this node's commits so far, which run ahead of those on its disk
	notTill       time.Duration // the uptime until which commits are held, unless they are urgent
	// Frames leave no more often than hold, which is 0 within the upload budget.
	hold, framed time.Duration

	waiting
}

// waiting is what the next batch takes.
type waiting struct {
	commits fanout.Commits
	size    int
	urgent  bool // one of them is no decision, or a member is about to wait for them

	messages    []fanout.Post
	messageSize int

	changed     bool // the membership, or this node's standing
	scopes      bool // the maps that it follows
	missing     bool // a member's frames have a gap, or it has yet to send its snapshot
	preferences *fanout.Preferences
	beat        bool
}

// add numbers this node's new commits, and queues them.
func (o *outbox) add(commits [][]byte) {
	if o.commits.Raw == nil {
		o.commits.Run, o.commits.First = o.run, o.numbered+1
	}
	for _, raw := range commits {
		o.numbered, o.urgent = o.numbered+1, o.urgent || !o.decided(raw)
		if o.size < maxOutbox {
			o.commits.Raw, o.size = append(o.commits.Raw, raw), o.size+len(raw)
		}
	}
}

// addMessage queues an unreliable message.
func (o *outbox) addMessage(to []roles.Member, m rpc.Message) {
	if o.messageSize < maxUnreliable {
		post := fanout.MessagePost(to, m)
		o.messages, o.messageSize = append(o.messages, post), o.messageSize+len(post.Packet)
	}
}

// takeKeys returns the realtime keys that are due. Updates go ahead of frames, which may name their keys anew.
func (o *outbox) takeKeys(now time.Duration) (posts []fanout.Post) {
	rt := o.realtime
	for _, scope := range rt.Changed() {
		if updates := rt.TakeUpdates(scope, now); !o.alone() { // as a host often is with its guests
			posts = append(posts, fanout.UpdatePosts(scope, updates)...)
		}
	}
	if rt.Rest(now); now >= o.framed+o.hold {
		for _, scope := range rt.Owed() {
			o.framed = now
			for f, ok := rt.NextFrame(scope, now); ok; f, ok = rt.NextFrame(scope, now) {
				posts = append(posts, fanout.FramePost(scope, f))
			}
		}
	}
	return append(posts, o.forwarded.Take(now)...)
}

// next returns the next batch, unless there is none or the last is still being sent.
func (o *outbox) next(now time.Duration) *replicate.Outgoing {
	if o.sending {
		return nil
	}
	posts := append(o.takeKeys(now), o.messages...)
	if posts == nil && (o.commits.Raw == nil || !o.urgent && now < o.notTill) && !o.changed && !o.scopes && !o.missing && o.preferences == nil {
		return nil
	}
	out := &replicate.Outgoing{Posts: posts, Commits: o.commits, Changed: o.changed, Preferences: o.preferences, Beat: o.beat}
	if o.scopes {
		out.Scopes = slices.Sorted(maps.Keys(o.realtime.Positions()))
	}
	if o.missing || o.scopes {
		o.realtime.Missing(func(peer roles.Member, scope string) {
			out.Wants = append(out.Wants, replicate.Want{From: peer, Scope: scope})
		})
		slices.SortFunc(out.Wants, func(a, b replicate.Want) int { return cmp.Or(a.From.Compare(b.From), cmp.Compare(a.Scope, b.Scope)) })
	}
	if o.commits.Raw != nil {
		o.notTill = now + decidedInterval
	}
	o.waiting, o.sending = waiting{}, true
	return out
}

// hurry ends the wait of any commits that are being held.
func (o *outbox) hurry() { o.urgent = o.commits.Raw != nil }

// deadline returns the uptime at which something that next has just held is due, or 0.
func (o *outbox) deadline() (due time.Duration) {
	if o.sending {
		return 0
	}
	if o.commits.Raw != nil {
		due = o.notTill
	}
	if o.hold > 0 && o.realtime.Owed() != nil {
		due = wait.Earliest(due, o.framed+o.hold)
	}
	return wait.Earliest(due, wait.Earliest(o.realtime.RestCheck(), o.forwarded.Deadline()))
}

// HoldFrames sets the least time between this node's realtime frames.
func (e *Engine) HoldFrames(hold time.Duration) { e.outbox.hold = hold }

// Published says that the last Effects.Gossip has been sent, or dropped.
func (e *Engine) Published() { e.outbox.sending = false }
