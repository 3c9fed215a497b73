package node

import "github.com/worldnode/worldnode/replicate"

// ReachOptions are the ways of finding members, and being found, beyond the
// addresses in invites. All are off by default.
type ReachOptions struct {
	// Announce holds addresses at which others reach this node though it cannot
	// see them itself: a DNS name or an IP address, with or without a port, or a multiaddr.
	Announce []string
	// Relays holds the addresses that `worldnode relay` prints.
	Relays []string
	// MDNS finds members on the local network.
	MDNS bool
	// PortMap asks the router to forward the node's port, by UPnP or NAT-PMP.
	PortMap bool
	// DHT finds members whose addresses have all changed. It is the public IPFS
	// one, unless Bootstrap holds the addresses of members of a private one.
	DHT       bool
	Bootstrap []string
}

func (n *Node) listen(opts Options) (err error) {
	n.net, err = replicate.Listen(replicate.Config{
		Identity: n.self, Listen: opts.Listen, Port: n.notes.Port, Loopback: opts.Loopback, Log: n.log,
	})
	return err
}
