package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func addGlobalFlags(env *environment, root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&env.folder.path, "data", defaultDataDir(), "the `DIR` that holds the node's identity and rooms")
	flags.StringVar(&env.configFile, "config", "", "take flags from this TOML `FILE`")
	flags.BoolVar(&env.out.asJSON, "json", false, "print JSON, for scripts")
	flags.BoolVar(&env.folder.loopback, "loopback", false, "listen on and dial this machine only")
	flags.Var(&env.stderr.level, "log-level", "the least that is logged to stderr: debug, info, warn or error")
	flags.Var(&env.stderr.format, "log-format", "how stderr is written: text, or json for one object a line")
	must(root.MarkPersistentFlagFilename("config", "toml"))
	must(root.MarkPersistentFlagDirname("data"))
	completeWith(root, "log-level", "debug", "info", "warn", "error")
	completeWith(root, "log-format", "text", "json")
}

// typedOnly are the flags that have no variable, because a forgotten one would do harm.
var typedOnly = []string{"help", "version", "erase", "yes", "replace", "undo", "all", "rename", "authority-role", "as-new", "partial", "from", "new-pass", "relays", "failover", "failover-host", "member-quota"}

// noVariable is the annotation that does the same for one command's flag.
const noVariable = "no-variable"

func refuseVariables(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		must(cmd.Flags().SetAnnotation(flag, noVariable, []string{}))
	}
}

func mustBeTyped(f *pflag.Flag) bool {
	return slices.Contains(typedOnly, f.Name) || f.Annotations[noVariable] != nil
}

func variableOf(f *pflag.Flag) string {
	return "WORLDNODE_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
}

// applyEnvironment gives each flag that was not typed the value of its
// variable. A flag that may be repeated takes a list with commas.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := variableOf(f)
		text := os.Getenv(name)
		if err != nil || f.Changed || strings.TrimSpace(text) == "" || mustBeTyped(f) {
			return
		}
		values := []string{text}
		if _, repeats := f.Value.(pflag.SliceValue); repeats {
			values = strings.Split(text, ",")
		}
		for _, v := range values {
			if v = strings.TrimSpace(v); v == "" {
				continue
			}
			if f.Value.Type() == "bool" {
				v = spellBool(v)
			}
			if setErr := flags.Set(f.Name, v); setErr != nil {
				err = fmt.Errorf("%s: %w", name, setErr)
			}
		}
	})
	return err
}

func spellBool(text string) string {
	switch text = strings.ToLower(text); text {
	case "yes", "on":
		return "true"
	case "no", "off":
		return "false"
	}
	return text
}

// asksForJSON finds --json on a command line that could not be parsed.
func asksForJSON(args []string) bool {
	fromEnv, _ := strconv.ParseBool(spellBool(os.Getenv("WORLDNODE_JSON")))
	return fromEnv || slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
}

func takesPath(f *pflag.Flag) bool {
	placeholder, _ := pflag.UnquoteUsage(f)
	return placeholder == "FILE" || placeholder == "DIR"
}

// expandHome does for a path that starts with ~ what a shell does not: after
// an equals sign, in a service's variables, or on Windows.
func expandHome(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(f *pflag.Flag) {
		rest, found := strings.CutPrefix(f.Value.String(), "~")
		if err != nil || !found || !takesPath(f) || rest != "" && !os.IsPathSeparator(rest[0]) {
			return
		}
		var home string
		if home, err = os.UserHomeDir(); err == nil {
			err = f.Value.Set(filepath.Join(home, rest))
		}
	})
	return err
}
