package gossip

import (
	"bytes"
	"cmp"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// What a member is charged for work that cannot be timed.
const (
	subscriptionCost = 100 * time.Microsecond
	messageCost      = 2 * time.Microsecond
	byteCost         = time.Nanosecond
)

// Message is what a room gossips. The topic gives a frame's scope.
type Message struct {
	Frame   *state.Frame `cbor:"1,keyasint,omitempty"`
	Commits [][]byte     `cbor:"2,keyasint,omitempty"`
	Run     uint64       `cbor:"3,keyasint,omitempty"` // with Commits, as in that type
	First   uint64       `cbor:"4,keyasint,omitempty"`
}

// ScopedFrame is a realtime frame and the scope that it belongs to.
type ScopedFrame struct {
	_     struct{} `cbor:",toarray"`
	Scope string
	Frame state.Frame
}

// Commits is some of one member's commits, in the order written.
type Commits struct {
	Raw [][]byte
	// First is the number of Raw[0] in that Run of the member's node, as in causal.Mark.
	Run, First uint64
}

// Handler takes what members publish.
type Handler interface {
	ReceiveFrame(from roles.Member, f ScopedFrame)
	// ReceiveCommits takes unverified commits, and may drop them.
	ReceiveCommits(from roles.Member, commits Commits)
}

// Broadcast publishes frames and commits. It may lose any of them, which heartbeats reveal.
func (g *Gossip) Broadcast(frames []ScopedFrame, commits Commits) (failed error) {
	send := func(scope string, m Message) {
		data, err := cbor.Marshal(m)
		if err == nil {
			err = g.Publish(scope, data)
		}
		failed = cmp.Or(failed, err)
	}
	for _, f := range frames {
		send(f.Scope, Message{Frame: &f.Frame})
	}
	for raw, first := commits.Raw, commits.First; len(raw) > 0; {
		n := 0
		for size := 0; n < len(raw) && size < reconcile.ReplySize; n++ {
			size += len(raw[n])
		}
		send("", Message{Commits: raw[:n], Run: commits.Run, First: first})
		raw, first = raw[n:], first+uint64(n)
	}
	return failed
}

// AttachLink is Attach for as long as a link lasts. It calls subscribed, which must not block, when the peer joins a topic.
func (g *Gossip) AttachLink(l *link.Link, h Handler, subscribed func()) *Peer {
	p := g.Attach(l.Tasks.Ctx, Hooks{
		Open: func() (network.Stream, error) {
			s, err := l.Open(wire.ForGossip)
			if err != nil {
				return nil, err
			}
			return s, s.SetDeadline(time.Time{})
		},
		Pace: func(size int) {
			l.Charge(link.Gossip, messageCost+time.Duration(size)*byteCost)
			l.Throttle(link.Gossip)
		},
		Receive: func(scope string, data []byte) { receive(l, h, scope, data) },
		Subscribed: func() {
			l.Charge(link.Gossip, subscriptionCost)
			subscribed()
		},
		Broken: l.Close,
	})
	l.Defer(p.Detach)
	return p
}

func receive(l *link.Link, h Handler, scope string, data []byte) {
	l.Throttle(link.Gossip)
	began := time.Now()
	m, err := decode(data)
	l.ChargeSince(link.Gossip, began)
	if err != nil {
		l.Debug("malformed gossip", err)
		return
	}
	l.Touch()
	if m.Frame != nil {
		h.ReceiveFrame(l.Peer, ScopedFrame{Scope: scope, Frame: *m.Frame})
	}
	if len(m.Commits) > 0 {
		h.ReceiveCommits(l.Peer, Commits{m.Commits, m.Run, m.First})
	}
}

func decode(data []byte) (Message, error) {
	if rest, onlyFrame := bytes.CutPrefix(data, []byte("\xa1\x01")); onlyFrame {
		if f, ok := state.ReadFrame(rest); ok {
			return Message{Frame: &f}, nil
		}
	}
	var m Message
	err := wire.Decode(data, &m)
	return m, err
}
