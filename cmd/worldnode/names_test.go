package main

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var freeze = flag.Bool("freeze", false, "add this build's new names to testdata/names.txt")

// commandNames lists what a script can depend on, for a command and those below it.
func commandNames(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	names := []string{"command " + path}
	for _, alias := range cmd.Aliases {
		names = append(names, "command "+cmd.Parent().CommandPath()+" "+alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		names = append(names, "flag "+path+" --"+f.Name+" "+f.Value.Type())
		if f.Shorthand != "" {
			names = append(names, "flag "+path+" -"+f.Shorthand+" is --"+f.Name)
		}
		if !mustBeTyped(f) {
			names = append(names, "variable "+variableOf(f)+" for "+path)
		}
	})
	for _, sub := range cmd.Commands() {
		names = append(names, commandNames(sub)...)
	}
	return names
}

// testnet/internal/frozen does the same for every other kind of name.
func TestNoNamesAreLost(t *testing.T) {
	const path = "testdata/names.txt"
	root := spareCommands()
	names := commandNames(root)
	keys, _ := configFlags(root)
	for _, key := range keys {
		names = append(names, "config "+key)
	}
	text, err := os.ReadFile(path)
	if err != nil && !*freeze {
		t.Fatal(err)
	}
	released := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, name := range released {
		if !slices.Contains(names, name) {
			t.Errorf("%s: this was released, and is gone or changed: %s", path, name)
		}
	}
	if *freeze {
		all := slices.Compact(slices.Sorted(slices.Values(append(names, released...))))
		must(os.MkdirAll("testdata", 0o755))
		must(os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	}
}
