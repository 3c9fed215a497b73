package logs

import (
	"testing"

	"github.com/worldnode/worldnode/testnet/internal/sim"
	"github.com/worldnode/worldnode/testnet/internal/sim/simtest"
)

func TestMain(m *testing.M) { simtest.Main(m) }

func TestHistories(t *testing.T) {
	simtest.Run(t, Run, 300, map[sim.Feature]uint64{
		VoidEntries: 50, SetAside: 80, Saved: 50, CameBack: 15,
		RefusedEntries: 45, RefusedCommits: 45, Forgotten: 15, SplitSpans: 2,
		Transfers: 25, SecondTransfers: 8, LateEntries: 8, Replacements: 15,
	})
}

// The trace ends with the digest, so it stands for every signed byte too.
func TestASeedAlwaysGivesTheSameHistory(t *testing.T) { simtest.CheckDeterminism(t, Run) }
