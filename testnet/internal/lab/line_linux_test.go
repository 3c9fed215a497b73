//go:build !race

package lab_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/lab"
)

// poorLine has a round trip of 100 ms.
var poorLine = lab.Line{Delay: 50 * time.Millisecond, Loss: 0.02, Seed: 1}

func TestAPoorLineCarriesBothChannels(t *testing.T) {
	l := newLab(t)
	host, invite := found(t, l.Internet.Machine())
	player := join(t, l.Internet.MachineBehind(poorLine), invite)
	exchange(t, host, player, 50<<10)
	if got := call[struct {
		Links []struct {
			RTT float64 `json:"rtt_ms"`
		}
	}](t, player, "inspect.room", nil).Links[0].RTT; got != 0 && got < 100 { // 0 if a probe was lost
		t.Errorf("the round trip is %v ms, so the line has no delay", got)
	}
}

// BenchmarkPoorLine has two players write a vector at 30 Hz for half a minute. A write's
// latency lasts until the other game has it, or a later one.
func BenchmarkPoorLine(b *testing.B) {
	overTCP := []string{"--listen", "/ip4/0.0.0.0/tcp/4001"}
	linked := func(line lab.Line, flags ...string) func(*testing.B) {
		return func(b *testing.B) {
			l := lab.New(b, program)
			first, invite := found(b, l.Internet.Machine(), flags...)
			second := join(b, l.Internet.MachineBehind(line), invite, flags...)
			measureLine(b, second.Machine, nodeTrack(b, first, second), nodeTrack(b, second, first))
		}
	}
	b.Run("datagrams", linked(poorLine))
	b.Run("tcp", linked(poorLine, overTCP...))
	b.Run("enet", func(b *testing.B) {
		l := lab.New(b, program)
		server, client := l.Internet.Machine(), l.Internet.MachineBehind(poorLine)
		there, back := enetTracks(b, server, client)
		measureLine(b, client, there, back)
	})
	b.Run("forwarded", func(b *testing.B) {
		l, otherLine := lab.New(b, program), poorLine
		otherLine.Seed++
		host := hostRoom(l.Internet.Machine())
		first, second := join(b, l.Internet.MachineBehind(poorLine), host.Ready.Invite, oneLink...), join(b, l.Internet.MachineBehind(otherLine), host.Ready.Invite, oneLink...)
		awaitLink(b, first, second, direct)
		measureLine(b, second.Machine, nodeTrack(b, first, second), nodeTrack(b, second, first))
		if l, _ := linkOf(b, first, second); l.Via == "" {
			b.Errorf("the host was not forwarding: %+v", l)
		}
	})
	// Wi-Fi hides most of its losses by trying again, and this stands for the rest.
	wifi := lab.Line{Delay: 2 * time.Millisecond, Loss: 0.02, Seed: 1}
	b.Run("wifi-datagrams", linked(wifi))
	b.Run("wifi-tcp", linked(wifi, overTCP...))
}

// measureLine plays both tracks, which are half a frame out of step, and reports on their writes after the first seconds.
func measureLine(b *testing.B, metered *lab.Machine, there, back *track) {
	const settling, span = 4 * time.Second, 30 * time.Second
	everyFrame(b, there.write)
	time.Sleep(frameTime / 2)
	everyFrame(b, back.write)
	time.Sleep(settling)
	for b.Loop() {
		began, sent := time.Now(), metered.Sent()
		time.Sleep(span)
		b.ReportMetric(float64(metered.Sent()-sent)*8/1000/span.Seconds(), "kbit/s")
		time.Sleep(time.Second)
		all := slices.Concat(there.latencies(b, began, span), back.latencies(b, began, span))
		slices.Sort(all)
		for unit, share := range map[string]float64{"p50-ms": 0.5, "p95-ms": 0.95, "p99-ms": 0.99, "max-ms": 1} {
			b.ReportMetric(all[int(share*float64(len(all)-1))].Seconds()*1000, unit)
		}
	}
}

// track times one player's writes, which it numbers from 1.
type track struct {
	send func(step int)

	mu   sync.Mutex
	sent []time.Time
	took []time.Duration
}

func nodeTrack(b *testing.B, from, to *lab.Process) *track {
	k := &track{send: func(step int) {
		_ = from.Game.Notify(b.Context(), "set", obj{"key": positionKey(from), "value": positionAt(0, step)}) // a failure shows as writes that never arrive
	}}
	call[obj](b, to, "watch", obj{"prefix": positionKey(from)})
	follow(b, to, func(n remote.Notification) {
		var changed struct{ Changes []struct{ Value value.Vec3 } }
		if n.Method == "state.changed" && n.Decode(&changed) == nil {
			for _, c := range changed.Changes {
				k.heard(stepOf(c.Value))
			}
		}
	})
	return k
}

func (k *track) write() {
	k.mu.Lock()
	k.sent = append(k.sent, time.Now())
	step := len(k.sent)
	k.mu.Unlock()
	k.send(step)
}

func (k *track) heard(step int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for len(k.took) < step {
		k.took = append(k.took, time.Since(k.sent[len(k.took)]))
	}
}

// latencies returns those of the writes in some span of time.
func (k *track) latencies(b *testing.B, from time.Time, span time.Duration) []time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	first, _ := slices.BinarySearchFunc(k.sent, from, time.Time.Compare)
	end, _ := slices.BinarySearchFunc(k.sent, from.Add(span), time.Time.Compare)
	if len(k.took) < end {
		b.Fatalf("%d writes have not arrived", end-len(k.took))
	}
	return slices.Clone(k.took[first:end])
}
