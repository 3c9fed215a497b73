package node

import (
	"context"
	"slices"

	"github.com/worldnode/worldnode/node/internal/doctor"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
)

// SetInternet turns ReachOptions.Internet on or off, until the node closes. It is refused in loopback mode.
// Turning it off ends all contact with strangers, and keeps the links to members.
func (n *Node) SetInternet(on bool) error {
	switch {
	case n.ctx.Err() != nil:
		return ErrClosed
	case n.net != nil:
		return n.net.SetInternet(on)
	case on:
		return ErrUnreachable.Errorf("this node is offline; start it with a network")
	}
	return nil
}

// Internet reports whether that is on.
func (n *Node) Internet() bool { return n.net != nil && n.net.Internet() }

// InviteReach says from where an invite can be used.
type InviteReach struct {
	// Reach is "internet", "lan" for its maker's network only, or "local" for its maker's machine only.
	Reach string
	// Advice is English, to show to whoever has made the invite. It is "" if any friend can use it as it is.
	Advice string
}

// InviteReach judges an invite that this node has made, by the addresses in it. It may take a moment.
func (n *Node) InviteReach(ctx context.Context, invite string) (InviteReach, error) {
	ticket, err := roles.ParseTicket(invite)
	if err != nil {
		return InviteReach{}, err
	}
	online := []string{n.id}
	if r := n.held(ticket.Room); r != nil {
		online = append(online, r.Status().Peers...)
	}
	span, nat := replicate.ThisMachine, replicate.NAT{}
	for _, c := range ticket.Contacts {
		span = max(span, replicate.SpanOf(c, slices.Contains(online, c.Member.String())))
	}
	if span == replicate.ByPunching && n.net != nil {
		nat = n.net.NAT(ctx)
	}
	reach, advice := doctor.JudgeInvite(span, n.Internet(), nat)
	return InviteReach{reach, advice}, nil
}
