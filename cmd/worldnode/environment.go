package main

import (
	"io"

	"github.com/spf13/cobra"
)

// environment is the parts that commands are made from. The global flags are bound to their fields.
// A function that needs only one part takes that part.
type environment struct {
	out      *output      // standard output, for results
	stderr   *diagnostics // notes, progress and the log
	folder   *dataFolder
	nodes    *connector
	complete *completer

	configFile string
	// configured is set once the command line has been understood. An earlier error is one of usage.
	configured bool
}

func newEnvironment(stdout, stderr io.Writer) *environment {
	env := &environment{stderr: &diagnostics{to: stderr}}
	env.out = &output{to: stdout, stderr: env.stderr}
	env.folder = &dataFolder{stderr: env.stderr}
	env.nodes = &connector{env.folder, env.out, env.stderr}
	env.complete = &completer{env.nodes}
	return env
}

// spareCommands returns commands to look at and not to run. Their flags have not been parsed.
func spareCommands() *cobra.Command { return rootCommand(newEnvironment(io.Discard, io.Discard)) }
