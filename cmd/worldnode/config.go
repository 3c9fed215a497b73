package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/config"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/input"
)

// maxConfigProblems keeps the answer to the wrong file short.
const maxConfigProblems = 10

var (
	// services are the commands that run until stopped. A config file holds their flags.
	services = []string{"host", "run", "relay"}
	// serviceOutput is for a service's supervisor, and not for the person who runs a command beside it.
	serviceOutput = []string{"json", "log-level", "log-format"}
)

func isService(cmd *cobra.Command) bool {
	return cmd.Parent() == cmd.Root() && slices.Contains(services, cmd.Name())
}

// configure gives the flags that were not typed their values: from a variable, else from the file.
func configure(env *environment, cmd *cobra.Command) error {
	if err := applyEnvironment(cmd.Flags()); err != nil {
		return err
	}
	if err := expandHome(cmd.Flags()); err != nil {
		return err
	}
	var unused []config.Setting
	if env.configFile != "" {
		file, err := readConfig(cmd.Context(), env.configFile)
		if err != nil {
			return fmt.Errorf("cannot read the config file %s: %w", env.configFile, input.WithoutPath(err))
		}
		path, err := filepath.Abs(env.configFile)
		if err == nil {
			unused, err = applyConfig(cmd, file, filepath.Dir(path))
		}
		if err != nil {
			return fmt.Errorf("in the config file %s, %w", env.configFile, err)
		}
	}
	if isService(cmd) {
		env.stderr.adoptLibraryLogs()
		for _, s := range unused {
			env.stderr.logger().Warn("a setting is for another command, and does nothing here", "file", env.configFile, "line", s.Line, "setting", s.Name)
		}
	}
	return nil
}

func readConfig(ctx context.Context, path string) ([]byte, error) {
	return unlessInterrupted(ctx, func() ([]byte, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return io.ReadAll(io.LimitReader(file, config.MaxSize+1))
	})
}

// applyConfig checks every setting, whichever command is running, and returns those that cmd has no use for.
func applyConfig(cmd *cobra.Command, file []byte, dir string) (unused []config.Setting, _ error) {
	settings, err := config.Parse(file)
	if err != nil {
		return nil, err
	}
	names, spares := configFlags(cmd)
	var problems []error
	for _, s := range settings {
		own := cmd.Flags().Lookup(s.Name)
		spare := spares[s.Name]
		if spare == nil {
			problems = append(problems, s.Unknown(names))
			continue
		}
		switch {
		case !takesSetting(cmd, own, spare):
			unused, err = append(unused, s), s.Apply(spare, dir)
		case own.Changed:
			err = s.Apply(spare, dir)
		default:
			err = s.Apply(own, dir)
		}
		if err != nil {
			problems = append(problems, err)
		}
	}
	return unused, errors.Join(problems[:min(len(problems), maxConfigProblems)]...)
}

// configFlags returns the flags that a file may set, as spares that no command reads.
// Of two with one name, it has that of the running service, else host's.
func configFlags(running *cobra.Command) (names []string, spares map[string]*pflag.Flag) {
	root := spareCommands()
	spares = map[string]*pflag.Flag{}
	add := func(f *pflag.Flag) {
		if spares[f.Name] == nil && f.Name != "config" && !mustBeTyped(f) {
			names, spares[f.Name] = append(names, f.Name), f
		}
	}
	root.PersistentFlags().VisitAll(add)
	for _, name := range slices.Insert(slices.Clone(services), 0, running.Name()) {
		if cmd, _, err := root.Find([]string{name}); err == nil && isService(cmd) {
			cmd.Flags().VisitAll(add)
		}
	}
	return names, spares
}

// takesSetting reports whether cmd's flag, if it has one, is the one that the file means. A name
// is not enough: host's --map says which maps to load, and set's says where to write.
func takesSetting(cmd *cobra.Command, own, meant *pflag.Flag) bool {
	return own != nil && (isService(cmd) || own.Usage == meant.Usage && !slices.Contains(serviceOutput, own.Name))
}
