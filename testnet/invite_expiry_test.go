package testnet_test

import (
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func TestAnInviteAdmitsForAWeekByDefault(t *testing.T) {
	net, days := skewed(t, 1)
	room, strangers := roomOf(t, net, net.Peers[0]), harness.New(t, 2, harness.Options{}).Peers
	usual, _ := invite(t, room, node.InviteOptions{})
	standing, _ := invite(t, room, node.InviteOptions{TTL: node.NoExpiry})

	days[0].Store(6)
	must(strangers[0].Node().Join(t.Context(), usual))
	days[0].Store(8)
	wantReason(t, errOf(strangers[1].Node().Join(t.Context(), usual)), node.ErrInviteExpired)
	wantReason(t, must(room.FindInvite(usual)).Err, node.ErrInviteExpired)
	must(strangers[0].Node().Join(t.Context(), usual)) // a member stays one
	days[0].Store(4000)
	must(strangers[1].Node().Join(t.Context(), standing))
}
