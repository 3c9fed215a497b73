package replicate

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/replicate/internal/gossip"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
)

// link is one room's session with one live member. Its other streams
// run on the same connection and end with it.
type link struct {
	mesh     *Mesh
	peer     roles.Member
	id       uint64
	dialed   bool    // by this node
	session  session // the peer's
	made     time.Time
	pipe     *pipe
	meter    *meter
	tasks    *tasks
	previous *link  // the link that this one replaces; guarded by mesh.mu once it is registered
	moves    uint64 // the id of the link whose place it inherits, or 0
	live     bool   // the Replica counts the peer as live; serve's own

	theirAddrs                  atomic.Pointer[[]ma.Multiaddr]
	reserved, refused           atomic.Bool // the peer relays for this node, or would not
	reserving, punching, moving chore

	attached chan struct{} // closed once gossip is set
	gossip   *gossip.Peer
	serving  atomic.Int32 // sync streams being answered
	warned   atomic.Bool  // of a pull that this node refused
	wake     chan struct{}
	done     chan struct{} // closed once the Replica has been told that the link is over

	postPipe atomic.Pointer[pipe]
	postWake chan struct{}
	stood    atomic.Bool  // the peer's first stance has come
	querying atomic.Int32 // letters of queries being answered
	courier  courier
	lending  atomic.Int32 // blob streams being answered

	silent  int          // heartbeats since the peer was heard; beatLoop's own
	ticked  uint64       // how much had been heard then; likewise
	watched uint64       // the same for watchLoop
	clock   clockReading // readLoop's own

	mu          sync.Mutex
	beat, fresh bool
	last        bool            // what is queued is the last to be sent
	wants, owed map[string]bool // whole frames to ask for, and to send
	lag         reconcile.Schedule
}

func (m *Mesh) newLink(p *pipe, peer roles.Member, s session, id uint64, dialed bool) *link {
	p.meter = &meter{room: &m.meter}
	return &link{
		meter: p.meter, mesh: m, peer: peer, session: s, id: id, dialed: dialed, made: time.Now(), pipe: p, tasks: newTasks(m.tasks.ctx),
		attached: make(chan struct{}), wake: make(chan struct{}, 1), done: make(chan struct{}), postWake: make(chan struct{}, 1),
		wants: map[string]bool{}, owed: map[string]bool{},
	}
}

// close stops all traffic with the peer at once.
func (l *link) close() { l.tasks.cancel() }

// serve runs a registered link until it ends.
func (l *link) serve() {
	m := l.mesh
	defer close(l.done)
	if l.previous != nil {
		l.previous.close()
		<-l.previous.done
		m.mu.Lock()
		l.previous = nil
		m.mu.Unlock()
	}
	if !m.welcome(l.peer) { // it may have been removed during the handshake
		l.close()
	}
	context.AfterFunc(l.tasks.ctx, l.pipe.abort)
	_ = l.pipe.SetDeadline(time.Time{})
	l.tasks.start(l.writeLoop)
	l.queueBeat(false)
	m.book.met(m.linked())

	err := l.readLoop()
	m.log.Debug("link ended", "peer", l.peer.String(), "err", err)
	l.tasks.stop()
	if l.gossip != nil {
		l.gossip.Detach()
	}
	if !l.bequeath() && l.live {
		m.h.Session.Depart(l.peer)
		signal(m.searchNow)
	}
	m.mu.Lock()
	if m.links[l.peer] == l {
		delete(m.links, l.peer)
	}
	m.mu.Unlock()
	m.book.met(m.linked())
	if errors.Is(err, io.EOF) { // it said farewell, and will not be back for its letters
		m.post.abandon(func(to roles.Member, _ *desk) bool { return to == l.peer })
	} else {
		m.book.expect(l.peer)
	}
	signal(m.dialNow)
}

func (l *link) readLoop() error {
	m := l.mesh
	l.charge(SessionClass, linkCost)
	for beats := 0; ; {
		n, err := l.receiveNote()
		if err != nil {
			return err
		}
		if n.Beat != nil {
			if n.Time != 0 {
				l.readClock(n.Time)
			}
			l.live = true
			m.h.Session.Announce(l.peer, n.Beat.Scopes, n.Beat.Fresh)
			if beats++; beats == 1 { // both ends have registered the link, so its other streams can start
				l.gossip = m.gossip.Attach(l.tasks.ctx, gossip.Hooks{
					Open: l.openGossip, Receive: l.receiveGossip, Pace: l.paceGossip, Broken: l.close,
					Subscribed: func() {
						l.charge(GossipClass, subscriptionCost)
						l.queueBeat(true)
					},
				})
				close(l.attached)
				if l.dialed {
					l.tasks.start(l.openPost)
				}
			} else if beats == 3 {
				m.book.reached(l.peer)
			}
			l.compare(*n.Beat)
		}
		for _, c := range n.Contacts {
			l.learnContact(c)
		}
		if n.Beat != nil && beats == 1 {
			m.hearOfLive(n.Live)
		}
		if len(n.Want) > 0 {
			l.queue(func() {
				for _, scope := range n.Want {
					if len(l.owed) < reconcile.MaxPeerScopes && len(scope) <= roles.MaxMapSize {
						l.owed[scope] = true
					}
				}
			})
		}
		if n.Whole != nil {
			m.h.Gossip.ReceiveSnapshot(l.peer, *n.Whole)
		}
	}
}

