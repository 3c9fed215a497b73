package replicate

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/internal/gossip"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
)

const (
	beatInterval = 500 * time.Millisecond
	// A link ends after this many of our own heartbeats with no byte from the peer.
	// Counting beats, not time, keeps a stall of this process from ending every link.
	maxSilentBeats = 8
)

// Mesh keeps one room linked to every member that can be reached.
type Mesh struct {
	net     *Network
	room    roles.ID
	h       Handlers
	log     *slog.Logger
	gossip  *gossip.Gossip
	book    book
	tasks   *tasks
	leaving atomic.Bool // no new links are made
	made    time.Time
	post    *post
	stance  atomic.Pointer[election.State]
	fetches fetches
	meter   meter
	shares  shares
	standby standby
	own     atomic.Pointer[ownAddrs]

	dialNow, pullNow, watchNow, searchNow chan struct{}

	mu      sync.Mutex
	links   map[roles.Member]*link
	calling map[roles.Member]bool // members to which we have sent a hello for a link
}

// Mesh prepares to serve a room. Nothing happens until Start.
func (n *Network) Mesh(h Handlers, known []roles.Contact) (*Mesh, error) {
	room := h.Members().Room
	m := &Mesh{
		net: n, room: room, h: h, log: n.cfg.Log.With("room", room.String()),
		book: book{entries: map[roles.Member]*bookEntry{}}, standby: standby{at: map[roles.Member]int{}},
		tasks: newTasks(n.tasks.ctx), made: time.Now(), post: newPost(), watchNow: make(chan struct{}, 1),
		dialNow: make(chan struct{}, 1), pullNow: make(chan struct{}, 1), searchNow: make(chan struct{}, 1),
		links: map[roles.Member]*link{}, calling: map[roles.Member]bool{}, fetches: fetches{active: map[blob.ID]*fetch{}},
	}
	var err error
	if m.gossip, err = gossip.New(); err == nil {
		err = m.gossip.Follow([]string{""})
	}
	if err != nil {
		m.tasks.stop()
		return nil, err
	}
	for _, c := range known {
		m.book.learn(c, true)
	}
	m.book.recall(h.Contacts.LastSeen())
	m.review(nil)
	return m, nil
}

// Start begins to dial and to accept members.
func (m *Mesh) Start() {
	m.net.mu.Lock()
	m.net.meshes[m.room] = m
	m.net.mu.Unlock()
	m.net.reviewTenancies()
	for member := range m.h.Members().Members {
		if m.welcome(member) && len(m.net.foundAddrs(member)) > 0 {
			m.book.nudge(member)
		}
	}
	m.tasks.start(m.beatLoop)
	m.tasks.start(m.pullLoop)
	m.tasks.start(m.watchLoop)
	if m.net.cfg.DHT {
		m.tasks.start(m.searchLoop)
	}
	signal(m.dialNow)
}

// Close ends every link, and returns once the Replica will not be called again.
func (m *Mesh) Close() {
	m.net.mu.Lock()
	delete(m.net.meshes, m.room)
	m.net.mu.Unlock()
	m.tasks.stop()
	m.net.reviewTenancies()
	m.post.abandon(func(roles.Member, *desk) bool { return true })
	m.gossip.Close()
}

// Introduce adds addresses to try, such as an invite's, and tries every known one again.
func (m *Mesh) Introduce(contacts []roles.Contact) {
	for _, c := range contacts {
		if m.book.learn(c, false); m.welcome(c.Member) {
			m.book.expect(c.Member)
		}
	}
	m.book.hurry()
	signal(m.dialNow)
}

// Contacts returns where the other members listen, as far as this node knows.
func (m *Mesh) Contacts() []roles.Contact {
	all, _ := m.book.since(0)
	return all
}

func (m *Mesh) allLinks() []*link {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.links))
}

func (m *Mesh) linked() []roles.Member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.links))
}

func (m *Mesh) linkTo(member roles.Member) *link {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.links[member]
}

func (m *Mesh) welcome(member roles.Member) bool {
	return member != m.net.self && m.h.Members().Role(member) != 0 && !m.net.isBlocked(member)
}

func (m *Mesh) unlinked(member roles.Member) bool {
	return !m.leaving.Load() && m.linkTo(member) == nil && m.welcome(member) && !m.standby.has(member)
}

func (m *Mesh) isHost(member roles.Member) bool { return m.h.Members().Members[member].Host }

// dropUnwelcome ends the links of those who are no longer members, and what this
// node relays for them. A banned one is handed its ban when it calls again.
func (m *Mesh) dropUnwelcome() {
	for _, l := range m.allLinks() {
		if !m.welcome(l.peer) {
			l.close()
			m.net.host.EndCircuitsOfStranger(peerOf(l.peer))
		}
	}
}

func (m *Mesh) beatLoop() {
	ticker := time.NewTicker(beatInterval)
	defer ticker.Stop()
	_, remembered := m.book.since(^uint64(0))
	remember := func() {
		if changed, _ := m.book.since(remembered); len(changed) > 0 {
			var all []roles.Contact
			all, remembered = m.book.since(0)
			m.h.Contacts.SaveContacts(all)
		}
	}
	defer remember()
	defer m.saveAcquaintances()
	for {
		beats := 0
		select {
		case <-m.tasks.ctx.Done():
			return
		case <-m.dialNow:
		case <-ticker.C:
			beats = 1
			for _, l := range m.allLinks() {
				l.tick()
				l.straighten()
			}
			m.post.expire(func(member roles.Member) bool { return m.linkTo(member) != nil })
			m.saveAcquaintances()
		}
		remember()
		m.review(m.allLinks())
		for _, c := range m.book.due(beats, m.unlinked, m.isHost) {
			m.tasks.start(func() { m.call(c) })
		}
	}
}
