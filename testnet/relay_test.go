package testnet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// hub returns a room in which only the first node listens.
func hub(t *testing.T, n int) *harness.Net {
	t.Parallel()
	net := harness.New(t, n, harness.Options{Configure: func(i int, opts *node.Options) {
		if i > 0 {
			opts.Listen = []string{"none"}
		}
	}})
	net.Share("")
	return net
}

func TestTwoMembersWhoReachOnlyAThirdAreRelayedByIt(t *testing.T) {
	net := hub(t, 3)
	a, b := play(t, net, net.Peers[1]), play(t, net, net.Peers[2])
	large := strings.Repeat("x", 200<<10)
	for _, key := range []string{"state:large", "player:pos:" + net.Peers[1].ID} {
		a.set(key, large)
		b.sees(key, `"`+large+`"`)
	}
	for _, l := range roomOf(t, net, net.Peers[1]).Inspect(t.Context()).Links {
		wantEqual(t, "whether the link is relayed", l.Relayed, l.Member == net.Peers[2].ID)
	}

	// The relay ends the banned member's circuits, and makes no more.
	must(roomOf(t, net, net.Peers[0]).Ban(t.Context(), net.Peers[2].ID))
	harness.Eventually(t, func() error {
		if peers := net.Peers[2].Status().Peers; len(peers) > 0 {
			return fmt.Errorf("the banned member is linked to %v", peers)
		}
		return nil
	})
}

func TestTheHolderOfAnInviteIsRelayedToItsMaker(t *testing.T) {
	net := hub(t, 2)
	maker := net.Peers[1]
	must(roomOf(t, net, net.Peers[0]).SetRole(t.Context(), maker.ID, routes.Mod))
	net.Settle()
	var ticket roles.Ticket
	harness.Eventually(t, func() error {
		ticket = must(roles.ParseTicket(maker.Invite("peer")))
		ticket.Contacts = slices.DeleteFunc(ticket.Contacts, func(c roles.Contact) bool { return c.Member.String() != maker.ID })
		if len(ticket.Contacts) != 1 || len(ticket.Contacts[0].Addrs) == 0 {
			return fmt.Errorf("the invite names no circuit: %v", ticket.Contacts)
		}
		return nil
	})
	net.Settle()

	forged := ticket
	forged.Secret[0]++
	if _, err := net.Add().Node().Join(t.Context(), forged.String()); err == nil {
		t.Error("an invite with another secret got in")
	}
	net.Add().Join(ticket.String())
	net.Settle()
}
