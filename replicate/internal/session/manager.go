// Package session keeps a room linked to every member that can be reached. It
// dials and accepts links, exchanges heartbeats and addresses on each link's control
// stream, and ends a link that falls silent. The other protocols that run over a
// link are known to it only as [Protocols].
package session

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// Handler hears who comes and goes.
type Handler interface {
	// Announce takes each heartbeat of a member. The first makes the member live, until Depart.
	Announce(from roles.Member, positions map[string]uint64, atOnce bool)
	Depart(roles.Member)
	Refused(by roles.Member, why error, ban *roles.Entry)
}

// Snapshots repairs the realtime keys that gossip has lost.
type Snapshots interface {
	// RealtimeSnapshot returns all of this node's realtime keys in a scope.
	RealtimeSnapshot(scope string) state.Frame
	// ReceiveSnapshot takes all of a member's realtime keys in a scope.
	ReceiveSnapshot(from roles.Member, f ScopedFrame)
}

// Sync is what sessions need of anti-entropy.
type Sync interface {
	Heartbeat() reconcile.Heartbeat
	TakeProof(s *wire.Stream, from roles.Member) error
}

// Protocols is the other protocols' state for one link.
type Protocols interface {
	// Tag returns what the peer is to start its datagrams with, or 0.
	Tag() uint64
	// Start is given the peer's once both ends have registered the link, just before it is Ready.
	Start(theirTag uint64)
	// Observe takes each heartbeat, with the peer's preferences if they have changed.
	Observe(theirs reconcile.Heartbeat, preferences *fanout.Preferences)
	// LearnAddrs takes the addresses that the peer gives for itself.
	LearnAddrs([][]byte)
	// Serve runs a stream that the peer has opened.
	Serve(*wire.Stream, wire.Purpose)
	// HandOver is called once the link has ended, if it has moved to another connection.
	HandOver(to Protocols)
	// End comes last. It says whether the Handler was told of a departure, and whether the peer said that it was leaving.
	End(departed, farewell bool)
}

// Config is what a room's sessions depend on.
type Config struct {
	Room      *link.Room
	Book      *contacts.Book
	Handler   Handler
	Snapshots Snapshots
	Sync      Sync
	Now       func() time.Time
	Addrs     func() [][]byte // this node's own
	// Preferences returns this node's own.
	Preferences func() *fanout.Preferences
	Connect     func(context.Context, roles.Contact) (network.Conn, error)
	// Attach is called for each new link, with the Manager locked.
	Attach  func(*Session) Protocols
	Dialed  tasks.Signal  // raised whenever a dial ends
	Proving chan struct{} // a semaphore for the strangers that are showing their membership, in all rooms
}

// Manager holds a room's sessions: at most one with each member.
type Manager struct {
	cfg      Config
	sessions link.Table[Session] // changes only under mu
	leaving  atomic.Bool         // no new links are made
	standby  standby

	mu      sync.Mutex
	calling map[roles.Member]bool // members to which we have sent a hello for a link
}

// New returns a Manager with no sessions.
func New(cfg Config) *Manager { return &Manager{cfg: cfg, calling: map[roles.Member]bool{}} }

// All returns the sessions, in no order.
func (m *Manager) All() []*Session { return m.sessions.All() }

// With returns the session with a member, or nil.
func (m *Manager) With(member roles.Member) *Session { return m.sessions.Get(member) }

func (m *Manager) linked() (members []roles.Member) {
	for _, s := range m.All() {
		members = append(members, s.Link.Peer)
	}
	return members
}

// Missing reports whether a member should have a link, and has none.
func (m *Manager) Missing(member roles.Member) bool {
	return !m.leaving.Load() && m.With(member) == nil && m.cfg.Room.Welcome(member) && !m.standby.at.Has(member)
}

// FirstDials reports whether a first try to reach any missing member is still to end.
func (m *Manager) FirstDials() bool { return m.cfg.Book.Busy(m.Missing) }

// Calling reports whether a handshake that this node began is under way.
func (m *Manager) Calling() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.calling) > 0
}

// Leave makes no more links.
func (m *Manager) Leave() { m.leaving.Store(true) }

// Beat sends every peer a heartbeat now, because something in it has changed.
func (m *Manager) Beat() {
	for _, s := range m.All() {
		s.Beat(false)
	}
}

func (m *Manager) isHost(member roles.Member) bool { return m.cfg.Room.Members().Members[member].Host }

// Urge brings forward the turn of the missing members that matter most, and returns them.
func (m *Manager) Urge() []roles.Contact { return m.cfg.Book.Urge(m.Missing, m.isHost) }

// Redial calls the missing members whose turn has come, so many beats after its last call.
func (m *Manager) Redial(beats int) {
	for _, c := range m.cfg.Book.Due(beats, m.Missing, m.isHost) {
		m.cfg.Room.Tasks.Start(func() {
			s, err := m.dial(c)
			m.cfg.Book.Dialed(c.Member, errors.Is(err, roles.NotReady), err)
			m.cfg.Dialed.Raise()
			if err != nil {
				m.cfg.Room.Log.Debug("no link to a member", "peer", c.Member.String(), "err", err)
				return
			}
			s.run()
		})
	}
}

// ServeStream runs a further stream of the link that its hello names.
func (m *Manager) ServeStream(stream *wire.Stream, from roles.Member, h wire.Hello) {
	defer stream.Abort()
	if s := m.With(from); s != nil && s.Link.ID == h.Link {
		s.Link.Tasks.Run(func() {
			defer stream.EndWith(s.Link.Tasks.Ctx)()
			stream.Meter = s.Link.Control.Meter
			s.protocols.Serve(stream, h.Purpose)
		})
	}
}
