package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// maxOutbox bounds the bytes of commits that wait for gossip. Past it they are left to reconciliation.
const maxOutbox = 16 << 20

// decidedInterval is how often a run of this node's decisions is gossiped, if nothing else is. A majority has each
// of them already, and every member would otherwise wake, and sync its disk, for each. The first after a pause is not held.
const decidedInterval = 20 * time.Millisecond

// outbox batches what a room gossips, as Nagle's algorithm does: the first write after a pause leaves at
// once, and those made while it is being sent share the next batch. A realtime key that is
// written several times meanwhile is sent once, because it waits in the realtime store and not here.
type outbox struct {
	realtime *state.Realtime
	decided  func(commit []byte) bool
	sending  bool
	notTill  time.Duration // the uptime until which commits are held, unless they are urgent

	run, numbered uint64 // this node's commits so far, which run ahead of those on its disk
	commits       replicate.Commits
	size          int
	urgent        bool // one of them is no decision, or a member is about to wait for them

	changed bool // the membership, or this node's standing
	scopes  bool // the maps that it follows
	missing bool // a member's frames have a gap, or it has yet to send its snapshot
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

// next returns the next batch, unless there is none or the last is still being sent.
func (o *outbox) next(now time.Duration) *replicate.Outgoing {
	if o.sending {
		return nil
	}
	unsent := o.realtime.Unsent()
	if unsent == nil && (o.commits.Raw == nil || !o.urgent && now < o.notTill) && !o.changed && !o.scopes && !o.missing {
		return nil
	}
	out := &replicate.Outgoing{Commits: o.commits, Changed: o.changed}
	if o.scopes {
		out.Scopes = slices.Sorted(maps.Keys(o.realtime.Positions()))
	}
	for _, scope := range unsent {
		for f, ok := o.realtime.NextFrame(scope); ok; f, ok = o.realtime.NextFrame(scope) {
			out.Frames = append(out.Frames, replicate.ScopedFrame{Scope: scope, Frame: f})
		}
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
	*o = outbox{realtime: o.realtime, decided: o.decided, notTill: o.notTill, run: o.run, numbered: o.numbered, sending: true}
	return out
}

// hurry ends the wait of any commits that are being held.
func (o *outbox) hurry() { o.urgent = o.commits.Raw != nil }

// deadline returns the uptime at which the commits that next has just held are due, or 0.
func (o *outbox) deadline() time.Duration {
	if o.sending || o.commits.Raw == nil {
		return 0
	}
	return o.notTill
}

// Published says that the last Effects.Gossip has been sent, or dropped.
func (e *Engine) Published() { e.outbox.sending = false }
