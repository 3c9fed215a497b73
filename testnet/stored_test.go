package testnet_test

import (
	"fmt"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
)

func (g *game) store(key string, v any) (routes.Channel, error) {
	return g.Start(g.t.Context(), node.Write{Key: key, Value: v, Durable: true}).Wait(g.t.Context())
}

func TestAWriteThatAsksToBeDurableIsStoredOrRefused(t *testing.T) {
	net := share(t, 2, extendedTable)
	g := play(t, net, net.Peers[0])
	g.set("was:live", 0)
	g.set("state:demoted", 0)
	g.ok(g.Demote(t.Context(), "state:demoted"))
	stored := map[string]routes.Channel{
		"hiscore": routes.Durable, "was:live": routes.Durable, "ball:red": routes.Durable, "state:demoted": routes.Durable, "door:gate": routes.Both,
	}
	for key, want := range stored {
		wantEqual(t, "the channel of "+key, must(g.store(key, 1)), want)
	}
	wantReason(t, errOf(g.store("player:pos:scout", 1)), node.ErrInvalid)
	g.has("player:pos:scout", absent)

	// A plain write goes by the one before it, though that has yet to reach the disk.
	for i := range 50 {
		key := fmt.Sprint("piped:", i)
		stored[key] = routes.Durable
		g.Start(t.Context(), node.Write{Key: key, Value: 0, Durable: true})
		wantEqual(t, "the channel of "+key, g.set(key, 1), routes.Durable)
	}
	g.ok(g.Batch(t.Context(), node.Write{Key: "left", Value: 1, Durable: true}, node.Write{Key: "state:right", Value: 1}))
	stored["left"] = routes.Durable

	net.Settle()
	net.Peers[0].Stop()
	net.Peers[1].Restart()
	other := play(t, net, net.Peers[1])
	for key := range stored {
		other.has(key, "1")
	}
}

func TestALiveValueIsStoredWhenItsKeyGetsADurableRow(t *testing.T) {
	row := func(prefix, channel, role, scope, more string) string {
		return fmt.Sprintf("[[route]]\nprefix = %q\nchannel = %q\nrole = %q\nmap_scope = %q\nauthor = []\n%s\n", prefix, channel, role, scope, more)
	}
	net := share(t, 2, row("state:", "durable", "", "", "")+row("live:", "realtime", "", "", "")+row("kept:", "realtime", "", "", `on_leave = "keep"`))
	admin, writer := play(t, net, net.Peers[0]), play(t, net, net.Peers[1])
	keys := []string{"new:a", "live:a", "kept:a", "both:a", "mapped:a"}
	for _, key := range append(keys, "mods:a", "still:a", "state:demoted") {
		writer.set(key, 7)
	}
	writer.ok(writer.Demote(t.Context(), "state:demoted"))
	admin.sees("mods:a", "7")

	table := row("state:", "durable", "", "", "") + row("new:", "durable", "", "", "") + row("live:", "durable", "", "", "") + row("kept:", "durable", "", "", "") +
		row("both:", "both", "", "", "") + row("mapped:", "durable", "", "mapped:", "") + row("mods:", "durable", "mod", "", "")
	check(admin.Room().SetRoutes(t.Context(), must(routes.Parse([]byte(table)))))
	wantReason(t, writer.hearsRejected("mods:a").Err, node.ErrForbidden)
	wantEqual(t, "the channel of a key that was demoted", writer.get("state:demoted").Channel, routes.Realtime)
	wantEqual(t, "the channel of the next write", writer.set("live:a", 7), routes.Durable)

	net.Peers[1].Stop()
	net.Peers[0].Restart()
	admin = play(t, net, net.Peers[0])
	for _, key := range keys {
		admin.has(key, "7")
	}
	admin.has("still:a", absent)
	admin.has("state:demoted", absent)
}
