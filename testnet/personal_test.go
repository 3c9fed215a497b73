package testnet_test

import (
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
)

func TestAPlayersOwnKeysAreForItTheSimulatorAndMods(t *testing.T) {
	net := hosted(t, 5)
	p := net.Peers
	owner := roomOf(t, net, p[0])
	simulator := play(t, net, p[1])
	simulator.served("", p[0], p[1])
	ana, bo, mod := play(t, net, p[2]), play(t, net, p[3]), play(t, net, p[4])
	must(owner.SetRole(t.Context(), p[4].ID, routes.Mod))
	net.Settle()
	refused := func(g *game, key string) {
		t.Helper()
		wantReason(t, errOf(g.Set(t.Context(), key, 0)), node.ErrForbidden)
		wantReason(t, g.Erase(t.Context(), key), node.ErrForbidden)
	}

	for _, prefix := range []string{"player:pos:", "player:state:", "player:map:", "presence:"} {
		for _, key := range []string{prefix + p[2].ID, prefix + p[2].ID + ":more"} {
			refused(bo, key)
			for i, g := range []*game{ana, simulator, mod} {
				g.set(key, i)
				for _, reader := range []*game{bo, simulator, mod} {
					reader.sees(key, string(rune('0'+i)))
				}
			}
		}
		bo.set(prefix+"scout", 1)
		ana.sees(prefix+"scout", "1")
	}

	// A map's simulator has a say over those who are in that map, and nobody else.
	key := "player:state:" + p[2].ID
	bo.enter("cave")
	bo.served("cave", p[0], p[3])
	refused(bo, key)
	ana.enter("cave")
	must(ana.send(node.Outgoing{To: p[3].ID}))
	bo.set(key, "bitten")
	ana.sees(key, `"bitten"`)
}

func TestAPersonalWriteOfTheSimulatorOutlastsAHigherAuthorityRole(t *testing.T) {
	net := hosted(t, 2)
	p := net.Peers
	g := play(t, net, p[1])
	g.served("", p[0], p[1])
	g.set("presence:"+p[0].ID, "away")
	check(roomOf(t, net, p[0]).SetAuthorityRole(t.Context(), routes.Mod))
	net.Settle()
	g.has("presence:"+p[0].ID, `"away"`)
}
