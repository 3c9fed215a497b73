package rooms

import (
	"bytes"
	"time"

	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// This file carries a link's realtime keys, through the production router and in their real bytes.

// pass gives a link what has been published in a scope.
func (l *link) pass(scope string, published []byte) {
	w := l.node.world
	packet := l.outlet.Pass(w.clock, published)
	if packet != nil && l.line.Datagrams {
		packet = fanout.Split(packet, func(part []byte) { l.sendDatagram(bytes.Clone(part)) })
	}
	if packet != nil && !w.Chance(w.network.loss) {
		l.send(gossipStream, func(far *link) { far.receivePacket(scope, packet) })
	}
}

// sendDatagram may lose a packet, repeat it, or have it arrive long after later ones.
func (l *link) sendDatagram(packet []byte) {
	w, copies, delay := l.node.world, 1, l.node.world.network.latency
	if w.Chance(w.network.loss) {
		return
	}
	if w.Chance(w.network.loss / 2) {
		w.Tally[Repeated]++
		copies, delay = 2, time.Second
	}
	for range copies {
		l.arriveAfter(w.upTo(delay), func(far *link) { far.receivePacket("", packet) })
	}
}

func (l *link) receivePacket(scope string, packet []byte) {
	p := sim.Must(fanout.Decode(packet))
	if p.Forwarded {
		l.node.world.Tally[Forwarded]++
	}
	l.outlet.Observe(p)
	l.node.Receive(l.peer.member, scope, p)
}
