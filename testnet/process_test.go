package testnet_test

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/testenv"
)

var binaryDir string

var program = sync.OnceValue(func() string { return must(harness.Build(binaryDir)) })

func TestMain(m *testing.M) {
	binaryDir = must(os.MkdirTemp("", "worldnode-testnet-"))
	defer os.RemoveAll(binaryDir)
	if !testenv.Race { // under which they compute more than they wait
		testenv.Overlap(8)
	}
	m.Run()
}

// processes starts real worldnode processes that share a room.
func processes(tb testing.TB, n int) *harness.Net {
	tb.Helper()
	net := harness.New(tb, n, harness.Options{Binary: program()})
	net.Share("")
	return net
}

// connect returns a game's connection, in the Net's room.
func connect(tb testing.TB, net *harness.Net, p *harness.Peer, json bool) *remote.Client {
	tb.Helper()
	c := p.Dial(remote.Options{Game: true, JSON: json})
	check(c.Call(tb.Context(), "room.enter", map[string]any{"room": net.Room}, nil))
	return c
}

func enterMap(tb testing.TB, c *remote.Client, mapID string) {
	check(c.Call(tb.Context(), "map.enter", map[string]any{"map": mapID}, nil))
}

func awaitValue(t *testing.T, c *remote.Client, key, json string) {
	t.Helper()
	harness.Eventually(t, func() error {
		e, found, err := c.Get(t.Context(), key)
		if got := e.Value.String(); err != nil || found != (json != absent) || found && got != json {
			return errors.Join(err, fmt.Errorf("%s is %s, want %s", key, got, json))
		}
		return nil
	})
}

func TestThreeProcessesShareAWorld(t *testing.T) {
	t.Parallel()
	net := processes(t, 3)
	p := net.Peers
	owner, builder, guest := connect(t, net, p[0], true), connect(t, net, p[1], false), connect(t, net, p[2], true)
	tower, position := "world:objects:"+p[1].ID+":tower", "player:pos:"+p[1].ID

	enterMap(t, owner, "hill")
	enterMap(t, builder, "hill")
	wantEqual(t, "the channel", must(builder.Set(t.Context(), tower, map[string]int{"floors": 3})), "durable")
	wantEqual(t, "the channel", must(builder.Set(t.Context(), position, []float64{1.5, 0, 2})), "realtime")
	awaitValue(t, owner, tower, `{"floors":3}`)
	awaitValue(t, guest, position, `[1.5,0.0,2.0]`)
	net.Settle()
	awaitValue(t, guest, tower, absent)
	enterMap(t, guest, "hill")
	awaitValue(t, guest, tower, `{"floors":3}`)

	net.Partition(p[:2])
	awaitValue(t, guest, position, absent)
	must(guest.Set(t.Context(), "world:sky:weather", "rain"))
	must(builder.Set(t.Context(), tower, map[string]int{"floors": 4}))
	awaitValue(t, owner, tower, `{"floors":4}`)
	p[1].Kill()
	p[2].Kill()
	awaitValue(t, owner, position, absent)
	p[0].Restart()
	net.Heal()
	p[1].Start()
	p[2].Start()

	net.Settle()
	for _, peer := range p {
		c := connect(t, net, peer, false)
		enterMap(t, c, "hill")
		awaitValue(t, c, tower, `{"floors":4}`)
		awaitValue(t, c, "world:sky:weather", `"rain"`)
		enterMap(t, c, "valley")
		awaitValue(t, c, "world:sky:weather", absent)
	}
}

func TestAKilledProcessHoldsEveryAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	net := processes(t, 1)
	p := net.Peers[0]
	var acknowledged []string
	for round := range 5 {
		c := connect(t, net, p, false)
		var calls []*remote.Call
		key := func(i int) string { return fmt.Sprintf("state:%d:%d", round, i) }
		for i := range 2000 {
			calls = append(calls, c.Start(t.Context(), "set", map[string]any{"key": key(i), "value": make([]byte, 1000)}))
		}
		for i, call := range calls {
			if i == 100+300*round { // with the rest still on their way to the disk
				p.Kill()
			}
			if call.Wait(t.Context(), nil) == nil {
				acknowledged = append(acknowledged, key(i))
			}
		}
		p.Start()
	}
	held := readAll(t, connect(t, net, p, false), "state:")
	for _, key := range acknowledged {
		if !held[key] {
			t.Fatalf("%s was acknowledged and lost", key)
		}
	}
	if len(acknowledged) < 3500 {
		t.Errorf("only %d writes were acknowledged", len(acknowledged))
	}
}

func readAll(tb testing.TB, c *remote.Client, prefix string) map[string]bool {
	keys := map[string]bool{}
	for after := ""; ; {
		entries, next, err := c.List(tb.Context(), prefix, after, 0)
		check(err)
		for _, e := range entries {
			keys[e.Key] = len(e.Value) > 0
		}
		if after = next; next == "" {
			return keys
		}
	}
}
