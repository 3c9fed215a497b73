package rooms

import (
	"testing"

	"github.com/worldnode/worldnode/testnet/internal/sim"
	"github.com/worldnode/worldnode/testnet/internal/sim/simtest"
)

func TestMain(m *testing.M) { simtest.Main(m) }

func TestHistories(t *testing.T) {
	simtest.Run(t, Run, 100, map[sim.Feature]uint64{
		Handovers: 40, Takeovers: 10, Grants: 80, LostClaims: 10, Inherited: 50, Messages: 50, Replies: 50, Joins: 10, KeptKeys: 5,
	})
}

func TestGuestHistories(t *testing.T) {
	simtest.Run(t, RunWithGuests, 30, map[sim.Feature]uint64{GuestGrants: 70, GuestSimulators: 50, GuestsExpelled: 10, Handovers: 40, Inherited: 50, Replies: 50})
}

func TestSharedHistories(t *testing.T) {
	simtest.Run(t, RunShared, 200, map[sim.Feature]uint64{
		WithinLimits: 35, BoundToHost: 8, BeyondLimits: 20, Encoded: 4, Applied: 95, Refused: 60, InDoubt: 8, Adds: 95, CellEdits: 65, Spills: 5, Expiries: 30,
		LossesTold: 8, Restores: 20, Failovers: 18, WentAlone: 7, HostMissed: 2, RivalGrants: 4, DecidedBefore: 60,
	})
}

func TestLastingHistories(t *testing.T) {
	simtest.Run(t, RunLasting, 60, map[sim.Feature]uint64{
		Compactions: 85, PrefixErases: 70, Reinstalls: 8, Transfers: 5, Applied: 90, Adds: 90, CellEdits: 50, LossesTold: 8,
	})
}

func TestMovingHistories(t *testing.T) {
	simtest.Run(t, RunMoving, 100, map[sim.Feature]uint64{
		Repeated: 25, Forwarded: 20, Slowed: 20, Refocused: 70, Erases: 50, ForwarderDeaths: 5, RatesChecked: 25,
	})
}

func TestAFarKeyKeepsItsRateWhenAHostStartsToForwardIt(t *testing.T) {
	simtest.Replay(t, RunMoving, map[string]uint64{"one room": 2467, "another": 2853})
}

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	simtest.CheckDeterminism(t, Run)
	simtest.CheckDeterminism(t, RunShared)
	simtest.CheckDeterminism(t, RunMoving)
}

func TestADecisionOutlastsItsWritersNewEntries(t *testing.T) {
	simtest.Replay(t, RunLasting, map[string]uint64{
		"the owner compacts again and again while the authority's disk stalls": 3310,
		"the owner compacts while the authority fetches its last checkpoint":   5104,
	})
}

func TestSharedHistoriesWithRareTurns(t *testing.T) {
	simtest.Replay(t, RunShared, map[string]uint64{
		"a leader wakes, and is elected again, after the voters have dropped it":      43640,
		"a leader wakes after the other of two has gone on alone":                     30298,
		"a leader restarts before the only other voter has heard of its last mandate": 36409,
		"a decider is lost between its refusal and the writer's catching up":          232071,
		"a leader's majority has restarted, and all of them are back":                 33420,
	})
}
