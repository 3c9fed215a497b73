// Worldnode runs a node, and reads and writes its rooms. docs/reference/cli.md is its manual.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/logqueue"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/pace"
)

func main() {
	// A closed pipe must be an error from Write, so that the node still closes in order.
	signal.Ignore(syscall.SIGPIPE)
	pace.Heap()
	stderr := logqueue.New(os.Stderr)
	code := execute(untilSignal(), newEnvironment(os.Stdout, stderr), os.Args[1:])
	stderr.Close()
	os.Exit(code)
}

// untilSignal returns a context that ends when the process is asked to stop.
// Asking again kills it, though not at once: some supervisors signal twice.
func untilSignal() context.Context {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, restore := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, restore) })
	return ctx
}

func execute(ctx context.Context, env *environment, args []string) (exitCode int) {
	root := rootCommand(env)
	root.SetArgs(escapeNegativeNumbers(root, args))
	cmd, err := root.ExecuteContextC(ctx)
	if flushErr := env.out.flush(); err == nil {
		err = flushErr
	}
	if err != nil && !env.configured {
		env.out.asJSON = env.out.asJSON || asksForJSON(args)
		err = usageError{explainUsage(err, args), cmd.CommandPath()}
	}
	return reportError(ctx, env, err)
}

func rootCommand(env *environment) *cobra.Command {
	root := &cobra.Command{
		Use:   "worldnode",
		Short: "A shared world for multiplayer games, peer to peer",
		Long: `worldnode keeps a game's world in step between its players, peer to peer.

Every command works on one data folder, whether or not a node is running on it.
A flag can also be given as a variable: --status-file is WORLDNODE_STATUS_FILE.`,
		Example: `  worldnode demo
  worldnode host --room Castle
  worldnode join wn1…
  worldnode set world:sky:time dusk`,
		Version:       buildVersion().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := configure(env, cmd)
			env.configured = err == nil
			return err
		},
	}
	addGlobalFlags(env, root)

	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Nodes", demoCommand(env), runCommand(env), hostCommand(env), relayCommand(env), internetCommand(env), statusCommand(env), inspectCommand(env), nameCommand(env), identityCommand(env))
	group("Upkeep", doctorCommand(env), verifyCommand(env), benchCommand(env))
	group("Rooms", inviteCommand(env), joinCommand(env), roomCommand(env), routesCommand(env))
	group("Moderation", memberCommand(env), asideCommand(env), auditCommand(env))
	group("Keys", getCommand(env), setCommand(env), addCommand(env), batchCommand(env), eraseCommand(env), listCommand(env), watchCommand(env), historyCommand(env))
	group("Content", importCommand(env), cellsCommand(env), blobCommand(env), saveCommand(env), exportCommand(env))
	root.AddCommand(versionCommand(env))
	completeNoFiles(root)
	return root
}

// must is for errors that only a mistake in this program can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
