package testnet_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet"
)

// Each benchmark meets worldnode as a game does: through the sidecar, with
// signatures checked, encryption on and disk sync on. One iteration is one whole
// workload, so run them with -benchtime 1x.

type setParams struct {
	Key   string      `json:"key"`
	Value value.Value `json:"value"`
}

func hundredBytes() value.Value {
	raw := make([]byte, 100)
	rand.Read(raw)
	return must(value.From(raw))
}

func reportLatency(b *testing.B, samples []time.Duration) {
	slices.Sort(samples)
	b.ReportMetric(samples[len(samples)/2].Seconds()*1e3, "p50-ms")
	b.ReportMetric(samples[len(samples)*99/100].Seconds()*1e3, "p99-ms")
}

// watchChanges calls each for every change under a prefix, snapshots included, until the benchmark ends.
func watchChanges(b *testing.B, c *remote.Client, prefix string, each func(remote.Entry)) {
	must(c.Watch(b.Context(), prefix))
	var reader sync.WaitGroup
	b.Cleanup(reader.Wait)
	reader.Go(func() {
		for {
			n, err := c.Next(b.Context())
			if err != nil {
				return
			}
			if n.Method == "state.changed" {
				var changed remote.Changed
				check(n.Decode(&changed))
				for _, e := range changed.Changes {
					each(e)
				}
			}
		}
	})
}

// writeMany sets n keys one by one, with 256 calls in flight.
func writeMany(ctx context.Context, c *remote.Client, prefix string, n int) {
	inFlight := make(chan *remote.Call, 255)
	var waiter sync.WaitGroup
	waiter.Go(func() {
		for call := range inFlight {
			check(call.Wait(ctx, nil))
		}
	})
	for i := range n {
		inFlight <- c.Start(ctx, "set", setParams{fmt.Sprintf("%s%07d", prefix, i), hundredBytes()})
	}
	close(inFlight)
	waiter.Wait()
}

func BenchmarkDurableLatency(b *testing.B) {
	net := processes(b, 2)
	writer := connect(b, net, net.Peers[0], false)
	seen := make(chan time.Time, 1)
	watchChanges(b, connect(b, net, net.Peers[1], false), "state:", func(remote.Entry) { seen <- time.Now() })
	var samples []time.Duration
	for b.Loop() {
		for range 2000 {
			params, start := setParams{fmt.Sprint("state:", len(samples)), hundredBytes()}, time.Now()
			check(writer.Call(b.Context(), "set", params, nil))
			samples = append(samples, (<-seen).Sub(start))
		}
	}
	reportLatency(b, samples)
}

// BenchmarkDurableThroughput counts a write once the other node's game has it.
func BenchmarkDurableThroughput(b *testing.B) {
	const writes = 100_000
	net := processes(b, 2)
	writer := connect(b, net, net.Peers[0], false)
	arrived, all := map[string]bool{}, make(chan struct{}, 1)
	watchChanges(b, connect(b, net, net.Peers[1], false), "state:", func(e remote.Entry) {
		if !arrived[e.Key] {
			if arrived[e.Key] = true; len(arrived)%writes == 0 {
				all <- struct{}{}
			}
		}
	})
	rounds := 0
	for ; b.Loop(); rounds++ {
		writeMany(b.Context(), writer, fmt.Sprint("state:", rounds, ":"), writes)
		<-all
	}
	b.ReportMetric(float64(rounds*writes)/b.Elapsed().Seconds(), "writes/s")
}

