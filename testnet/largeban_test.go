package testnet_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// The room is too large for one update, so each step of these changes is spread over many.
func TestABanAndAnUndoInALargeRoom(t *testing.T) {
	const keys = 800
	net, rooms := cast(t, "peer", "peer")
	owner, vandal, witness := net.Peers[0], net.Peers[1], net.Peers[2]
	v := must(vandal.Node().NewView(node.ViewOptions{}))
	check(v.EnterRoom(t.Context(), rooms[1]))
	key := func(i int) string { return fmt.Sprint([]string{"state:", "presence:"}[i%2], i) } // so no two share a commit
	writeAll := func(value string) {
		var last *node.Pending
		for i := range keys {
			last = v.Start(t.Context(), node.Write{Key: key(i), Value: value})
		}
		must(last.Wait(t.Context()))
	}
	wantAll := func(p *harness.Peer, want string) {
		t.Helper()
		reader := must(p.Node().NewView(node.ViewOptions{}))
		check(reader.EnterRoom(t.Context(), roomOf(t, net, p)))
		for i := range keys {
			got := absent
			if e, found, _ := reader.Get(t.Context(), key(i)); found {
				got = e.Value.String()
			}
			wantEqual(t, key(i), got, want)
		}
	}

	writeAll("seen")
	net.Settle()
	must(rooms[0].SetRole(t.Context(), vandal.ID, routes.Mod))
	wantEqual(t, "what a promotion keeps", rooms[0].Audit()[len(rooms[0].Audit())-1].Kept, 0)
	net.Settle()

	net.Partition(net.Peers[:1], net.Peers[1:])
	writeAll("unseen")
	net.Settle(vandal, witness)
	vandal.Stop()
	must(rooms[0].Ban(t.Context(), vandal.ID))
	wantEqual(t, "what the ban keeps", rooms[0].Audit()[len(rooms[0].Audit())-1].Kept, keys)
	net.Heal()
	wantRole(t, rooms[2:], vandal.ID, routes.None)
	witness.Restart() // as a rule, while it is judging
	net.Settle()
	wantAll(witness, `"seen"`)
	wantEqual(t, "the writes set aside", len(must(rooms[0].SetAside(t.Context(), node.SetAsideFilter{}))), keys)

	wantEqual(t, "the keys undone", len(must(rooms[0].Undo(t.Context(), vandal.ID, time.Hour))), keys)
	net.Settle()
	wantAll(owner, absent)
	wantAll(witness, absent)
}
