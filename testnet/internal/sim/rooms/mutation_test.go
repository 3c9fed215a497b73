//go:build mutation

package rooms

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// Each case builds this package's tests over a copy of one production file, in which one rule is gone.
func TestHistoriesFindARuleThatIsTakenOut(t *testing.T) {
	for _, c := range []struct{ name, file, rule, without, breaks string }{
		{
			"a grant does not wait for earlier holders' writes", "replicate/election/claims.go",
			"!e.mayTake(v)", "false", "a claim follows its earlier holders' writes",
		},
		{
			"a host leaves a map that nobody is in", "node/engine/maps.go",
			"m.inUse(mapID) || m.guardsKeptKeys(mapID)", "m.inUse(mapID)", "a host keeps kept keys",
		},
		{
			"a message does not wait for its sender's writes", "node/engine/messaging/receive.go",
			"!m.cfg.Commits.Await(from, message.After),", "", "a message follows its sender's writes",
		},
		{
			"a view enters before its map has arrived", "node/engine/presence/firstsync.go",
			`pending != nil && !pending[""] && !pending[scope]`, "pending != nil", "a map loads whole",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			file := sim.Must(filepath.Abs(filepath.Join("../../../..", c.file)))
			source := string(sim.Must(os.ReadFile(file)))
			if strings.Count(source, c.rule) != 1 {
				t.Fatalf("%s does not have %q once", c.file, c.rule)
			}
			mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			sim.Must(0, os.WriteFile(mutant, []byte(strings.Replace(source, c.rule, c.without, 1)), 0o600))
			sim.Must(0, os.WriteFile(overlay, sim.Must(json.Marshal(map[string]any{"Replace": map[string]string{file: mutant}})), 0o600))

			out, _ := exec.Command("go", "test", "-vet=off", "-overlay", overlay, "-run", "^TestHistories$", ".").CombinedOutput()
			found := strings.Count(string(out), "breaks "+strconv.Quote(c.breaks))
			if found == 0 {
				t.Fatalf("no history breaks %q:\n%s", c.breaks, out[max(len(out)-2000, 0):])
			}
			t.Logf("%d histories break %q", found, c.breaks)
		})
	}
}
