package testnet_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

var chest = map[string]any{"name": "chest"}

// claimant is a game that is not the authority, and watches every key as a client's mirror does.
type claimant struct {
	*remote.Client
	friend           string
	claims, messages []time.Duration
}

// newClaimant starts a room of three in which each node has written, so that every call has causes to check.
func newClaimant(b *testing.B, binary string) *claimant {
	net := harness.New(b, 3, harness.Options{Binary: binary})
	net.Share("")
	var games []*remote.Client
	for _, p := range net.Peers {
		g := connect(b, net, p, false)
		watchChanges(b, g, "", func(remote.Entry) {})
		check(g.Call(b.Context(), "claim", chest, nil))
		must(g.Set(b.Context(), "state:chest", 1))
		check(g.Call(b.Context(), "release", chest, nil))
		games = append(games, g)
	}
	net.Settle()
	return &claimant{Client: games[1], friend: net.Peers[2].ID}
}

func (c *claimant) time(b *testing.B, method string, params any) time.Duration {
	time.Sleep(time.Millisecond) // or it would measure a member's rate limit
	began := time.Now()
	check(c.Call(b.Context(), method, params, nil))
	return time.Since(began)
}

// BenchmarkClaimAndMessage times an uncontended claim, and a message until its receipt. If WORLDNODE_BASELINE names
// another binary, the two take turns call by call, since a machine's speed drifts by more than they differ.
func BenchmarkClaimAndMessage(b *testing.B) {
	sides := map[string]*claimant{"": newClaimant(b, program())}
	if baseline := os.Getenv("WORLDNODE_BASELINE"); baseline != "" {
		sides["baseline-"] = newClaimant(b, baseline)
	}
	for range 2000 * b.N {
		for _, c := range sides {
			c.claims = append(c.claims, c.time(b, "claim", chest))
			check(c.Call(b.Context(), "release", chest, nil))
			c.messages = append(c.messages, c.time(b, "message.send", map[string]any{"to": c.friend, "value": 1}))
		}
	}
	for name, c := range sides {
		for what, samples := range map[string][]time.Duration{"claim": c.claims, "message": c.messages} {
			slices.Sort(samples)
			b.ReportMetric(samples[len(samples)/2].Seconds()*1e3, name+what+"-p50-ms")
		}
	}
}
