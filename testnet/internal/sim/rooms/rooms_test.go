package rooms

import (
	"testing"

	"github.com/worldnode/worldnode/testnet/internal/sim"
	"github.com/worldnode/worldnode/testnet/internal/sim/simtest"
)

func TestHistories(t *testing.T) {
	simtest.Run(t, Run, 100, map[sim.Feature]uint64{
		Handovers: 40, Takeovers: 10, Grants: 80, LostClaims: 10, Inherited: 50, Messages: 50, Replies: 50, Joins: 10, KeptKeys: 5,
	})
}

func TestSharedHistories(t *testing.T) {
	simtest.Run(t, RunShared, 300, map[sim.Feature]uint64{})
}

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) { simtest.CheckDeterminism(t, Run) }
