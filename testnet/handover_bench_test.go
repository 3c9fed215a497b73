package testnet_test

import (
	"testing"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
)

// BenchmarkClaimAndMessage times a game that is not the authority and watches every
// key, as a client's mirror does. Each node has written, so every call has causes to check.
func BenchmarkClaimAndMessage(b *testing.B) {
	net := processes(b, 3)
	var games []*remote.Client
	for _, p := range net.Peers {
		g := connect(b, net, p, false)
		watchChanges(b, g, "", func(remote.Entry) {})
		games = append(games, g)
	}
	chest := map[string]any{"name": "chest"}
	for _, g := range games {
		check(g.Call(b.Context(), "claim", chest, nil))
		must(g.Set(b.Context(), "state:chest", 1))
		check(g.Call(b.Context(), "release", chest, nil))
	}
	net.Settle()

	g := games[1]
	measure := func(b *testing.B, method string, params any, between func()) {
		samples := make([]time.Duration, 2000*b.N)
		for i := range samples {
			time.Sleep(time.Millisecond) // or it would measure a member's rate limit
			began := time.Now()
			check(g.Call(b.Context(), method, params, nil))
			samples[i] = time.Since(began)
			between()
		}
		reportLatency(b, samples)
	}
	b.Run("claim", func(b *testing.B) {
		measure(b, "claim", chest, func() { check(g.Call(b.Context(), "release", chest, nil)) })
	})
	b.Run("message", func(b *testing.B) {
		measure(b, "message.send", map[string]any{"to": net.Peers[2].ID, "value": 1}, func() {})
	})
}
