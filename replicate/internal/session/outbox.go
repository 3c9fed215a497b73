package session

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

const maxMessage = state.MaxRealtimeSize + 4<<20

// Message is what a control stream carries.
type Message struct {
	Beat     *reconcile.Heartbeat `cbor:"1,keyasint,omitempty"` // since the last one
	Contacts []roles.Contact      `cbor:"2,keyasint,omitempty"` // the sender's own too, when it changes
	Want     []string             `cbor:"3,keyasint,omitempty"` // scopes whose realtime snapshots the sender needs
	Snapshot *ScopedFrame         `cbor:"4,keyasint,omitempty"`
	Time     int64                `cbor:"5,keyasint,omitempty"` // with each heartbeat: the sender's own clock, in Unix milliseconds
	Live     []roles.Member       `cbor:"6,keyasint,omitempty"` // with the first: the members that the sender is linked to
	Tag      uint64               `cbor:"7,keyasint,omitempty"` // likewise: what its datagrams on this link are to start with
	Known    []uint32             `cbor:"9,keyasint,omitempty"` // likewise: as in contacts.Exchange
	// Preferences goes with a heartbeat if it has changed.
	Preferences *fanout.Preferences `cbor:"8,keyasint,omitempty"`
}

// ScopedFrame is a realtime snapshot, and the scope that it is of.
type ScopedFrame struct {
	_     struct{} `cbor:",toarray"`
	Scope string
	Frame state.Frame
}

// outbox is what waits for a control stream. That is a set of flags, not of
// messages, so a peer that does not read costs no memory.
type outbox struct {
	wake        tasks.Signal
	theirScopes atomic.Pointer[map[string]uint64] // by the peer's latest heartbeat

	mu      sync.Mutex
	pending pending
	// awaited has the scopes whose snapshots have been asked for and have not come. A room asks only
	// once, so a link that takes this one's place must ask again.
	awaited map[string]bool
}

type pending struct {
	beat, fresh bool
	last        bool            // nothing is sent after this
	wants, owed map[string]bool // realtime snapshots to ask for, and to send
}

func (p *pending) owe(scopes []string) {
	for _, scope := range scopes {
		if len(p.owed) < reconcile.MaxPeerScopes && len(scope) <= roles.MaxMapSize {
			p.owed[scope] = true
		}
	}
}

func (o *outbox) queue(mark func(*pending)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.pending.wants == nil {
		o.pending.wants, o.pending.owed = map[string]bool{}, map[string]bool{}
	}
	mark(&o.pending)
	o.wake.Raise()
}

func (o *outbox) take() (p pending) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p, o.pending = o.pending, pending{last: o.pending.last}
	return p
}

// Beat has a heartbeat sent. fresh is as in [reconcile.Heartbeat].
func (s *Session) Beat(fresh bool) {
	s.out.queue(func(p *pending) { p.beat, p.fresh = true, p.fresh || fresh })
}

// Want asks a member for its realtime snapshot of a scope, if it has a link.
func (m *Manager) Want(from roles.Member, scope string) {
	m.mu.Lock() // so that the link is not replaced meanwhile
	defer m.mu.Unlock()
	if s := m.With(from); s != nil {
		s.out.want(scope)
	}
}

func (o *outbox) want(scope string) {
	o.queue(func(p *pending) { p.wants[scope], o.awaited[scope] = true, true })
}

func (o *outbox) received(scope string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.awaited, scope)
}

// handOver has the next link ask for whatever this one was waiting for.
func (o *outbox) handOver(next *outbox) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for scope := range o.awaited {
		next.want(scope)
	}
}

// Farewell sends this node's realtime snapshots of those scopes that the peer is in too, and then ends the link.
func (s *Session) Farewell(scopes map[string]uint64) {
	s.out.queue(func(p *pending) {
		p.last = true
		if theirs := s.out.theirScopes.Load(); theirs != nil {
			for scope := range scopes {
				if _, shared := (*theirs)[scope]; shared {
					p.owed[scope] = true
				}
			}
		}
	})
}

func (s *Session) writeLoop() {
	l, cfg := s.Link, &s.manager.cfg
	defer l.Close()
	send := func(m Message) bool { return l.Room.Welcome(l.Peer) && l.Control.Send(m) == nil }
	var told [][]byte // this node's own addresses, as the peer has them
	var last reconcile.Heartbeat
	preferences := new(fanout.Preferences)
	for first := true; ; {
		select {
		case <-l.Tasks.Ctx.Done():
			return
		case <-s.out.wake:
		}
		p := s.out.take()
		m := Message{Want: slices.Collect(maps.Keys(p.wants))}
		if p.beat {
			beat := cfg.Sync.Heartbeat()
			beat.Fresh = p.fresh
			m.Beat, m.Time, last = new(beat.Since(last)), cfg.Now().UnixMilli(), beat
			if first {
				live := s.manager.linked()
				m.Live, m.Tag, m.Known = live[:min(len(live), maxLiveNamed)], s.protocols.Tag(), s.contacts.Fingerprints()
			}
			if now := cfg.Preferences(); !now.Equal(preferences) {
				m.Preferences, preferences = now, now
			}
			m.Contacts = s.contacts.Next()
			if own := cfg.Addrs(); first || !slices.EqualFunc(own, told, bytes.Equal) {
				told, m.Contacts = own, append(m.Contacts, roles.Contact{Member: l.Room.Self, Addrs: own})
			}
			first = false
		}
		if (p.beat || m.Want != nil) && !send(m) {
			return
		}
		for scope := range p.owed {
			start := time.Now()
			frame := cfg.Snapshots.RealtimeSnapshot(scope)
			l.ChargeSince(link.Session, start)
			if !send(Message{Snapshot: &ScopedFrame{Scope: scope, Frame: frame}}) {
				return
			}
		}
		if p.last && l.Control.CloseWrite() == nil {
			<-l.Tasks.Ctx.Done() // the peer ends the link once it has read to here
		}
	}
}
