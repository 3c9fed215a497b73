//go:build mutation && unix

package chaos

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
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
			binary := buildMutant(t, c.file, c.rule, c.without)
			_, err := Run(Config{Binary: binary, Dir: t.TempDir(), Seed: 1, Bank: c.failover, Rounds: BankFaults(1, 18, c.failover), Logf: t.Logf})
			if t.Log(err); !errors.Is(err, ErrNotLinearizable) {
				t.Error("want a history that is not linearizable")
			}
		})
	}
}

// buildMutant builds worldnode over a copy of one file, which has without in place of rule.
func buildMutant(t *testing.T, file, rule, without string) (binary string) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	original, err := filepath.Abs(filepath.Join("../../..", file))
	check(err)
	source, err := os.ReadFile(original)
	check(err)
	if strings.Count(string(source), rule) != 1 {
		t.Fatalf("%s does not have %q once", file, rule)
	}
	dir := t.TempDir()
	mutant, overlay, binary := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "worldnode")
	check(os.WriteFile(mutant, []byte(strings.Replace(string(source), rule, without, 1)), 0o600))
	text, err := json.Marshal(map[string]any{"Replace": map[string]string{original: mutant}})
	check(err)
	check(os.WriteFile(overlay, text, 0o600))
	if out, err := exec.Command("go", "build", "-overlay", overlay, "-o", binary, "github.com/worldnode/worldnode/cmd/worldnode").CombinedOutput(); err != nil {
		t.Fatalf("the mutant does not build: %v\n%s", err, out)
	}
	return binary
}
