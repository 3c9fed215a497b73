package replicate

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/internal/antientropy"
	"github.com/worldnode/worldnode/replicate/internal/blobs"
	"github.com/worldnode/worldnode/replicate/internal/calls"
	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/gossip"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/relay"
	"github.com/worldnode/worldnode/replicate/internal/session"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/pause"
)

// Mesh keeps one room linked to every member that can be reached.
type Mesh struct {
	net  *Network
	h    Handlers
	room *link.Room
	book *contacts.Book

	sessions *session.Manager
	links    link.Table[protocols]
	gossip   *gossip.Room
	sync     *antientropy.Syncer
	calls    *calls.Endpoint
	blobs    *blobs.Client
	paths    *relay.Paths

	electNow, listNow, searchNow, hurryNow tasks.Signal
	hurrying                               atomic.Bool
}

// Mesh prepares to serve a room. Nothing happens until Start.
func (n *Network) Mesh(h Handlers, known []roles.Contact) (*Mesh, error) {
	id := h.Members().Room
	room := &link.Room{
		ID: id, Self: n.self, Members: h.Members, Blocked: n.isBlocked, Log: n.cfg.Log.With("room", id.String()),
		Tasks: tasks.New(n.tasks.Ctx), Incarnation: rand.Uint64() | 1, Started: time.Now(),
	}
	g, err := gossip.NewRoom(gossip.Config{Room: room, Identity: n.cfg.Identity, Handler: h.Gossip, Budget: &n.budget, Datagrams: &n.datagrams})
	if err != nil {
		room.Tasks.Cancel()
		return nil, err
	}
	m := &Mesh{
		net: n, h: h, room: room, book: contacts.NewBook(known, h.Contacts.LastSeen()), gossip: g,
		electNow: make(tasks.Signal, 1), listNow: make(tasks.Signal, 1), searchNow: make(tasks.Signal, 1), hurryNow: make(tasks.Signal, 1),
	}
	m.sync = antientropy.New(room, h.Sync, h.Session, h.Now)
	m.calls = calls.New(room, h.RPC, h.Election, m.electNow)
	m.blobs = blobs.New(room, h.Blobs, m.awaitLinks)
	m.paths = &relay.Paths{Host: n.host, Room: room, Passes: n.cfg.Relays, Loopback: n.cfg.Loopback, Wake: m.book.Wake}
	m.sessions = session.New(session.Config{
		Room: room, Book: m.book, Handler: h.Session, Snapshots: h.Gossip, Sync: m.sync, Now: h.Now,
		Attach: m.attach, Dialed: m.electNow, Proving: n.proving, Preferences: g.Router.Preferences,
		Addrs: func() [][]byte { return m.paths.Own().Packed },
		Connect: func(ctx context.Context, c roles.Contact) (network.Conn, error) {
			c.Addrs = append(c.Addrs, n.foundAddrs(c.Member)...)
			return n.connect(ctx, c, password{room: id}, nil)
		},
	})
	m.paths.Review()
	return m, nil
}

// Start begins to dial and to accept members.
func (m *Mesh) Start() {
	m.net.mu.Lock()
	m.net.meshes[m.room.ID] = m
	m.net.mu.Unlock()
	m.net.updateReservations()
	for member := range m.room.Members().Members {
		if m.room.Welcome(member) && len(m.net.foundAddrs(member)) > 0 {
			m.book.Nudge(member)
		}
	}
	m.room.Tasks.Start(m.beatLoop)
	m.room.Tasks.Start(m.sync.Run)
	m.room.Tasks.Start(m.electionLoop)
	m.room.Tasks.Start(m.hurryLoop)
	if m.net.cfg.DHT || !m.net.cfg.Loopback {
		m.room.Tasks.Start(m.listLoop)
		m.room.Tasks.Start(m.searchLoop)
	}
	m.book.Wake.Raise()
}

// Close ends every link, and returns once no handler will be called again.
func (m *Mesh) Close() {
	m.net.mu.Lock()
	delete(m.net.meshes, m.room.ID)
	m.net.mu.Unlock()
	m.room.Tasks.Stop()
	m.net.updateReservations()
	m.calls.Close()
	m.gossip.Close()
}

// Publish sends what the room has for its peers. One goroutine at a time calls it, and never after Close.
func (m *Mesh) Publish(out Outgoing) {
	if out.Changed {
		m.dropUnwelcome() // before anything more is sent to them
		m.net.updateReservations()
		m.book.Wake.Raise()
	}
	if out.Scopes != nil {
		if err := m.gossip.Follow(out.Scopes); err != nil {
			m.room.Log.Error("cannot follow a map's topic", "err", err)
		}
	}
	if out.Preferences != nil {
		m.gossip.Router.SetPreferences(*out.Preferences)
	}
	if out.Changed || out.Beat || out.Scopes != nil {
		m.sessions.Beat()
	}
	for _, w := range out.Wants {
		m.sessions.Want(w.From, w.Scope)
	}
	if err := m.gossip.Broadcast(out.Posts, out.Commits); err != nil {
		m.room.Log.Debug("gossip was not sent", "err", err)
	}
}

