//go:build unix

package testnet_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// arena is three processes with a game each, in one map whose authority is the first.
func arena(tb testing.TB) (*harness.Net, []*remote.Client) {
	net := processes(tb, 3)
	var games []*remote.Client
	for _, p := range net.Peers {
		c := connect(tb, net, p, false)
		enterMap(tb, c, "arena")
		games = append(games, c)
		awaitAuthority(tb, c, net.Peers[0])
	}
	return net, games
}

func awaitAuthority(tb testing.TB, c *remote.Client, want *harness.Peer) {
	tb.Helper()
	harness.Eventually(tb, func() error {
		if s := must(c.Status(tb.Context())); s.Authority != want.ID || s.Simulator != want.ID {
			return fmt.Errorf("the map has %+v, want the authority %s", s, want.ID)
		}
		return nil
	})
}

// freeze stops a process until thaw is called, or the test ends.
func freeze(tb testing.TB, p *harness.Peer) (thaw func()) {
	pid := p.PID()
	check(syscall.Kill(pid, syscall.SIGSTOP))
	thaw = func() { check(syscall.Kill(pid, syscall.SIGCONT)) }
	tb.Cleanup(thaw)
	return thaw
}

func TestASuccessorTakesOverFromAFrozenAuthority(t *testing.T) {
	t.Parallel()
	net, g := arena(t)
	must(g[0].Set(t.Context(), "world:bots:pos:wolf", 7))
	awaitValue(t, g[1], "world:bots:pos:wolf", "7")
	awaitValue(t, g[2], "world:bots:pos:wolf", "7")

	thaw := freeze(t, net.Peers[0])
	heir := lowestID(net.Peers[1:]...)
	for _, c := range g[1:] {
		awaitAuthority(t, c, heir)
		harness.Eventually(t, func() error {
			e, found, err := c.Get(t.Context(), "world:bots:pos:wolf")
			if !found {
				t.Fatal("the wolf's position has gone")
			}
			if e.Writer != heir.ID {
				err = errors.New("the successor has not taken the wolf over")
			}
			return err
		})
	}
	thaw()
	awaitAuthority(t, g[0], heir)
	awaitAuthority(t, g[1], heir)
}

// BenchmarkFailover times from the signal until the last game's claim has been granted by the successor.
func BenchmarkFailover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"kill": syscall.SIGKILL, "freeze": syscall.SIGSTOP, "exit": syscall.SIGTERM} {
		b.Run(name, func(b *testing.B) {
			var samples []time.Duration
			for range 5 * b.N {
				net, g := arena(b)
				time.Sleep(time.Duration(len(samples)) * 53 * time.Millisecond) // so that the signal meets the ticks at another phase
				began := time.Now()
				check(syscall.Kill(net.Peers[0].PID(), signal))
				for i, c := range g[1:] {
					for told := (struct{ Map, Member string }{}); told.Map != "arena" || told.Member == net.Peers[0].ID; {
						if n := must(c.Next(b.Context())); n.Method == "authority.changed" {
							check(n.Decode(&told))
						}
					}
					check(c.Call(b.Context(), "claim", map[string]any{"name": fmt.Sprint("world:objects:", i)}, nil))
				}
				samples = append(samples, time.Since(began))
				net.Peers[0].Kill()
				net.Peers[1].Stop()
				net.Peers[2].Stop()
			}
			slices.Sort(samples)
			b.ReportMetric(samples[len(samples)/2].Seconds()*1e3, "p50-ms")
			b.ReportMetric(samples[len(samples)-1].Seconds()*1e3, "max-ms")
		})
	}
}

// BenchmarkBusyMachine counts the elections in 30 s during which 16 threads spin and the authority takes durable writes.
func BenchmarkBusyMachine(b *testing.B) {
	net, g := arena(b)
	before := must(g[1].Status(b.Context())).Term
	ctx, cancel := context.WithTimeout(b.Context(), 30*time.Second)
	defer cancel()
	defer spin(ctx, 16)()
	for round := 0; ctx.Err() == nil; round++ {
		writeMany(b.Context(), g[0], fmt.Sprint("state:", round%10, ":"), 2000)
	}
	net.Settle()
	b.ReportMetric(float64(must(g[1].Status(b.Context())).Term-before), "elections")
}

// BenchmarkBlob moves 1 GiB between two processes, beside a player at 30 Hz.
func BenchmarkBlob(b *testing.B) {
	const size = 1 << 30
	net := processes(b, 2)
	from, to := net.Peers[0], net.Peers[1]
	mover, watcher := connect(b, net, from, false), connect(b, net, to, false)
	seen := make(chan struct{}, 1)
	watchChanges(b, watcher, "player:pos:", func(remote.Entry) { seen <- struct{}{} })
	walk := func(until <-chan struct{}) (samples []time.Duration) {
		for frames := time.Tick(time.Second / 30); ; {
			select {
			case <-until:
				slices.Sort(samples)
				return samples
			case <-frames:
			}
			began := time.Now()
			check(mover.Notify(b.Context(), "set", setParams{"player:pos:a", hundredBytes()}))
			<-seen
			samples = append(samples, time.Since(began))
		}
	}
	ctx, cancel := context.WithTimeout(b.Context(), 3*time.Second)
	defer cancel()
	quiet := walk(ctx.Done())
	before := [2]float64{memory(b, from, "VmHWM"), memory(b, to, "VmHWM")}

	stored := string(from.HTTP(http.MethodPost, "blobs", noise(1, size)))
	moved, began := make(chan struct{}), time.Now()
	go func() {
		defer close(moved)
		to.HTTP(http.MethodHead, "blobs/"+strings.Split(stored, `"`)[3], nil)
	}()
	busy := walk(moved)
	b.ReportMetric(size/(1<<20)/time.Since(began).Seconds(), "MiB/s")
	b.ReportMetric(quiet[len(quiet)/2].Seconds()*1e3, "quiet-p50-ms")
	reportLatency(b, busy)
	b.ReportMetric(memory(b, from, "VmHWM")-before[0], "sender-extra-MiB")
	b.ReportMetric(memory(b, to, "VmHWM")-before[1], "receiver-extra-MiB")
}

// spin keeps n threads busy until ctx ends, and returns what waits for them.
func spin(ctx context.Context, n int) (wait func()) {
	procs := runtime.GOMAXPROCS(n + 2)
	var spinning sync.WaitGroup
	for range n {
		spinning.Go(func() {
			for ctx.Err() == nil {
				sha256.Sum256(make([]byte, 1024))
			}
		})
	}
	return func() {
		spinning.Wait()
		runtime.GOMAXPROCS(procs)
	}
}
