package testnet_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func awaitCommits(t *testing.T, room *node.Room, want uint64) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := room.Status().Commits; got != want {
			return fmt.Errorf("the room has %d current commits, want %d", got, want)
		}
		return nil
	})
}

func TestACheckpointReachesPlayersReturnersAndNewcomers(t *testing.T) {
	net := share(t, 3, "")
	games := playAll(t, net)
	owner, player, away := games[0], games[1], net.Peers[2]
	player.fill("state:item:", 2000, "dropped")
	player.set("world:sky:time", "dusk")
	net.Settle()
	away.Stop()
	owner.erase("state:item:000007")
	player.sees("state:item:000007", absent)
	version, told := player.get("state:item:000008").Version, len(player.changesTo("state:item:000008"))

	wantReason(t, roomOf(t, net, net.Peers[1]).Compact(t.Context()), node.ErrForbidden)
	check(roomOf(t, net, net.Peers[0]).Compact(t.Context()))
	awaitCommits(t, roomOf(t, net, net.Peers[1]), 0)
	wantEqual(t, "the version", player.get("state:item:000008").Version, version)
	wantEqual(t, "changes told", len(player.changesTo("state:item:000008")), told)

	must(roomOf(t, net, net.Peers[0]).SetRole(t.Context(), net.Peers[1].ID, routes.Mod))
	net.Settle()
	net.Peers[0].Stop() // any member passes it on
	away.Start()
	newcomer := net.Add()
	newcomer.Join(net.Peers[1].Invite("peer"))
	for _, p := range group(away, newcomer) {
		g := play(t, net, p)
		g.sees("state:item:000007", absent)
		g.sees("world:sky:time", `"dusk"`)
		awaitCommits(t, roomOf(t, net, p), 0)
		wantEqual(t, "the version", g.sees("state:item:000008", `"dropped"`).Version, version)
	}
}

func TestUndoingABannedMemberLetsGoOfItsWrites(t *testing.T) {
	net := share(t, 3, "")
	games, room := playAll(t, net), roomOf(t, net, net.Peers[0])
	games[1].set("state:house", "built")
	net.Settle()
	games[2].fill("state:junk:", 50, strings.Repeat("x", 2000))
	games[2].set("state:house", "burnt")
	games[1].set("state:garden", "recent")
	net.Settle()
	must(room.Ban(t.Context(), net.Peers[2].ID))
	net.Peers[2].Stop()
	must(room.Undo(t.Context(), net.Peers[2].ID, time.Hour))

	awaitCommits(t, roomOf(t, net, net.Peers[1]), 1) // the garden, which could still be undone
	games[1].sees("state:house", `"built"`)
	games[1].sees("state:junk:000001", absent)
}

func TestADamagedCheckpointIsRepairedFromAMember(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"a value changed", "tables deleted"} {
		t.Run(fault, func(t *testing.T) {
			net, p := written(t)
			check(roomOf(t, net, net.Peers[0]).Compact(t.Context()))
			p.Start()
			awaitCommits(t, roomOf(t, net, p), 0)
			p.Stop()
			check(storeFaults[fault](p.Dir))
			p.Start()
			wantRepaired(t, net, p, play(t, net, p))
		})
	}
}

func TestACellEditThatLosesInALargeCheckpointIsTold(t *testing.T) {
	net := share(t, 2, "")
	games, ctx := playAll(t, net), t.Context()
	brick := func(x int, id uint32) node.Cell {
		return node.Cell{At: [3]int{x}, Tile: &chunk.Tile{ID: id, Solid: true}}
	}
	net.Partition(net.Peers[:1], net.Peers[1:])
	check(games[1].SetCells(ctx, "", brick(0, 1), brick(1, 1)))
	check(games[0].SetCells(ctx, "", brick(1, 2), brick(2, 2)))
	games[0].fill("state:item:", 5000, "more changes than a checkpoint lists")
	check(roomOf(t, net, net.Peers[0]).Compact(ctx))
	net.Heal()
	net.Settle()

	var lost []string
	harness.Eventually(t, func() error {
		for _, e := range games[1].history() {
			if o, is := e.(event.Overwritten); is {
				lost = append(lost, o.Key+" by "+o.By)
			}
		}
		if lost == nil {
			return errors.New("no loss has been told")
		}
		return nil
	})
	wantEqual(t, "the losses", strings.Join(lost, ", "), "world:terrain:cell:1:0:0 by "+net.Peers[0].ID)
}
