package testnet_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func TestAnUnroutedKeyIsRealtimeWithOneWarning(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	net := harness.New(t, 2, harness.Options{Configure: func(i int, o *node.Options) {
		if i == 0 {
			o.Logger = slog.New(slog.NewTextHandler(&log, nil))
		}
	}})
	net.Share("")
	g := playAll(t, net)
	for _, key := range []string{"score:a", "score:b", "score:a", "combo"} {
		wantEqual(t, "the channel", g[0].set(key, 1), routes.Realtime)
	}
	g[1].sees("score:b", "1")
	net.Peers[0].Stop()
	wantEqual(t, "the number of warnings", strings.Count(log.String(), "will not be saved"), 2)
	g[1].sees("score:b", absent)
}

func TestARoomCanRejectUnroutedKeys(t *testing.T) {
	net := share(t, 1, `unrouted = "reject"`)
	wantReason(t, errOf(play(t, net, net.Peers[0]).Set(t.Context(), "score", 1)), node.ErrForbidden)
}

func TestAGameThatMissesABurstGetsOneSnapshot(t *testing.T) {
	const writes, players = 50_000, 20
	net := share(t, 2, "")
	writer := must(net.Peers[0].Node().NewView(node.ViewOptions{}))
	check(writer.EnterRoom(t.Context(), roomOf(t, net, net.Peers[0])))
	stalled := play(t, net, net.Peers[1])
	stalled.paused.Lock()

	padding := strings.Repeat("x", 400)
	var last *node.Pending
	for i := range writes / 2 {
		last = writer.Start(t.Context(), node.Write{Key: fmt.Sprint("state:", i), Value: padding})
		must(writer.Set(t.Context(), fmt.Sprint("player:pos:", i%players), i))
	}
	must(last.Wait(t.Context()))
	net.Settle()
	stalled.paused.Unlock()

	for i := writes/2 - players; i < writes/2; i++ {
		stalled.sees(fmt.Sprint("player:pos:", i%players), fmt.Sprint(i))
	}
	stalled.ok(stalled.Drain(t.Context()))
	stalled.ok(stalled.lacks(writes/2 + players))
	// The backlog was not held: it was let go for one replacing snapshot.
	queued := 0
	for _, e := range stalled.history() {
		if c, ok := e.(event.Changed); ok && !c.Snapshot {
			queued += len(c.Changes)
		}
	}
	if stalled.loads != 2 || queued > writes/10 {
		t.Errorf("the game got %d loads and %d single changes", stalled.loads, queued)
	}
}

func TestRealtimeKeysCollapseForASlowGame(t *testing.T) {
	net := share(t, 1, "")
	writer, stalled := play(t, net, net.Peers[0]), play(t, net, net.Peers[0])
	stalled.paused.Lock()
	const writes = 100_000
	for i := range writes {
		writer.set(fmt.Sprint("player:pos:", i%10), i)
	}
	stalled.paused.Unlock()
	stalled.has("player:pos:9", fmt.Sprint(writes-1))
	if told := len(stalled.changesTo("player:pos:9")); stalled.loads != 1 || told > 500 {
		t.Errorf("the game got %d loads, and %d values of one key", stalled.loads, told)
	}
}

