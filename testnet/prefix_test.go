package testnet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func (g *game) erasePrefix(prefix string) {
	g.t.Helper()
	g.ok(g.ErasePrefix(g.t.Context(), prefix))
}

// lists waits until both List and the mirror have just these keys under a prefix.
func (g *game) lists(prefix string, want ...string) {
	g.t.Helper()
	harness.Eventually(g.t, func() error {
		entries, _, err := g.List(g.t.Context(), prefix, "", 0)
		g.ok(err)
		var listed, mirrored []string
		for _, e := range entries {
			listed = append(listed, e.Key)
		}
		for key := range g.state() {
			if strings.HasPrefix(key, prefix) {
				mirrored = append(mirrored, key)
			}
		}
		if slices.Sort(mirrored); !slices.Equal(listed, want) || !slices.Equal(mirrored, want) {
			return fmt.Errorf("%s has %.200q, and in the mirror %.200q; want %q", prefix, listed, mirrored, want)
		}
		return nil
	})
}

func TestAPeerErasesItsOwnPrefixInItsOwnMap(t *testing.T) {
	net, _ := cast(t, "peer")
	g, peer := playAll(t, net), net.Peers[1]
	others := object(net.Peers[0], "a")
	g[0].set(others, 1)
	g[1].enter("cave")
	g[1].set(object(peer, "a"), "in the cave")
	g[1].enter("default")
	g[1].set(object(peer, "a"), 1)
	must(g[1].Add(t.Context(), object(peer, "gold"), node.Add{Amount: 5}))
	g[1].sees(others, "1")

	for prefix, reason := range map[string]node.Reason{"": node.ErrInvalid, "world:objects:": node.ErrForbidden, "world:objects:" + peer.ID: node.ErrForbidden, "world:s": node.ErrForbidden} {
		wantReason(t, g[1].ErasePrefix(t.Context(), prefix), reason)
	}
	g[1].has(object(peer, "a"), "1")
	g[1].erasePrefix(object(peer, ""))
	g[1].has(object(peer, "a"), absent)
	g[0].lists("world:objects:", others)
	wantEqual(t, "a counter that starts again", must(g[1].Add(t.Context(), object(peer, "gold"), node.Add{Amount: 2})), 2)
	g[0].sees(object(peer, "gold"), "2")
	g[0].enter("cave")
	g[0].has(object(peer, "a"), `"in the cave"`)

	revisions := must(g[1].History(t.Context(), object(peer, "a"), 0))
	if len(revisions) != 2 || revisions[0].Value != nil || !revisions[0].Current || revisions[1].Value.String() != "1" {
		t.Errorf("the history is %+v; want the erase, and then the value", revisions)
	}
}

func TestAPrefixEraseTakesBothChannels(t *testing.T) {
	net := share(t, 2, extendedTable)
	g, ctx := playAll(t, net), t.Context()
	for _, key := range []string{"ball:live", "ball:promoted", "ball:demoted", "world:bots:pos:1"} {
		g[1].set(key, 1)
	}
	g[1].ok(g[1].Promote(ctx, "ball:promoted"))
	g[1].ok(g[1].Promote(ctx, "ball:demoted"))
	g[1].ok(g[1].Demote(ctx, "ball:demoted"))
	g[0].set("door:1", "open")
	net.Settle()
	g[0].lists("ball:", "ball:demoted", "ball:live", "ball:promoted")
	g[0].sees("world:bots:pos:1", "1")

	digest := net.Peers[0].Status().Digest
	g[0].erasePrefix("world:bots:pos:")
	wantEqual(t, "the digest after erasing only realtime keys", net.Peers[0].Status().Digest, digest)
	g[0].erasePrefix("ball:")
	g[0].erasePrefix("door:")
	for _, g := range g {
		for _, prefix := range []string{"ball:", "door:", "world:bots:"} {
			g.lists(prefix)
		}
	}
	net.Settle()
	for _, key := range []string{"ball:promoted", "ball:new"} {
		wantEqual(t, "the channel afterwards", g[1].set(key, 2), routes.Realtime)
		g[0].sees(key, "2")
	}
}

func TestAPrefixEraseBeatsTheOlderWritesThatArriveLater(t *testing.T) {
	net := share(t, 2, "")
	g := playAll(t, net)
	net.Partition(net.Peers[:1])
	g[1].set("state:level:before", 1)
	g[1].set("loose:live", 1)
	g[0].erasePrefix("state:level:")
	g[0].erasePrefix("loose:")
	g[1].set("state:level:after", 1)
	net.Heal()
	net.Settle()
	for _, g := range g {
		g.lists("state:level:", "state:level:after")
		g.lists("loose:")
		g.has("loose:live", absent)
	}
}

func TestAVandalsPrefixEraseIsUndoneOrVoided(t *testing.T) {
	net, days := skewed(t, 3)
	g, room, vandal := playAll(t, net), roomOf(t, net, net.Peers[0]), net.Peers[2]
	for _, key := range []string{"state:a:1", "state:a:2", "state:b:1"} {
		g[1].set(key, "builder's")
	}
	must(g[1].Add(t.Context(), "state:a:gold", node.Add{Amount: 7}))
	net.Settle()
	for i := range days {
		days[i].Store(2)
	}
	g[2].erasePrefix("state:a:")
	net.Settle()
	g[1].set("state:a:2", "by hand")
	net.Settle()

	net.Partition(net.Peers[:1], net.Peers[1:])
	g[2].erasePrefix("state:b:")
	g[1].lists("state:b:")
	must(room.Ban(t.Context(), vandal.ID))
	net.Heal()
	g[1].sees("state:b:1", `"builder's"`)
	g[1].has("state:a:1", absent)

	wantEqual(t, "the keys that the undo restores", len(must(room.Undo(t.Context(), vandal.ID, time.Hour))), 2)
	g[1].sees("state:a:1", `"builder's"`)
	g[1].sees("state:a:gold", "7")
	g[1].has("state:a:2", `"by hand"`)
}

func TestErasedCellsStayErasedWhenABuilderWhoWasAwayGoesOn(t *testing.T) {
	net := share(t, 2, "")
	g, ctx := playAll(t, net), t.Context()
	build := func(x int) {
		g[1].ok(g[1].SetCells(ctx, "", node.Cell{At: [3]int{x}, Tile: &chunk.Tile{ID: 1, Solid: true}}))
	}
	build(0)
	net.Settle()
	wantReason(t, g[1].ErasePrefix(ctx, "world:terrain:"), node.ErrForbidden)
	net.Partition(net.Peers[:1])
	g[0].erasePrefix("world:terrain:")
	build(1)
	net.Heal()
	net.Settle()
	for _, g := range g {
		if tiles := must(g.GetCells(ctx, "", [3]int{0}, [3]int{1})); tiles[0] != nil || tiles[1] == nil {
			t.Errorf("the cells have %v; want only the one that was built after the erase", tiles)
		}
	}
}