// BenchmarkJoin times a running node from room.join to the last page of list.
func BenchmarkJoin(b *testing.B) {
	const keys = 100_000
	for _, fill := range []struct {
		name  string
		write func(*testing.B, *remote.Client)
	}{
		{"shared-commits", func(b *testing.B, c *remote.Client) { writeMany(b.Context(), c, "state:", keys) }},
		{"a-commit-each", func(b *testing.B, c *remote.Client) {
			// Neighbours on different rows never share a commit.
			var last *remote.Call
			for i := range keys {
				last = c.Start(b.Context(), "set", setParams{fmt.Sprint([]string{"state:", "presence:"}[i%2], i), hundredBytes()})
				if i%256 == 255 || i == keys-1 {
					check(last.Wait(b.Context(), nil))
				}
			}
		}},
	} {
		b.Run(fill.name, func(b *testing.B) {
			net := processes(b, 1)
			fill.write(b, connect(b, net, net.Peers[0], false))
			invite := net.Peers[0].Invite("peer")
			b.ResetTimer()
			for range b.N {
				b.StopTimer()
				p := net.Add()
				c := p.Dial(remote.Options{Game: true})
				b.StartTimer()
				check(c.Call(b.Context(), "room.join", map[string]any{"invite": invite}, nil))
				if got := len(readAll(b, c, "")); got != keys {
					b.Fatalf("the joiner read %d keys", got)
				}
				b.StopTimer()
				reportMemory(b, p, "VmHWM", "peak-MiB")
				p.Stop()
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s")
		})
	}
}

// BenchmarkRealtime16 has 16 nodes in this process, each with a game that moves at 30 Hz.
func BenchmarkRealtime16(b *testing.B) {
	const nodes, hz, seconds = 16, 30, 10
	net := testnet.New(b, nodes, testnet.Options{})
	net.Share("")
	start := time.Now()
	var mu sync.Mutex
	var samples []time.Duration
	var greeted atomic.Int64
	var games []*remote.Client
	for _, p := range net.Peers {
		c := connect(b, net, p, false)
		games = append(games, c)
		watchChanges(b, c, "player:", func(e remote.Entry) {
			var sent [][]byte
			if e.Key[len("player:"):][0] == 's' {
				greeted.Add(1)
			} else if e.Writer != p.ID && !e.Erased && e.Value.Decode(&sent) == nil {
				mu.Lock()
				defer mu.Unlock()
				samples = append(samples, time.Since(start)-time.Duration(must(strconv.ParseInt(string(sent[0]), 10, 64))))
			}
		})
	}
	for i, c := range games {
		must(c.Set(b.Context(), fmt.Sprint("player:state:", i), "here"))
	}
	testnet.Eventually(b, func() error {
		if n := greeted.Load(); n < nodes*nodes {
			return fmt.Errorf("%d greetings", n)
		}
		return nil
	})

	sent := 0
	for b.Loop() {
		var players sync.WaitGroup
		for i, c := range games {
			players.Go(func() {
				time.Sleep(time.Second / hz * time.Duration(i) / nodes) // games do not tick together
				frames := time.NewTicker(time.Second / hz)
				defer frames.Stop()
				for range hz * seconds {
					<-frames.C
					stamp := strconv.AppendInt(nil, int64(time.Since(start)), 10)
					check(c.Notify(b.Context(), "set", setParams{fmt.Sprint("player:pos:", i), must(value.From([][]byte{stamp, make([]byte, 85)}))}))
				}
			})
		}
		players.Wait()
		sent += nodes * hz * seconds * (nodes - 1)
	}
	time.Sleep(time.Second) // what has not come by now counts as lost
	mu.Lock()
	defer mu.Unlock()
	b.ReportMetric(float64(sent-len(samples)), "lost")
	b.ReportMetric(float64(sent), "deliveries")
	reportLatency(b, samples)
}

// BenchmarkIdle times a node with one linked room from exec to its first answer,
// and reads its memory after five idle seconds with a game attached.
func BenchmarkIdle(b *testing.B) {
	net := processes(b, 2)
	p := net.Peers[1]
	var starts []time.Duration
	for b.Loop() {
		for range 9 {
			p.Stop()
			start := time.Now()
			p.Start()
			starts = append(starts, time.Since(start))
		}
	}
	connect(b, net, p, false)
	net.Settle()
	time.Sleep(5 * time.Second)
	slices.Sort(starts)
	b.ReportMetric(starts[len(starts)/2].Seconds(), "ready-s")
	reportMemory(b, p, "VmRSS", "resident-MiB")
}

// reportMemory reports nothing where there is no /proc.
func reportMemory(b *testing.B, p *testnet.Peer, field, unit string) {
	b.ReportMetric(memory(b, p, field), unit)
}

// memory returns a field of a process's status, in MiB.
func memory(b *testing.B, p *testnet.Peer, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	found := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		b.Skip("memory is read from /proc, which this system lacks")
	}
	return float64(must(strconv.Atoi(string(found[1])))) / 1024
}
