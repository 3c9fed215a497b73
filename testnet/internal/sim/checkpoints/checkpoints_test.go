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

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	for seed := range testenv.Size[uint64](2, 4) {
		if !slices.Equal(Run(seed).Trace, Run(seed).Trace) {
			t.Fatalf("seed %d gave two histories", seed)
		}
	}
}
