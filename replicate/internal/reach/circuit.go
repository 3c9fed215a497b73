package reach

import (
	"context"
	"fmt"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	ma "github.com/multiformats/go-multiaddr"
)

// circuitTransport is libp2p's client of relays. That makes one circuit to a peer at a time, and counts the
// call to the relay as part of it, so each relay that has gone would hold up the others for seconds.
// This calls the relays first, all at once, and only those that answer take their turn.
type circuitTransport struct {
	*client.Client
	host host.Host
}

// addCircuits does what libp2p.EnableRelay would.
func addCircuits(h host.Host, upgrader transport.Upgrader) error {
	c, err := client.New(h, upgrader)
	if err != nil {
		return err
	}
	swarm := h.Network().(transport.TransportNetwork)
	if err := swarm.AddTransport(circuitTransport{c, h}); err != nil {
		return err
	}
	c.Start()
	return swarm.Listen(ma.StringCast("/p2p-circuit"))
}

func (t circuitTransport) Dial(ctx context.Context, addr ma.Multiaddr, id peer.ID) (transport.CapableConn, error) {
	relay, at, _ := RelayOf(addr) // the gater has let nothing else through
	t.host.Peerstore().AddAddr(relay, at, peerstore.TempAddrTTL)
	relayCtx, cancel := context.WithTimeout(ctx, client.DialRelayTimeout)
	defer cancel()
	if _, err := t.host.Network().DialPeer(relayCtx, relay); err != nil {
		return nil, fmt.Errorf("call the relay: %w", err)
	}
	return t.Client.Dial(ctx, addr, id)
}
