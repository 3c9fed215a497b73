package replicate

import (
	"context"
	"errors"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/roles"
)

var errBlocked = errors.New("this node has blocked it")

// connect returns a connection to a member that can carry a link, dialling and punching if there
// is none. It calls punching, if that is set, when it comes to that. A dial that fails gives a *reach.Failure.
func (n *Network) connect(ctx context.Context, c roles.Contact, p password, punching func()) (network.Conn, error) {
	if n.isBlocked(c.Member) {
		return nil, errBlocked
	}
	failures := &reach.Failure{}
	for _, addrs := range n.dialPlan(c.Addrs) {
		conn, err := n.host.Dialer.Dial(ctx, reach.PeerOf(c.Member), n.host.Dialer.Dialable(addrs))
		switch {
		case err != nil:
			n.cfg.Log.Debug("a dial failed", "peer", c.Member.String(), "err", err)
			failures = failures.And(n.host.Diagnose(ctx, addrs, err))
		case !conn.Stat().Limited:
			return conn, nil
		default:
			if punching != nil {
				punching()
			}
			return n.knock(ctx, conn, p)
		}
	}
	return nil, failures
}

// dialPlan returns the sets of addresses to dial, one after the other. libp2p makes only one
// circuit to a peer, so a relay that carries links gets its turn before the public ones do.
func (n *Network) dialPlan(addrs [][]byte) [][][]byte {
	switch public := reach.PunchCircuits(addrs); {
	case len(public) == 0 || !n.host.DHT.On(): // a node keeps away from strangers unless it was told otherwise
		return [][][]byte{addrs}
	case n.host.Dialer.Relayable(addrs):
		return [][][]byte{addrs, public}
	default:
		return [][][]byte{slices.Concat(n.withoutCircuits(addrs), public)}
	}
}

func (n *Network) withoutCircuits(raw [][]byte) (direct [][]byte) {
	for _, addr := range n.host.Dialer.Dialable(raw) {
		if !reach.IsCircuit(addr) {
			direct = append(direct, addr.Bytes())
		}
	}
	return direct
}
