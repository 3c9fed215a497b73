package reach

import (
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// Sighting is the address that one peer sees this node at.
type Sighting struct {
	By peer.ID
	At ma.Multiaddr
	// source is the local address that the way to the peer had when they met.
	source string
}

// Observer learns from its peers how this node looks from outside.
type Observer struct {
	*base
	listener *Listener
	dialer   *Dialer
	dht      *DHT
	relays   *PublicRelays

	strangers observations

	mu        sync.Mutex
	sightings map[network.Conn]Sighting // one for each open connection that has been identified
}

// start takes in what peers report, in a goroutine of wg, until the Host closes.
func (o *Observer) start(wg *sync.WaitGroup) error {
	identified, err := o.libp2p.EventBus().Subscribe(new(event.EvtPeerIdentificationCompleted))
	if err != nil {
		return err
	}
	wg.Go(func() {
		defer identified.Close()
		for {
			select {
			case <-o.ctx.Done():
				return
			case e := <-identified.Out():
				o.sighted(e.(event.EvtPeerIdentificationCompleted))
			}
		}
	})
	return nil
}

func (o *Observer) sighted(e event.EvtPeerIdentificationCompleted) {
	if !isDirect(e.Conn.RemoteMultiaddr()) || !isDirect(e.ObservedAddr) || isName(e.ObservedAddr) {
		return
	}
	seen := Sighting{e.Peer, e.ObservedAddr, sourceTo(e.Conn)}
	if o.dht.On() && e.Conn.Stat().Direction == network.DirOutbound && manet.IsPublicAddr(seen.At) && o.isNew(e.Conn) {
		o.strangers.add(seen)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !e.Conn.IsClosed() {
		o.sightings[e.Conn] = seen
	}
}

// isNew is false once a connection has been identified. A later report over it only repeats the first.
func (o *Observer) isNew(conn network.Conn) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, known := o.sightings[conn]
	return !known
}

func (o *Observer) disconnected(conn network.Conn) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.sightings, conn)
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
func (o *Observer) closeRerouted(ips []ma.Multiaddr) {
	o.mu.Lock()
	sightings := maps.Clone(o.sightings)
	o.mu.Unlock()
	for conn, seen := range sightings {
		if !slices.ContainsFunc(ips, func(ip ma.Multiaddr) bool { return ip[len(ip)-1].Value() == seen.source }) && sourceTo(conn) != seen.source {
			_ = conn.Close()
		}
	}
}

// Sightings returns where the connected peers that are not strangers see this node, those over QUIC first.
func (o *Observer) Sightings() []Sighting {
	o.mu.Lock()
	all := slices.Collect(maps.Values(o.sightings))
	o.mu.Unlock()
	all = slices.DeleteFunc(all, func(s Sighting) bool { return !o.owner.Knows(s.By) })
	slices.SortFunc(all, func(a, b Sighting) int { return -a.At[1:].Compare(b.At[1:]) })
	return all
}
