package node

import (
	"context"
	"log/slog"

	"github.com/worldnode/worldnode/node/internal/doctor"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
)

// ReachOptions are the ways of finding members, and being found, beyond the
// addresses in invites. All are off by default.
type ReachOptions struct {
	// Internet turns on all that helps friends elsewhere to connect: PortMap, DHT, and a reservation at the
	// DHT's public relays, which carry only a hole punch. It shows the node's address to strangers.
	// SetInternet switches it later.
	Internet bool
	// Announce holds addresses at which others reach this node though it cannot
	// see them itself: a DNS name or an IP address, with or without a port, or a multiaddr.
	Announce []string
	// Relays holds passes, as `worldnode relay` prints them. They are added to
	// the rooms in which the node is an admin.
	Relays []string
	// MDNS finds members on the local network.
	MDNS bool
	// PortMap asks the router to forward the node's port, by UPnP or NAT-PMP.
	PortMap bool
	// DHT finds members whose addresses have all changed. It is the public IPFS
	// one, unless Bootstrap holds the addresses of members of a private one.
	DHT bool
	// Bootstrap replaces the public network, for Internet too.
	Bootstrap []string
}

// config leaves out the relays.
func (o ReachOptions) config(listen []string, loopback bool, log *slog.Logger) replicate.Config {
	return replicate.Config{
		Listen: listen, Loopback: loopback, Log: orDiscard(log),
		Internet: o.Internet, Announce: o.Announce, MDNS: o.MDNS, PortMap: o.PortMap, DHT: o.DHT, Bootstrap: o.Bootstrap,
	}
}

func (n *Node) listen(opts Options) (err error) {
	cfg := opts.Reach.config(opts.Listen, opts.Loopback, n.log)
	cfg.Identity, cfg.Port, cfg.Upload = n.self, n.record.Port, opts.upload()
	if cfg.Relays, err = roles.ParsePasses(opts.Reach.Relays); err == nil {
		n.net, err = replicate.Listen(cfg)
	}
	return err
}

// Relays returns the ids of the standalone relays that every member of the room uses.
func (r *Room) Relays() (ids []string) {
	for _, pass := range r.presence.Members().Relays {
		ids = append(ids, pass.Relay.Member.String())
	}
	return ids
}

// SetRelays replaces them, given their passes. It needs an admin. The room
// gets passes of its own, which work only for its members.
func (r *Room) SetRelays(ctx context.Context, passes []string) error {
	relays, err := roles.ParsePasses(passes)
	if err == nil {
		_, err = r.moderator.change(ctx, roles.Change{Kind: roles.SetRelays, Relays: passesFor(r.id, relays)})
	}
	return err
}

// passesFor turns the passes that relays have printed into a room's own.
func passesFor(room roles.ID, printed []roles.Pass) (passes []roles.Pass) {
	for _, pass := range printed {
		passes = append(passes, pass.ForRoom(room))
	}
	return passes
}

// Reach says whether friends can reach a node. All but the Verdict is English, to show to a person.
type Reach struct {
	// Verdict is "direct" or "relayed" if they can, "likely" if nobody could check,
	// "punched" if most can by hole punching, "restricted" if only some can that way,
	// "lan" if only those on the same network can, and "local" if none can.
	Verdict          string
	Summary          string
	Findings, Advice []string
}

// CheckReach has up to three connected members or relays call this node as a stranger would. It takes a few seconds.
func (n *Node) CheckReach(ctx context.Context) (Reach, error) {
	if n.net == nil {
		return Reach{}, ErrUnreachable.Errorf("this node is offline; start it with a network")
	}
	return Reach(doctor.Diagnose(n.net.Survey(ctx))), ctx.Err()
}
