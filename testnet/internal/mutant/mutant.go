// Package mutant takes one rule out of the product, for tests that show that a checker can fail.
package mutant

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Overlay returns a file for the go command's -overlay flag, with which a build has without in
// place of rule. The source file, which is named from the module's root, must have rule exactly once.
func Overlay(t *testing.T, file, rule, without string) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	check(err)
	original := filepath.Join(strings.TrimSpace(string(root)), file)
	source, err := os.ReadFile(original)
	check(err)
	if strings.Count(string(source), rule) != 1 {
		t.Fatalf("%s does not have %q once", file, rule)
	}
	mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
	check(os.WriteFile(mutant, []byte(strings.Replace(string(source), rule, without, 1)), 0o600))
	text, err := json.Marshal(map[string]any{"Replace": map[string]string{original: mutant}})
	check(err)
	check(os.WriteFile(overlay, text, 0o600))
	return overlay
}
