package replicate

import (
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/internal/antientropy"
	"github.com/worldnode/worldnode/replicate/internal/blobs"
	"github.com/worldnode/worldnode/replicate/internal/calls"
	"github.com/worldnode/worldnode/replicate/internal/gossip"
	"github.com/worldnode/worldnode/replicate/internal/relay"
	"github.com/worldnode/worldnode/replicate/internal/session"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/reconcile"
)

// protocols is each protocol's state for one link. It passes on what the link's session tells it.
type protocols struct {
	mesh    *Mesh
	session *session.Session
	sync    *antientropy.Peer
	path    *relay.Path
	calls   *calls.Conn
	blobs   *blobs.Peer
	gossip  *gossip.Conn
}

func (m *Mesh) attach(s *session.Session) session.Protocols {
	return m.links.Add(s.Link, &protocols{
		mesh: m, session: s, gossip: m.gossip.Attach(s.Link), calls: m.calls.Attach(s.Link), blobs: m.blobs.Attach(s.Link),
		sync: m.sync.Attach(s.Link, func() { s.Beat(false) }), path: m.paths.Attach(s.Link, s.MoveTo),
	})
}

func (p *protocols) Tag() uint64 { return p.gossip.Tag() }

func (p *protocols) Start(theirTag uint64) {
	s := p.session
	p.gossip.Start(theirTag, func() { s.Beat(true) })
	if s.Dialed {
		s.Link.Tasks.Start(p.calls.Open)
	}
}

func (p *protocols) Observe(theirs reconcile.Heartbeat, preferences *fanout.Preferences) {
	p.gossip.Outlet.Hear(theirs.Scopes, preferences)
	p.sync.Observe(theirs)
}

func (p *protocols) LearnAddrs(addrs [][]byte) { p.path.LearnAddrs(addrs) }

// tick counts a beat. Heartbeats, elections and calls come first in the upload budget.
func (p *protocols) tick() {
	p.gossip.Outlet.Spend(p.session.Link.Control.TakeWritten())
	p.gossip.Outlet.Spend(p.calls.TakeWritten())
	p.session.Tick()
}

func (p *protocols) Serve(s *wire.Stream, why wire.Purpose) {
	switch l := p.session.Link; {
	case why == wire.ForSync:
		p.sync.Serve(s)
	case why == wire.ForBlobs:
		p.blobs.Serve(s)
	case !l.AwaitReady(l.Tasks.Ctx):
	case why == wire.ForRPC:
		p.calls.Serve(s)
	default:
		s.NoDeadline()
		p.gossip.Serve(s)
	}
}

func (p *protocols) HandOver(to session.Protocols) {
	next := to.(*protocols)
	p.sync.HandOver(next.sync)
	p.calls.HandOver(next.calls)
}

func (p *protocols) End(departed, farewell bool) {
	if departed {
		p.mesh.searchNow.Raise()
	}
	if farewell { // it will not be back for its calls
		p.mesh.calls.Abandon(p.session.Link.Peer)
	}
}
