//go:build unix

package testnet_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/worldnode/worldnode/testnet/internal/chaos"
	"github.com/worldnode/worldnode/testnet/testenv"
)

var (
	chaosSeed   = flag.Uint64("seed", 1, "the seed of TestChaos, TestBank, TestSoak and TestPowerCuts")
	bankFaults  = flag.Int("bank", 0, "how many faults TestBank does under each failover setting, if not the usual few")
	chaosFaults = flag.Int("faults", 0, "how many faults TestChaos does, if not the usual few")
	soakLength  = flag.Duration("soak", 0, "how long TestSoak runs; the room takes about 10m to fill, and only the first third is for that")
	chaosKeep   = flag.Bool("keep", false, "keep the folders, logs and samples of TestChaos, TestBank and TestSoak, even if they pass")
)

// runChaos leaves the nodes' folders and logs behind if the run fails.
func runChaos(t *testing.T, flags string, cfg chaos.Config) {
	cfg.Binary, cfg.Dir, cfg.Seed, cfg.Logf = program(), must(os.MkdirTemp("", "worldnode-chaos-")), *chaosSeed, t.Logf
	t.Logf("seed %d, in %s", cfg.Seed, cfg.Dir)
	account, err := chaos.Run(cfg)
	if t.Log(account); err != nil {
		t.Fatalf("%v\nrepeat it with: go test ./testnet -v -timeout 0 -run '^%s$' -seed %d %s", err, t.Name(), cfg.Seed, flags)
	}
	if !*chaosKeep {
		check(os.RemoveAll(cfg.Dir))
	}
}

func TestChaos(t *testing.T) {
	t.Parallel()
	faults := cmp.Or(*chaosFaults, testenv.Size(4, 14)) // 14 have every kind
	runChaos(t, fmt.Sprint("-faults ", faults), chaos.Config{Rounds: chaos.Faults(*chaosSeed, faults)})
}

func TestBank(t *testing.T) {
	testenv.Long(t)
	if testenv.Race && *bankFaults == 0 {
		t.Skip("its nodes are other processes, which the race detector does not see")
	}
	t.Parallel()
	for failover, usual := range map[chaos.Failover]int{chaos.FailoverAny: 3, chaos.FailoverHost: 1} {
		t.Run(string(failover), func(t *testing.T) {
			t.Parallel()
			faults := cmp.Or(*bankFaults, usual)
			runChaos(t, fmt.Sprint("-bank ", faults), chaos.Config{Bank: failover, Rounds: chaos.BankFaults(*chaosSeed, faults, failover)})
		})
	}
}

func TestSoak(t *testing.T) {
	if *soakLength == 0 {
		t.Skip("it runs only when asked, as with -soak 30m")
	}
	t.Parallel()
	runChaos(t, fmt.Sprint("-soak ", *soakLength), chaos.Config{Rounds: chaos.Visits(*chaosSeed), Soak: *soakLength})
}

func TestTheCheckerNoticesAWipedFolder(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	_, err := chaos.Run(chaos.Config{Binary: program(), Dir: t.TempDir(), Seed: *chaosSeed, Rounds: chaos.Wipe(), Logf: t.Logf})
	if t.Log(err); !errors.Is(err, chaos.ErrLost) {
		t.Error("want a lost write")
	}
}
