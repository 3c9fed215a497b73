package session

import (
	"errors"
	"math/rand/v2"
	"os"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/internal/antientropy"
	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// A link opens with a hello and a verdict. If the caller was admitted by someone whom
// the other has not heard from, it first has to show the entries that make it a member:
//
//	caller                          called
//	  Hello{Link, Because}   --->
//	                         <---   Verdict{Prove}     only if Because is unknown
//	  its membership entries --->
//	                         <---   Verdict            a welcome, a refusal, or standby
//	  heartbeats             <-->   heartbeats         the first starts the other protocols

// Two members that call each other at once keep the call made by the lower id.
// A link older than crossingWindow is not such a crossing: its peer has lost it.
const crossingWindow = 2 * time.Second

var errCrossed = roles.NotReady.Errorf("our calls crossed")

// Accept answers a hello for a link, and runs the link until it ends. An error is for the caller to send as a refusal.
func (m *Manager) Accept(stream *wire.Stream, from roles.Member, h wire.Hello) error {
	theirs := incarnationOf(h.Incarnation)
	if members := m.cfg.Room.Members(); members.Role(from) == routes.None && !members.Has(h.Because) {
		// Someone else may have admitted or unbanned it. It is told nothing meanwhile.
		if err := m.takeProof(stream, from); roles.ReasonOf(err) == roles.Protocol {
			return roles.Protocol.Errorf("the member that answered runs an older worldnode, which cannot read your membership, and must upgrade")
		} else if err != nil { // a reason in it is about an entry, not about the caller
			return roles.Unreachable.Errorf("the entries that prove your membership were not accepted")
		}
	}
	switch info, known := m.cfg.Room.Members().Members[from]; {
	case !known:
		return roles.ErrWithdrawn
	case info.Role == routes.None:
		return roles.ErrBanned
	case info.GuestOf != roles.Member{}:
		return roles.ErrIsGuest
	}
	if m.holdOnStandby(stream, from, theirs) {
		stream.Abort()
		return nil
	}
	s := m.register(stream, from, h, theirs, false)
	if s == nil {
		return errCrossed
	}
	s.learnAddrs(h.Addrs) // any sooner, and we might call it back
	if stream.Send(wire.Verdict{Addrs: m.cfg.Addrs(), Incarnation: m.incarnation()}) != nil {
		s.Link.Close()
	}
	s.run()
	return nil
}

// takeProof pulls a stranger's entries. One that stalls only holds up other
// strangers' proofs, and the members that know them pass those on anyway.
func (m *Manager) takeProof(stream *wire.Stream, from roles.Member) error {
	select {
	case m.cfg.Proving <- struct{}{}:
		defer func() { <-m.cfg.Proving }()
	default:
		return errors.New("too many strangers are proving themselves")
	}
	if err := stream.Send(wire.Verdict{Prove: true}); err != nil {
		return err
	}
	return m.cfg.Sync.TakeProof(stream, from)
}

func (m *Manager) dial(c roles.Contact) (*Session, error) {
	conn, err := m.cfg.Connect(m.cfg.Room.Tasks.Ctx, c)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	if m.With(c.Member) != nil {
		m.mu.Unlock()
		return nil, errCrossed
	}
	m.calling[c.Member] = true
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.calling, c.Member)
	}()
	return m.greet(conn, c.Member, 0)
}

// greet asks for a link on conn, in place of the link moves if that is not 0. The caller runs it.
func (m *Manager) greet(conn network.Conn, member roles.Member, moves uint64) (*Session, error) {
	room := m.cfg.Room
	h := wire.Hello{Purpose: wire.ForLink, Room: room.ID, Link: rand.Uint64() | 1, Addrs: m.cfg.Addrs(), Moves: moves, Incarnation: m.incarnation()}
	if me, ok := room.Members().Members[room.Self]; ok {
		h.Because = me.Because.ID
	}
	stream, err := wire.Open(room.Tasks.Ctx, conn, h)
	if err != nil {
		return nil, reach.Broken(conn, err)
	}
	defer stream.EndWith(room.Tasks.Ctx)()
	v, err := awaitVerdict(stream, room.Members)
	if errors.Is(err, os.ErrDeadlineExceeded) && stream.Heard.Load() == 0 {
		_ = conn.Close() // or the next call would use this dead connection again
	}
	switch {
	case err != nil:
		err = reach.Broken(conn, err)
	case v.Reason == roles.Taken:
		m.standby.enter(room, m.cfg.Book, stream, member)
		return nil, displacedAt(member)
	case v.Reason != "":
		err = v.Err()
		if v.Reason == roles.Banned || v.Reason == roles.Unauthorized || v.Reason == roles.Protocol && v.Newer {
			ban, _ := roles.ParseEntry(v.Ban)
			m.cfg.Handler.Refused(member, err, ban)
		}
	default:
		if s := m.register(stream, member, h, incarnationOf(v.Incarnation), true); s != nil {
			s.learnAddrs(v.Addrs)
			return s, nil
		}
		err = errCrossed
	}
	stream.Abort()
	return nil, err
}

func awaitVerdict(stream *wire.Stream, members func() *roles.State) (v wire.Verdict, err error) {
	if err := stream.Receive(wire.MaxReply, &v); err != nil || !v.Prove {
		return v, err
	}
	if err := antientropy.ServeEntries(stream, members()); err != nil {
		return v, err
	}
	v = wire.Verdict{}
	err = stream.Receive(wire.MaxReply, &v)
	return v, err
}

// register makes stream the link to a peer. It returns nil if a later incarnation of
// the peer has that place, or if this call has crossed one that wins.
func (m *Manager) register(stream *wire.Stream, peer roles.Member, h wire.Hello, theirs incarnation, dialed bool) *Session {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.With(peer)
	if m.leaving.Load() || old.displaces(theirs) {
		return nil
	}
	if lower := m.cfg.Room.Self.Compare(peer) < 0; dialed != lower { // the higher id made this call
		crossed := old != nil && old.theirs.id == theirs.id && old.Dialed == lower && old.Link.Tasks.Ctx.Err() == nil && time.Since(old.Began) < crossingWindow
		if crossed || lower && m.calling[peer] {
			return nil
		}
	}
	s := &Session{
		Link: link.New(m.cfg.Room, peer, h.Link, stream), Dialed: dialed, Began: time.Now(), Done: make(chan struct{}),
		manager: m, theirs: theirs, previous: old, moves: h.Moves, out: outbox{wake: make(tasks.Signal, 1), awaited: map[string]bool{}},
		contacts: contacts.Exchange{Book: m.cfg.Book},
	}
	s.protocols = m.cfg.Attach(s)
	return m.sessions.Add(s.Link, s)
}
