package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEveryCommandHasAnExampleAndIsInTheManual(t *testing.T) {
	manual := readFile(t, "../../docs/reference/cli.md") + readFile(t, "../../docs/reference/bench.md") + readFile(t, "../../docs/guides/backups.md")
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		contains(t, cmd.Example, cmd.CommandPath())
		if name := strings.TrimPrefix(cmd.CommandPath(), "worldnode "); cmd.HasParent() && !strings.Contains(manual, "`"+name) {
			t.Errorf("docs/reference/cli.md lacks %s", name)
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !strings.Contains(manual, "--"+f.Name) {
				t.Errorf("docs/reference/cli.md lacks --%s", f.Name)
			}
		})
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(spareCommands())
}

func TestVersionAndCompletion(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	contains(t, f.ok("version"), "protocol     1", "data format  2")
	contains(t, f.ok("version", "--json"), `"protocol":1`, `"data_format":2`)
	contains(t, f.ok("completion", "bash"), "__start_worldnode")
	contains(t, f.ok("__complete", "invite", "--role", ""), "read-only")
	equal(t, "rooms of no node", f.ok("__complete", "room", "leave", ""), ":4\n")
	absent(t, f.dir)
}