func TestConcurrentRealtimeWritesAgree(t *testing.T) {
	net := share(t, 3, "")
	g := playAll(t, net)
	agree := func(key string) {
		harness.Eventually(t, func() error {
			want := text(g[0].get(key))
			if want == absent {
				return fmt.Errorf("%s has no value", key)
			}
			for _, g := range g {
				if err := g.compare(key, want); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for round := range 20 {
		key := fmt.Sprint("world:bots:pos:", round)
		var writers sync.WaitGroup
		for i := range 2 {
			writers.Go(func() {
				for n := range 10 {
					must(g[i].Set(t.Context(), key, fmt.Sprint(i, n)))
				}
			})
		}
		writers.Wait()
		agree(key)
	}

	net.Partition()
	g[0].set("player:state:flag", "red")
	g[1].set("player:state:flag", "blue")
	net.Heal()
	for _, g := range g {
		g.sees("player:state:flag", `"blue"`)
	}
}

func TestARealtimeKeyLeavesWithItsView(t *testing.T) {
	net := share(t, 2, extendedTable)
	g := playAll(t, net)
	second := play(t, net, net.Peers[0])
	g[0].set("player:pos:first", 1)
	g[0].set("ball:first", 1)
	second.set("player:pos:second", 2)
	g[1].sees("ball:first", "1")
	g[1].sees("player:pos:second", "2")

	g[0].enter("elsewhere")
	g[1].sees("ball:first", absent)
	second.Close()
	g[1].sees("player:pos:second", absent)
	g[1].has("player:pos:first", "1")
	net.Peers[0].Kill()
	g[1].hears(event.PeerLeft{Member: net.Peers[0].ID})
	g[1].has("player:pos:first", absent)
}

func TestARealtimeEraseTravels(t *testing.T) {
	net := share(t, 3, "")
	g := playAll(t, net)
	g[0].set("world:bots:pos:wolf", 1)
	g[1].sees("world:bots:pos:wolf", "1")
	g[1].erase("world:bots:pos:wolf")
	g[1].Close() // at once, as a script would
	g[0].sees("world:bots:pos:wolf", absent)
	net.Peers[1].Stop()
	g[2].hears(event.PeerLeft{Member: net.Peers[1].ID})
	g[2].sees("world:bots:pos:wolf", absent)
}

func TestAKeptKeyOutlivesItsWriters(t *testing.T) {
	net := share(t, 3, "")
	g := playAll(t, net)
	g[0].set("world:bots:pos:wolf", 5)
	g[1].sees("world:bots:pos:wolf", "5")
	g[2].sees("world:bots:pos:wolf", "5")
	for i := range 2 {
		net.Peers[i].Kill()
		g[2].hears(event.PeerLeft{Member: net.Peers[i].ID})
	}
	net.Peers[0].Start()
	wantEqual(t, "the writer", play(t, net, net.Peers[0]).sees("world:bots:pos:wolf", "5").Writer, net.Peers[2].ID)
	for _, told := range g[2].changesTo("world:bots:pos:wolf") {
		wantEqual(t, "what the survivor was told", told, "5")
	}
}

func TestPromotingAndDemotingMoveAKeyBetweenChannels(t *testing.T) {
	net := share(t, 2, extendedTable)
	g := playAll(t, net)
	on := func(key, json string, channel routes.Channel) {
		t.Helper()
		for _, g := range g {
			harness.Eventually(t, func() error {
				if got, mirrored := g.get(key).Channel, g.mirrored(key).Channel; got != channel || mirrored != channel {
					return fmt.Errorf("%s is on %v, and %v in the mirror; want %v", key, got, mirrored, channel)
				}
				return g.compare(key, json)
			})
		}
	}
	for _, key := range []string{"ball:red", "unrouted:ball"} {
		wantReason(t, g[0].Promote(t.Context(), key), node.ErrNotFound)
		g[0].set(key, 1)
		on(key, "1", routes.Realtime)
		g[1].ok(g[1].Promote(t.Context(), key))
		on(key, "1", routes.Durable)
		wantEqual(t, "a promoted key's channel", g[0].set(key, 2), routes.Durable)
		on(key, "2", routes.Durable)
		g[1].ok(g[1].Demote(t.Context(), key))
		on(key, "2", routes.Realtime)
		wantEqual(t, "a demoted key's channel", g[0].set(key, 3), routes.Realtime)
		on(key, "3", routes.Realtime)
		g[0].ok(g[0].Promote(t.Context(), key))
		on(key, "3", routes.Durable)
		// A demotion travels on both channels, so on another node its erase can come first.
		for i, allowed := range []string{`^1 1 2 (\(absent\) )?2 3 3$`, `^1 1 2 2 3 3$`} {
			if told := strings.Join(g[i].changesTo(key), " "); !regexp.MustCompile(allowed).MatchString(told) {
				t.Errorf("game %d was told %s of %s", i, told, key)
			}
		}
	}
	g[0].set("state:crate", 4)
	g[0].ok(g[0].Demote(t.Context(), "state:crate"))
	wantEqual(t, "the channel of a demoted key on a durable row", g[0].set("state:crate", 5), routes.Realtime)
	g[0].Close() // a demoted key is kept
	g = g[1:]
	on("state:crate", "5", routes.Realtime)
	g[0].set("player:pos:p", 1)
	wantReason(t, g[0].Promote(t.Context(), "player:pos:p"), node.ErrInvalid)

	net.Settle()
	for _, p := range net.Peers {
		p.Stop()
	}
	net.Peers[1].Start()
	g[0] = play(t, net, net.Peers[1])
	g[0].has("ball:red", "3")
	g[0].has("state:crate", absent)
	g[0].erase("ball:red")
	wantEqual(t, "an erased key's channel", g[0].set("ball:red", 6), routes.Realtime)
}

func TestABothRowIsSentAndStored(t *testing.T) {
	net := share(t, 2, extendedTable)
	g := playAll(t, net)
	wantEqual(t, "the channel", g[0].set("door:front", "open"), routes.Both)
	wantEqual(t, "the channel that Get answers from", g[1].sees("door:front", `"open"`).Channel, routes.Durable)
	var channels []string
	for _, e := range g[0].history() {
		if c, ok := e.(event.Changed); ok && !c.Snapshot {
			channels = append(channels, c.Changes[0].Channel.String())
		}
	}
	g[0].has("door:front", `"open"`)
	wantEqual(t, "what the writer's game heard first", channels[0], "realtime")

	// Pipelined writes never show an older value after a newer one.
	var last *node.Pending
	for i := range 500 {
		last = g[0].Start(t.Context(), node.Write{Key: "door:count", Value: 1000 + i})
	}
	must(last.Wait(t.Context()))
	for _, g := range g {
		g.sees("door:count", "1499")
		told := g.changesTo("door:count")
		for i := 1; i < len(told); i++ {
			if told[i] < told[i-1] {
				t.Fatalf("a game was told %s after %s", told[i], told[i-1])
			}
		}
	}
	net.Peers[0].Stop()
	g[1].hears(event.PeerLeft{Member: net.Peers[0].ID})
	g[1].has("door:front", `"open"`)
}

func TestAKeptKeysLastValueLeavesBeforeACleanStop(t *testing.T) {
	net := share(t, 2, "")
	heir := play(t, net, net.Peers[0])
	for round := range 5 {
		g := play(t, net, net.Peers[1])
		g.set("world:bots:pos:dead", 0)
		heir.sees("world:bots:pos:dead", "0")
		g.set("room:bots:pos:dog", round)
		g.erase("world:bots:pos:dead")
		check(net.Peers[1].Node().Close())
		heir.sees("room:bots:pos:dog", fmt.Sprint(round))
		heir.sees("world:bots:pos:dead", absent)
		net.Peers[1].Restart()
		net.Settle()
	}
}

func TestAValueWithALifetimeIsNotDemoted(t *testing.T) {
	g := playAll(t, share(t, 1, extendedTable))[0]
	g.ok(g.Batch(t.Context(), node.Write{Key: "ball:red", Value: 1, Durable: true, TTL: time.Hour}))
	wantReason(t, g.Demote(t.Context(), "ball:red"), node.ErrInvalid)
	wantEqual(t, "its channel", g.get("ball:red").Channel, routes.Durable)
}
