package testnet_test

import (
	"fmt"
	"testing"
)

func TestAHostKeepsWhatTheLastPlayerLeftInAMap(t *testing.T) {
	t.Parallel()
	for _, willing := range []bool{true, false} {
		t.Run(fmt.Sprint("willing: ", willing), func(t *testing.T) {
			net := hosted(t, 2)
			host, player := net.Peers[0], net.Peers[1]
			host.Node().SetWilling(willing)
			g, crate := play(t, net, player), object(player, "crate")
			const maps = 8
			wolf := func(i int) string { return fmt.Sprint("world:bots:pos:wolf", i) }
			for i := range maps {
				g.enter(fmt.Sprint("map", i))
				g.set(wolf(i), i)
				g.set(crate, i)
				g.ok(g.Demote(t.Context(), crate))
			}
			g.enter("default")

			// The keys pass to the host once the player's node has stopped following those maps.
			watcher := joinRogue(t, host.Invite("peer"))
			for i := range maps {
				watcher.follow(fmt.Sprint("map", i))
			}
			for i := range maps {
				watcher.await("the host to take over "+wolf(i), func() bool { return watcher.keys[[2]string{host.ID, wolf(i)}] })
			}
			for i := range maps {
				g.enter(fmt.Sprint("map", i))
				g.has(wolf(i), fmt.Sprint(i))
				g.has(crate, fmt.Sprint(i))
			}
		})
	}
}
