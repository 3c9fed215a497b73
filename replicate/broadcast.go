package replicate

import (
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/state"
)

// This file is what a room gossips: its realtime frames and its commits.

// rumour is a gossipsub message. The topic gives a frame's scope.
type rumour struct {
	Frame   *state.Frame `cbor:"1,keyasint,omitempty"`
	Commits [][]byte     `cbor:"2,keyasint,omitempty"`
	Run     uint64       `cbor:"3,keyasint,omitempty"` // with Commits, as in that type
	First   uint64       `cbor:"4,keyasint,omitempty"`
}

// Publish sends what the room has for its peers. One goroutine at a time calls it, and never after Close.
func (m *Mesh) Publish(out Outgoing) {
	if out.Changed {
		m.dropUnwelcome() // before anything more is sent to them
		m.net.reviewTenancies()
		signal(m.dialNow)
	}
	if out.Scopes != nil {
		if err := m.gossip.Follow(out.Scopes); err != nil {
			m.log.Error("cannot follow a map's topic", "err", err)
		}
	}
	if out.Changed || out.Scopes != nil {
		for _, l := range m.allLinks() {
			l.queueBeat(false)
		}
	}
	for _, w := range out.Wants {
		if l := m.linkTo(w.From); l != nil {
			l.queueWant(w.Scope)
		}
	}
	for _, f := range out.Frames {
		m.publish(f.Scope, rumour{Frame: &f.Frame})
	}
	for commits, first := out.Commits.Raw, out.Commits.First; len(commits) > 0; {
		n := 0
		for size := 0; n < len(commits) && size < reconcile.ReplySize; n++ {
			size += len(commits[n])
		}
		m.publish("", rumour{Commits: commits[:n], Run: out.Commits.Run, First: first})
		commits, first = commits[n:], first+uint64(n)
	}
}

// publish may lose its message; heartbeats reveal that.
func (m *Mesh) publish(scope string, r rumour) {
	data, err := cbor.Marshal(r)
	if err == nil {
		err = m.gossip.Publish(scope, data)
	}
	if err != nil {
		m.log.Debug("gossip was not sent", "err", err)
	}
}

func (l *link) receiveGossip(scope string, data []byte) {
	l.pace(GossipClass)
	began := time.Now()
	r, err := decodeRumour(data)
	if l.mesh.Charge(l.peer, GossipClass, began); err != nil {
		l.mesh.log.Debug("malformed gossip", "peer", l.peer.String(), "err", err)
		return
	}
	l.pipe.heard.Add(1)
	if r.Frame != nil {
		l.mesh.h.Gossip.ReceiveFrame(l.peer, ScopedFrame{Scope: scope, Frame: *r.Frame})
	}
	if len(r.Commits) > 0 {
		l.mesh.h.Gossip.ReceiveCommits(l.peer, Commits{r.Commits, r.Run, r.First})
	}
}
