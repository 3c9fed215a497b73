package session

import (
	"errors"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

const (
	// A link ends after this many of our own heartbeats with no byte from the peer.
	// Counting beats, not time, keeps a stall of this process from ending every link.
	maxSilentBeats = 8
	// A link has proved itself once it has brought this many heartbeats.
	provenBeats = 3
	// maxLiveNamed bounds the live members that one names to another when they meet.
	maxLiveNamed = 256

	// What a member is charged for work that cannot be timed.
	linkCost    = 20 * time.Millisecond
	contactCost = 100 * time.Microsecond // for one that is news
)

// Session runs one link, from the end of its handshake.
type Session struct {
	Link   *link.Link
	Dialed bool // by this node
	Began  time.Time
	Done   chan struct{} // closed once the Handler has been told that the link is over

	manager   *Manager
	protocols Protocols
	theirs    incarnation
	previous  *Session // the one that this replaces, until that is done; changes only under manager.mu
	moves     uint64   // the id of the link whose place this one inherits, or 0
	out       outbox
	contacts  contacts.Exchange

	live   bool         // the Handler counts the peer as live; run's own
	clock  clockReading // likewise
	silent int          // heartbeats since the peer was heard; Tick's own
	heard  uint64       // how much had been heard then; likewise
}

// run returns when the link has ended.
func (s *Session) run() {
	m, l, book := s.manager, s.Link, s.manager.cfg.Book
	defer close(s.Done)
	if s.previous != nil {
		s.previous.Link.Close()
		<-s.previous.Done
		m.mu.Lock()
		s.previous = nil
		m.mu.Unlock()
	}
	if !l.Room.Welcome(l.Peer) { // it may have been removed during the handshake
		l.Close()
	}
	l.Control.EndWith(l.Tasks.Ctx)
	l.Control.NoDeadline()
	l.Tasks.Start(s.writeLoop)
	s.Beat(false)
	book.Met(m.linked())

	err := s.readLoop()
	l.Debug("link ended", err)
	l.Tasks.Stop()
	departed, farewell := !s.handOver() && s.live, errors.Is(err, io.EOF)
	if departed {
		m.cfg.Handler.Depart(l.Peer)
	}
	m.mu.Lock()
	l.Release()
	m.mu.Unlock()
	book.Met(m.linked())
	s.protocols.End(departed, farewell)
	if !farewell {
		book.Expect(l.Peer)
	}
	book.Wake.Raise()
}

// MoveTo moves the link to another connection with the same peer. The new link inherits
// this one's place, so the Handler never hears that the member left. The caller is one
// of the link's tasks, so the link is not declared over before its successor is known.
func (s *Session) MoveTo(conn network.Conn) error {
	next, err := s.manager.greet(conn, s.Link.Peer, s.Link.ID)
	if err == nil {
		s.Link.Room.Tasks.Start(next.run)
	}
	return err
}

// handOver reports whether a successor takes over s, which has ended.
func (s *Session) handOver() bool {
	m := s.manager
	m.mu.Lock()
	next := m.With(s.Link.Peer)
	inherits := next != nil && next.moves == s.Link.ID && next.previous == s
	m.mu.Unlock()
	if inherits {
		next.live = s.live // its goroutine is waiting for s.Done
		s.out.handOver(&next.out)
		s.protocols.HandOver(next.protocols)
	}
	return inherits
}

// Tick sends a heartbeat, or ends a link that has fallen silent. libp2p itself
// would take over half a minute to notice.
func (s *Session) Tick() {
	s.silent++
	if heard := s.Link.Control.Heard.Load(); heard != s.heard {
		s.silent, s.heard = 0, heard
	}
	if s.silent < maxSilentBeats {
		s.Beat(false)
		return
	}
	s.Link.Close()
	_ = s.Link.Control.Conn().Close()
}

func (s *Session) readLoop() error {
	l, cfg := s.Link, &s.manager.cfg
	l.Charge(link.Session, linkCost)
	var last reconcile.Heartbeat
	for beats := 0; ; {
		var in Message
		if err := l.Receive(l.Control, link.Session, maxMessage, &in); err != nil {
			return err
		}
		if in.Beat != nil {
			if err := in.check(); err != nil {
				return err
			}
			last = in.Beat.Over(last)
			last.Clock, in.Beat = in.Time/1000, &last
			beats++
			s.takeHeartbeat(in, beats)
		}
		for _, c := range in.Contacts {
			s.learnContact(c)
		}
		if in.Beat != nil && beats == 1 { // those that the peer is linked to will answer, so they are dialled at once
			for _, member := range in.Live[:min(len(in.Live), maxLiveNamed)] {
				if s.manager.Missing(member) {
					cfg.Book.VouchFor(member)
				}
			}
		}
		if len(in.Want) > 0 {
			s.out.queue(func(p *pending) { p.owe(in.Want) })
		}
		if in.Snapshot != nil {
			s.out.received(in.Snapshot.Scope)
			cfg.Snapshots.ReceiveSnapshot(l.Peer, *in.Snapshot)
		}
	}
}

// check is for a message that has a heartbeat.
func (m *Message) check() error {
	if m.Preferences != nil {
		return errors.Join(m.Beat.Check(), m.Preferences.Check())
	}
	return m.Beat.Check()
}

func (s *Session) takeHeartbeat(in Message, count int) {
	cfg := &s.manager.cfg
	if in.Time != 0 {
		if ahead := time.UnixMilli(in.Time).Sub(cfg.Now()); s.clock.trusts(ahead) {
			cfg.Book.SetAhead(s.Link.Peer, ahead)
		}
	}
	s.live = true
	cfg.Handler.Announce(s.Link.Peer, in.Beat.Scopes, in.Beat.Fresh)
	switch count {
	case 1:
		if s.contacts.Hear(in.Known) {
			s.Beat(false)
		}
		s.protocols.Start(in.Tag)
		close(s.Link.Ready)
	case provenBeats:
		cfg.Book.Reached(s.Link.Peer)
	}
	s.out.theirScopes.Store(new(in.Beat.Scopes))
	s.protocols.Observe(*in.Beat, in.Preferences)
}

func (s *Session) learnContact(c roles.Contact) {
	l, book, members := s.Link, s.manager.cfg.Book, s.Link.Room.Members()
	switch {
	case c.Member == l.Peer:
		s.learnAddrs(c.Addrs)
	case c.Member == l.Room.Self || members.Role(c.Member) == routes.None && !book.HasRoomFor(c.Member, len(members.Members)):
		return
	case book.Learn(c, false):
		book.Wake.Raise()
	default:
		return
	}
	l.Charge(link.Session, contactCost)
}

func (s *Session) learnAddrs(addrs [][]byte) {
	s.manager.cfg.Book.Learn(roles.Contact{Member: s.Link.Peer, Addrs: addrs}, true)
	s.protocols.LearnAddrs(addrs)
}

// clockReading is how far ahead a peer's clock has seemed to be, and since when.
type clockReading struct {
	ahead time.Duration
	since time.Time
}

// trusts takes a reading, and reports whether it counts. After the first, a change counts
// only once it has lasted: the heartbeats that a machine reads on waking are hours old.
func (c *clockReading) trusts(ahead time.Duration) bool {
	first := c.since.IsZero()
	if first || !contacts.SameClock(ahead, c.ahead) {
		*c = clockReading{ahead, time.Now()}
	}
	return first || time.Since(c.since) > link.BeatInterval/2
}
