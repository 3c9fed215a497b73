package checkpoints

import (
	"slices"
	"testing"

	"github.com/worldnode/worldnode/testnet/internal/sim"
	"github.com/worldnode/worldnode/testnet/internal/sim/simtest"
	"github.com/worldnode/worldnode/testnet/testenv"
)

func TestMain(m *testing.M) { simtest.Main(m) }

func TestHistories(t *testing.T) {
	simtest.Run(t, Run, 40, map[sim.Feature]uint64{
		Checkpoints: 90, Ambushes: 60, Interrupted: 35, Transfers: 35, Newcomers: 30, Returns: 20, PrefixErases: 85, Bulk: 10, Dropped: 40, Controlled: 55, Told: 55, Pinned: 2,
	})
}

func TestHistoriesWithRareTurns(t *testing.T) {
	simtest.Replay(t, Run, map[string]uint64{
		"the clock is put back in the update that erases a prefix":         4249,
		"the owner's clock is put back past the end of a lifetime":         943,
		"an owner replaces the checkpoint for which it spares a commit":    26402,
		"a page of one checkpoint fills a gap in another":                  1077,
		"a void add turns valid after its writer has added again":          1445,
		"a prefix is erased between a checkpoint and its sweep":            2177,
		"a prefix is erased over a write that a checkpoint has just taken": 2290,
		"a losing write comes between a large prefix erase and its sweep":  2393,
	})
}

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	for seed := range testenv.Size[uint64](2, 4) {
		if !slices.Equal(Run(seed).Trace, Run(seed).Trace) {
			t.Fatalf("seed %d gave two histories", seed)
		}
	}
}
