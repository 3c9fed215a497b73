package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// maxOutbox bounds the bytes of commits that wait for gossip. Past it they are left to reconciliation.
const maxOutbox = 16 << 20

// outbox batches what a room gossips, as Nagle's algorithm does: the first write after a pause leaves at
// once, and those made while it is being sent share the next batch. A realtime key that is
// written several times meanwhile is sent once, because it waits in the realtime store and not here.
type outbox struct {
	realtime *state.Realtime
	sending  bool

	run, numbered uint64 // this node's commits so far, which run ahead of those on its disk
	commits       replicate.Commits
	size          int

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
		o.numbered++
		if o.size < maxOutbox {
			o.commits.Raw, o.size = append(o.commits.Raw, raw), o.size+len(raw)
		}
	}
}

// next returns the next batch, unless there is none or the last is still being sent.
func (o *outbox) next() *replicate.Outgoing {
	if o.sending {
		return nil
	}
	unsent := o.realtime.Unsent()
	if unsent == nil && o.commits.Raw == nil && !o.changed && !o.scopes && !o.missing {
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
	*o = outbox{realtime: o.realtime, run: o.run, numbered: o.numbered, sending: true}
	return out
}

// Published says that the last Effects.Gossip has been sent, or dropped.
func (e *Engine) Published() { e.outbox.sending = false }
