package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
)

func runCommand(env *environment) *cobra.Command {
	var flags serviceFlags
	var invite string
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run a node beside a game",
		Long: `Run a node, and serve games over WebSocket until it is stopped.

With --json it prints one line when it is ready, which holds the API's address
and token. DIR/status.json holds the same for as long as the node runs.`,
		Example: `  worldnode run
  worldnode run --join wn1… --name Builder
  worldnode run --json --data ./save --parent-pid 4242`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if invite == "" {
				return serve(env, cmd, flags, func(context.Context, *node.Node, *ready) error { return nil })
			}
			if err := checkInvite(env.folder, invite); err != nil {
				return err
			}
			return serve(env, cmd, flags, func(ctx context.Context, n *node.Node, status *ready) error {
				room, err := joinRoom(ctx, env.stderr, n, invite)
				if err != nil {
					return err
				}
				status.Room = room.ID()
				env.out.line("In the room %q as %s.", room.Name(), room.Status().Role)
				return nil
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&invite, "join", "", "join the room of this `INVITE` first, so that the game starts in it")
	cmd.Flags().StringVar(&flags.node.Starter, "starter", "", "fill each map of Home from this save or export, a `FILE`, when it is first entered")
	must(cmd.MarkFlagFilename("starter", "wnsave", "jsonl"))
	return cmd
}

// joinRoom is Node.Join, with its stage on stderr if it takes long.
func joinRoom(ctx context.Context, stderr *diagnostics, n *node.Node, invite string) (*node.Room, error) {
	show, stop := stderr.showStages(ctx, node.JoinCalling.Text())
	defer stop()
	return n.JoinWith(ctx, invite, node.JoinOptions{Progress: func(stage node.JoinStage) { show(stage.Text()) }})
}
