package gossip

import (
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/internal/datagram"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/routes"
)

// What a member is charged for work that cannot be timed.
const (
	subscriptionCost = 100 * time.Microsecond
	messageCost      = 2 * time.Microsecond
	datagramCost     = 20 * time.Microsecond
	byteCost         = time.Nanosecond
)

// Conn is one link's gossip: a stream each way, and datagrams if its connection has those.
type Conn struct {
	Outlet *fanout.Outlet

	room      *Room
	link      *link.Link
	datagrams *datagram.Channel // or nil
	peer      *Peer             // set by Start
}

// Attach takes on a new link.
func (r *Room) Attach(l *link.Link) *Conn {
	c := &Conn{room: r, link: l}
	if !l.Relayed() { // a circuit's own connection may be QUIC, and leads only to the relay
		c.datagrams = r.cfg.Datagrams.Open(l.Control.Conn(), c.receiveDatagram)
	}
	c.Outlet = r.Router.Attach(l.Peer, fanout.Line{Local: l.Local(), Datagrams: c.datagrams != nil})
	l.Defer(func() {
		r.Router.Detach(c.Outlet)
		if c.datagrams != nil {
			c.datagrams.Close()
		}
	})
	return c
}

// Tag returns what the peer is to start its datagrams with, or 0 if it can send none.
func (c *Conn) Tag() uint64 {
	if c.datagrams == nil {
		return 0
	}
	return c.datagrams.Tag
}

// Start shows the link to gossipsub, given the peer's Tag. It calls subscribed, which must not block, when the peer joins a topic.
func (c *Conn) Start(theirTag uint64, subscribed func()) {
	l := c.link
	if c.datagrams != nil {
		c.datagrams.Connect(theirTag)
	}
	c.peer = c.room.Gossip.Attach(l.Tasks.Ctx, Hooks{
		Open: func() (network.Stream, error) {
			s, err := l.Open(wire.ForGossip)
			if err != nil {
				return nil, err
			}
			return s, s.SetDeadline(time.Time{})
		},
		Send: c.send,
		Pace: func(size int) {
			l.Charge(link.Gossip, messageCost+time.Duration(size)*byteCost)
			l.Throttle(link.Gossip)
		},
		Receive: func(scope string, packet []byte) {
			l.Throttle(link.Gossip)
			if l.Tasks.Ctx.Err() == nil || l.Room.Welcome(l.Peer) { // the stream outlasts a link that has been cut, for a moment
				c.receive(scope, packet)
			}
		},
		Subscribed: func() {
			l.Charge(link.Gossip, subscriptionCost)
			subscribed()
		},
		Broken: l.Close,
	})
	l.Defer(c.peer.Detach)
}

// Serve reads the stream on which the peer sends, until it ends.
func (c *Conn) Serve(s network.Stream) { c.peer.Serve(s) }

// send returns what is left for the stream.
func (c *Conn) send(published []byte) []byte {
	packet := c.Outlet.Pass(c.room.uptime(), published)
	if packet == nil || !c.datagrams.Connected() {
		return packet
	}
	return fanout.Split(packet, func(part []byte) {
		c.link.Control.Meter.CountSent(len(part))
		c.datagrams.Send(part)
	})
}

// receiveDatagram drops what a stream would hold back, since the other rooms on the connection must not wait.
func (c *Conn) receiveDatagram(packet []byte) {
	l := c.link
	l.Control.Meter.CountReceived(len(packet))
	if l.Room.Limiter.Pause(l.Peer, link.Gossip) > 0 {
		return
	}
	if l.Charge(link.Gossip, datagramCost); fanout.Unreliable(packet) {
		l.Tasks.Run(func() { c.receive("", packet) })
	}
}

func (c *Conn) receive(scope string, packet []byte) {
	l, handler, began := c.link, c.room.cfg.Handler, time.Now()
	p, err := fanout.Decode(packet)
	author := l.Peer
	if p.Relayed != nil {
		var relayed fanout.Relayed
		relayed, err = c.passOn(p.Relayed)
		author, p.Commits = relayed.Author, &relayed.Commits
	}
	l.ChargeSince(link.Gossip, began)
	if err != nil {
		l.Debug("malformed gossip", err)
		return
	}
	l.Touch()
	if p.Commits == nil {
		c.Outlet.Observe(p)
		handler.Receive(l.Peer, scope, p)
	} else if len(p.Commits.Raw) > 0 && l.Room.Members().Role(author) != routes.None {
		handler.ReceiveCommits(author, *p.Commits)
	}
}

// passOn sends commits further down their tree, as far as their sender's allowance goes. The rest is left to pulls.
func (c *Conn) passOn(packet []byte) (fanout.Relayed, error) {
	l := c.link
	relayed, next, err := c.room.Router.OpenRelayed(l.Room.ID, l.Peer, packet)
	if next != nil && l.Room.Members().Role(relayed.Author) != routes.None && l.Room.Limiter.Pause(l.Peer, link.Relaying) <= 0 {
		l.Charge(link.Relaying, time.Duration(len(packet))*link.RelayByteCost)
		if err := c.room.post(*next); err != nil {
			l.Debug("commits were not passed on", err)
		}
	}
	return relayed, err
}

// Carrier reports whether the link's realtime keys go as datagrams, and then the share of the peer's that is lost, if it has sent any.
func (c *Conn) Carrier() (datagrams bool, loss *float64) {
	if !c.datagrams.Connected() {
		return false, nil
	}
	if share, known := c.datagrams.Loss(); known {
		loss = &share
	}
	return true, loss
}
