package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
)

func (c *cli) runCommand() *cobra.Command {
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
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if invite == "" {
				return c.serve(cmd, flags, func(context.Context, *node.Node, *ready) error { return nil })
			}
			if err := c.checkInvite(invite); err != nil {
				return err
			}
			return c.serve(cmd, flags, func(ctx context.Context, n *node.Node, status *ready) error {
				room, err := c.joinRoom(ctx, n, invite)
				if err != nil {
					return err
				}
				if status.Room = room.ID(); !c.json {
					c.out.say("In the room %q as %s.", room.Name(), room.Status().Role)
				}
				return nil
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&invite, "join", "", "join the room of this `INVITE` first, so that the game starts in it")
	cmd.Flags().StringVar(&flags.node.Starter, "starter", "", "fill each map of Home from this save or export, a `FILE`, when it is first entered")
	must(cmd.MarkFlagFilename("starter", "wnsave", "jsonl"))
	completeWith(cmd, "join")
	return cmd
}

// joinRoom is Node.Join, with a word on stderr if it takes long.
func (c *cli) joinRoom(ctx context.Context, n *node.Node, invite string) (*node.Room, error) {
	defer c.showProgress(ctx, func(context.Context) string { return askingToJoin })()
	return n.Join(ctx, invite)
}
