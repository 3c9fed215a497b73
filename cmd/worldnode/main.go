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

// cli is what every command shares: the global flags and the output.
type cli struct {
	globalFlags

	out    output
	stderr *logqueue.Writer
	// began is set once the command line has been understood. An earlier error is one of usage.
	began bool
}

func main() {
	// A closed pipe must be an error from Write, so that the node still closes in order.
	signal.Ignore(syscall.SIGPIPE)
	pace.Heap()
	c := &cli{out: output{to: os.Stdout}, stderr: logqueue.New(os.Stderr)}
	code := c.execute(untilSignal(), os.Args[1:])
	c.stderr.Close()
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

func (c *cli) execute(ctx context.Context, args []string) (exitCode int) {
	root := c.rootCommand()
	root.SetArgs(shieldNegativeNumbers(root, args))
	cmd, err := root.ExecuteContextC(ctx)
	if flushErr := c.out.flush(); err == nil {
		err = flushErr
	}
	if err != nil && !c.began {
		c.json = c.json || asksForJSON(args)
		err = usageError{explainUsage(err, args), cmd.CommandPath()}
	}
	return c.report(ctx, err)
}

func (c *cli) rootCommand() *cobra.Command {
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
			err := c.configure(cmd)
			c.began = err == nil
			return err
		},
	}
	c.addGlobalFlags(root)

	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Nodes", c.demoCommand(), c.runCommand(), c.hostCommand(), c.relayCommand(), c.statusCommand(), c.inspectCommand(), c.nameCommand(), c.identityCommand())
	group("Upkeep", c.doctorCommand(), c.verifyCommand(), c.benchCommand())
	group("Rooms", c.inviteCommand(), c.joinCommand(), c.roomCommand(), c.routesCommand())
	group("Moderation", c.memberCommand(), c.asideCommand(), c.auditCommand())
	group("Keys", c.getCommand(), c.setCommand(), c.eraseCommand(), c.listCommand(), c.watchCommand(), c.historyCommand())
	group("Content", c.importCommand(), c.blobCommand(), c.saveCommand(), c.exportCommand())
	root.AddCommand(c.versionCommand())
	completeNoFiles(root)
	return root
}

// must is for errors that only a mistake in this program can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