func (l *link) learnContact(c roles.Contact) {
	m := l.mesh
	members := m.h.Members()
	switch {
	case c.Member == l.peer:
		l.learnAddrs(c.Addrs)
	case c.Member == m.net.self || members.Role(c.Member) == 0 && !m.book.hasRoomFor(c.Member, len(members.Members)):
		return
	case m.book.learn(c, false):
		signal(m.dialNow)
	default:
		return
	}
	l.charge(SessionClass, contactCost)
}

// queue records something to send. What waits is a set of flags, not of
// messages, so a peer that does not read costs no memory.
func (l *link) queue(mark func()) {
	l.mu.Lock()
	mark()
	l.mu.Unlock()
	signal(l.wake)
}

func (l *link) queueBeat(fresh bool) { l.queue(func() { l.beat, l.fresh = true, l.fresh || fresh }) }

func (l *link) queueWant(scope string) { l.queue(func() { l.wants[scope] = true }) }

func (l *link) writeLoop() {
	defer l.close()
	m := l.mesh
	var edition uint64
	var told *ownAddrs
	for {
		select {
		case <-l.tasks.ctx.Done():
			return
		case <-l.wake:
		}
		l.mu.Lock()
		beat, fresh, last := l.beat, l.fresh, l.last
		n := note{Want: slices.Collect(maps.Keys(l.wants))}
		owed := slices.Collect(maps.Keys(l.owed))
		l.beat, l.fresh = false, false
		clear(l.wants)
		clear(l.owed)
		l.mu.Unlock()

		if beat {
			n.Beat, n.Time = m.heartbeat(fresh), m.h.Now().UnixMilli()
			if told == nil {
				live := m.linked()
				n.Live = live[:min(len(live), maxLiveNamed)]
			}
			n.Contacts, edition = m.book.since(edition)
			if own := m.own.Load(); own != told {
				told, n.Contacts = own, append(n.Contacts, roles.Contact{Member: m.net.self, Addrs: own.packed})
			}
		}
		if (beat || n.Want != nil) && l.send(n) != nil {
			return
		}
		for _, scope := range owed {
			start := time.Now()
			whole := m.h.Gossip.RealtimeSnapshot(scope)
			if m.Charge(l.peer, SessionClass, start); l.send(note{Whole: &ScopedFrame{Scope: scope, Frame: whole}}) != nil {
				return
			}
		}
		if last && l.pipe.CloseWrite() == nil {
			<-l.tasks.ctx.Done() // the peer ends the link once it has read to here
		}
	}
}

var errUnwelcome = errors.New("the peer is no longer a member")

// send checks the membership after the note was made, so that nothing newer
// than a ban reaches the one banned.
func (l *link) send(n note) error {
	if !l.mesh.welcome(l.peer) {
		return errUnwelcome
	}
	return l.pipe.send(n)
}

func (m *Mesh) heartbeat(fresh bool) *reconcile.Heartbeat {
	b := &reconcile.Heartbeat{Fresh: fresh}
	b.Scopes, b.CaughtUp = m.h.Session.Standing() // first: a digest is never older than the claim to be caught up
	snap := m.h.Sync.Snapshot()
	defer snap.Release()
	b.Digest, b.Entries = snap.Digest(), snap.Entries().Fingerprint()
	return b
}

// tick sends a heartbeat, or ends a link that has fallen silent. libp2p itself
// would take over half a minute to notice.
func (l *link) tick() {
	if l.silent++; l.pipe.heard.Load() != l.ticked {
		l.silent, l.ticked = 0, l.pipe.heard.Load()
	}
	if l.silent < maxSilentBeats {
		l.queueBeat(false)
		return
	}
	l.close()
	_ = l.pipe.Conn().Close()
}

func (l *link) open(why purpose) (*pipe, error) {
	p, err := l.mesh.net.open(l.tasks.ctx, l.pipe.Conn(), hello{Purpose: why, Room: l.mesh.room, Link: l.id})
	if err == nil {
		p.meter = l.meter
	}
	return p, err
}

func (l *link) openGossip() (network.Stream, error) {
	p, err := l.open(forGossip)
	if err != nil {
		return nil, err
	}
	return p, p.SetDeadline(time.Time{})
}

func (l *link) serveStream(p *pipe, why purpose) {
	defer p.abort()
	defer context.AfterFunc(l.tasks.ctx, p.abort)()
	switch p.meter = l.meter; why {
	case forSync:
		l.serveSync(p)
		return
	case forBlobs:
		l.serveBlobs(p)
		return
	}
	select {
	case <-l.tasks.ctx.Done():
	case <-l.attached:
		if _ = p.SetDeadline(time.Time{}); why == forPost {
			l.servePost(p)
		} else {
			l.gossip.Serve(p)
		}
	}
}
