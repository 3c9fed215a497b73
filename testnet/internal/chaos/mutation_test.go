//go:build mutation && unix

package chaos

import (
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/worldnode/worldnode/testnet/internal/mutant"
)

// Each case runs the bank on a binary in which one rule is gone.
func TestTheBankFindsARuleThatIsTakenOut(t *testing.T) {
	for _, c := range []struct {
		name                string
		failover            Failover
		file, rule, without string
	}{
		{
			"a minority decides", FailoverAny, "replicate/quorum/proposal.go",
			"2*count > len(vs.All) ||", "count > 0 ||",
		},
		{
			"a side goes on alone after 3 s", FailoverAny, "replicate/quorum/quorum.go",
			"aloneTicks = 23", "aloneTicks = 4",
		},
		{
			"batches in one round do not see each other", FailoverHost, "node/engine/decision/certifier.go",
			"written[p] = true", "written[p] = false",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			binary := filepath.Join(t.TempDir(), "worldnode")
			overlay := mutant.Overlay(t, c.file, c.rule, c.without)
			if out, err := exec.Command("go", "build", "-overlay", overlay, "-o", binary, "github.com/worldnode/worldnode/cmd/worldnode").CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			_, err := Run(Config{Binary: binary, Dir: t.TempDir(), Seed: 1, Bank: c.failover, Rounds: BankFaults(1, 18, c.failover), Logf: t.Logf})
			if t.Log(err); !errors.Is(err, ErrNotLinearizable) {
				t.Error("want a history that is not linearizable")
			}
		})
	}
}
