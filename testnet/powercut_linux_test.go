package testnet_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/worldnode/worldnode/testnet/internal/powercut"
	"github.com/worldnode/worldnode/testnet/testenv"
)

var powerCuts = flag.Int("cuts", 3, "how many times TestPowerCuts cuts the power")

func TestPowerCuts(t *testing.T) {
	testenv.Long(t)
	if testenv.Race {
		t.Skip("its node is another process, which the race detector does not see")
	}
	if err := powercut.Missing(); err != nil {
		testenv.Skip(t, "cutting the power needs root, loop devices, e2fsprogs and xfsprogs: %v", err)
	}
	binary := withOwnMounts(t, fmt.Sprint("-cuts=", *powerCuts), fmt.Sprint("-seed=", *chaosSeed))
	if binary == "" {
		return
	}
	account, err := powercut.Run(t.Context(), powercut.Config{Binary: binary, Dir: t.TempDir(), Seed: *chaosSeed, Cuts: *powerCuts, Logf: t.Logf})
	if t.Logf("%+v", account); err != nil {
		t.Fatal(err)
	}
	if account.Dropped == 0 {
		t.Error("no cut dropped a file that had not been synced, so they prove nothing")
	}
}
