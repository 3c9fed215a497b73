package reach

import (
	"context"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	"github.com/libp2p/go-libp2p/p2p/protocol/identify"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

const (
	punchTimeout  = 3 * time.Second
	maxPunchAddrs = 8
)

// Sighting is the address that one peer sees this node at.
type Sighting struct {
	By peer.ID
	At ma.Multiaddr
	// source is the local address that the way to the peer had when they met.
	source string
}

func (h *Host) startPunching() error {
	identified, err := h.libp2p.EventBus().Subscribe(new(event.EvtPeerIdentificationCompleted))
	if err != nil {
		return err
	}
	h.wg.Go(func() {
		defer identified.Close()
		for {
			select {
			case <-h.ctx.Done():
				return
			case e := <-identified.Out():
				h.sighted(e.(event.EvtPeerIdentificationCompleted))
			}
		}
	})
	if h.plan.Loopback || h.plan.deaf {
		return nil
	}
	ids, _ := h.libp2p.(interface{ IDService() identify.IDService })
	h.puncher, err = holepunch.NewService(h.libp2p, ids.IDService(), h.punchAddrs,
		holepunch.DirectDialTimeout(punchTimeout), holepunch.WithAddrFilter(punchFilter{h}))
	return err
}

func (h *Host) sighted(e event.EvtPeerIdentificationCompleted) {
	if !isDirect(e.Conn.RemoteMultiaddr()) || !isDirect(e.ObservedAddr) || isName(e.ObservedAddr) {
		return
	}
	seen := Sighting{e.Peer, e.ObservedAddr, sourceTo(e.Conn)}
	if h.InDHT() && e.Conn.Stat().Direction == network.DirOutbound && manet.IsPublicAddr(seen.At) && h.isNew(e.Conn) {
		h.observed.add(seen)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !e.Conn.IsClosed() {
		h.sightings[e.Conn] = seen
	}
}

// isNew is false once a connection has been identified. A later report over it only repeats the first.
func (h *Host) isNew(conn network.Conn) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, known := h.sightings[conn]
	return !known
}

func (h *Host) forget(conn network.Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.sightings, conn)
}

// sourceTo asks the routing table, and sends nothing. It returns "" if there is no route.
func sourceTo(conn network.Conn) string {
	ip, err := manet.ToIP(conn.RemoteMultiaddr())
	if err != nil {
		return ""
	}
	socket, err := net.DialUDP("udp", nil, &net.UDPAddr{IP: ip, Port: 9})
	if err != nil {
		return ""
	}
	defer socket.Close()
	source, _, _ := net.SplitHostPort(socket.LocalAddr().String())
	return source
}

// closeRerouted closes the connections whose local address is gone. QUIC may
// keep one alive, but its peer would go on telling of the old address.
func (h *Host) closeRerouted(ips []ma.Multiaddr) {
	h.mu.Lock()
	sightings := maps.Clone(h.sightings)
	h.mu.Unlock()
	for conn, seen := range sightings {
		if !slices.ContainsFunc(ips, func(ip ma.Multiaddr) bool { return ip[len(ip)-1].Value() == seen.source }) && sourceTo(conn) != seen.source {
			_ = conn.Close()
		}
	}
}

// Sightings returns where the connected peers that are not strangers see this node, those over QUIC first.
func (h *Host) Sightings() []Sighting {
	h.mu.Lock()
	all := slices.Collect(maps.Values(h.sightings))
	h.mu.Unlock()
	all = slices.DeleteFunc(all, func(s Sighting) bool { return !h.owner.Knows(s.By) })
	slices.SortFunc(all, func(a, b Sighting) int { return -a.At[1:].Compare(b.At[1:]) })
	return all
}

// punchAddrs returns where a peer should aim. Holes are punched over QUIC,
// because only its dials leave from the port that listens.
func (h *Host) punchAddrs() (addrs []ma.Multiaddr) {
	add := func(addr ma.Multiaddr) {
		if !IsTCP(addr) && !manet.IsIPLoopback(addr) && len(addrs) < maxPunchAddrs && !ma.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	for _, seen := range slices.Concat(h.observed.all(), h.Sightings()) {
		if !manet.IsPublicAddr(seen.At) || len(addrs) >= maxPunchAddrs/2 {
			continue
		}
		add(seen.At)
		for _, bound := range h.Bound() { // most routers keep the port
			if IsTCP(seen.At) && bound[0].Code() == seen.At[0].Code() {
				add(onHost(seen.At, bound))
			}
		}
	}
	for _, addr := range h.Addrs() {
		add(addr)
	}
	if len(addrs) == 0 {
		// libp2p's service starts only once it has an address. Nobody dials this one.
		return []ma.Multiaddr{ma.StringCast("/ip4/0.0.0.0/udp/0/quic-v1")}
	}
	return addrs
}

// punchFilter keeps strangers from learning this node's addresses, and from aiming its dials.
type punchFilter struct{ host *Host }

func (f punchFilter) FilterLocal(id peer.ID, addrs []ma.Multiaddr) []ma.Multiaddr {
	if !f.host.owner.Knows(id) && !f.host.traversing.Has(id) {
		return nil
	}
	return addrs[:min(len(addrs), maxPunchAddrs)]
}

func (f punchFilter) FilterRemote(id peer.ID, addrs []ma.Multiaddr) []ma.Multiaddr {
	return f.FilterLocal(id, addrs)
}

// Punch tries once to get a direct connection beside a relayed one. Both peers
// call it: the one that dialled the circuit tries addrs, and the other punches.
func (h *Host) Punch(ctx context.Context, relayed network.Conn, addrs []ma.Multiaddr) {
	id := relayed.RemotePeer()
	var err error
	if relayed.Stat().Direction == network.DirOutbound || h.puncher == nil {
		_, err = h.DialDirect(ctx, id, addrs)
	} else {
		done := make(chan error, 1)
		h.punching.Start(func() { done <- h.puncher.DirectConnect(id) }) // it takes no context
		select {
		case err = <-done:
		case <-ctx.Done():
		}
	}
	if err != nil {
		h.log.Debug("a link stays relayed", "peer", id.String(), "err", err)
	}
}