// Listeners returns how many members would get room-wide gossip that is sent now. A new link's subscription comes apart from its heartbeats.
func (m *Mesh) Listeners() int { return m.gossip.Subscribers("") }

// Declare sends every member this node's election state, now and on each new link. It never blocks.
func (m *Mesh) Declare(s *election.State) { m.calls.Declare(s) }

// Call sends a request, and never blocks. Unless it returns an error, done is
// called once, from another goroutine, by the time that the Mesh has closed.
func (m *Mesh) Call(to roles.Member, req rpc.Request, timeout time.Duration, done func(rpc.Response, error)) error {
	return m.calls.Call(to, req, timeout, done)
}

// Blobs returns the room's blob client.
func (m *Mesh) Blobs() *Blobs { return m.blobs }

// Charge counts the time since start, in which the room did nothing else, against a member's rate limit. It never blocks.
func (m *Mesh) Charge(member roles.Member, class TrafficClass, start time.Time) {
	m.room.Limiter.ChargeSince(member, class, start)
}

// Introduce adds addresses to try, such as an invite's, and tries every known one again.
func (m *Mesh) Introduce(known []roles.Contact) {
	for _, c := range known {
		m.book.Learn(c, false)
		if m.room.Welcome(c.Member) {
			m.book.Expect(c.Member)
		}
	}
	m.book.Hurry()
}

// Contacts returns where the other members listen, as far as this node knows.
func (m *Mesh) Contacts() []roles.Contact {
	all, _ := m.book.Since(0)
	return all
}

// Contact returns this node as an invite to the room names it. Just after a
// start, it waits for a public relay, or for the router to map a port.
func (m *Mesh) Contact(ctx context.Context) roles.Contact {
	m.net.host.Internet.AwaitWayIn(ctx)
	return roles.Contact{Member: m.net.self, Addrs: relay.Pack(m.net.host, m.paths.Own().Circuits)}
}

// ClockOf returns what a member's clock reads now, going by how far it was from
// this node's when they last met. For one that it has never met, that is its own.
func (m *Mesh) ClockOf(member roles.Member) time.Time { return m.h.Now().Add(m.book.Ahead(member)) }

// dropUnwelcome ends the links of those who are no longer members, and what this
// node relays for them. A banned one is handed its ban when it calls again.
func (m *Mesh) dropUnwelcome() {
	for _, s := range m.sessions.All() {
		if l := s.Link; !m.room.Welcome(l.Peer) {
			l.Close()
			m.net.host.Relay.EndCircuitsOfStranger(reach.PeerOf(l.Peer))
		}
	}
}

// beatLoop gives the protocols their beat, and dials whenever the address book calls for it.
func (m *Mesh) beatLoop() {
	ticker := pause.NewTicker(link.BeatInterval)
	defer ticker.Stop()
	saveContacts := func() {
		if all := m.book.TakeChanged(); all != nil {
			m.h.Contacts.SaveContacts(all)
		}
	}
	saveLastSeen := func() {
		if seen := m.book.TakeLastSeen(); seen != nil {
			m.h.Contacts.SaveLastSeen(seen)
		}
	}
	defer saveContacts()
	defer saveLastSeen()
	for {
		beats := 0
		select {
		case <-m.room.Tasks.Ctx.Done():
			return
		case <-m.book.Wake:
		case <-ticker.C:
			ticker.Again()
			beats = 1
			for _, p := range m.links.All() {
				p.tick()
			}
			m.gossip.Plan()
			m.paths.Upgrade()
			m.calls.Tick()
			saveLastSeen()
		}
		saveContacts()
		if m.paths.Review() {
			m.listNow.Raise()
			m.searchNow.Raise()
			m.sessions.Beat()
		}
		m.sessions.Redial(beats)
	}
}

// accept deals with a stream whose hello names this room.
func (m *Mesh) accept(s *wire.Stream, from roles.Member, h wire.Hello) {
	if h.Purpose >= wire.ForGossip && h.Purpose <= wire.ForBlobs {
		m.sessions.ServeStream(s, from, h)
		return
	}
	defer s.EndWith(m.room.Tasks.Ctx)()
	var err error
	switch {
	case h.Purpose == wire.ForLink:
		err = m.sessions.Accept(s, from, h)
	case h.Purpose == wire.ForJoin && h.Application != nil:
		err = m.acceptJoin(s, from, h)
	case h.Purpose == wire.ForCircuit && h.Application != nil:
		err = m.acceptGuest(s, from, h)
	default:
		err = roles.Protocol.Errorf("the member that answered does not know this kind of stream, and must upgrade")
	}
	if err != nil {
		m.room.Log.Debug("turned a caller away", "peer", from.String(), "err", err)
		v := wire.Refusal(err)
		if info, known := m.room.Members().Members[from]; v.Reason == roles.Banned && known && info.Role == routes.None {
			v.Ban = info.Because.Raw
		}
		s.SendLast(v)
	}
}
