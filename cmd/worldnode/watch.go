package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
)

// watchEvent is a line of `watch --json`.
type watchEvent struct {
	Event string `json:"event"`
	*entry
}

func watchCommand(env *environment) *cobra.Command {
	var place placeFlags
	var network networkFlags
	cmd := &cobra.Command{
		Use:   "watch [PREFIX]",
		Short: "Print the keys that start with a prefix, then every change",
		Long: `Print the keys that start with a prefix, then every change to them, until stopped.

If no node is running on the folder, one runs for as long as this command does.`,
		Example: `  worldnode watch player:pos:
  worldnode watch world: --room Castle --json`,
		Args: argCount(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			prefix, err := prefixOf(env.stderr, args)
			if err != nil {
				return err
			}
			return env.nodes.inPlace(ctx, access{network: &network}, place, func(conn *connection, at remote.Place) error {
				return unlessStopped(ctx, printWatch(ctx, env.out, conn, at, prefix))
			})
		},
	}
	addPlaceFlags(env.complete, cmd, &place)
	network.add(cmd)
	return cmd
}

func printWatch(ctx context.Context, out *output, conn *connection, at remote.Place, prefix string) error {
	if err := conn.Call(ctx, "watch", params{"prefix": prefix}, nil); err != nil {
		return err
	}
	for loads := 0; ; {
		n, err := conn.Next(ctx)
		if err != nil {
			return node.ErrUnreachable.Errorf("the node has stopped: %w", err)
		}
		switch n.Method {
		case "state.changed":
			var changed remote.Changed
			if err := n.Decode(&changed); err != nil {
				return err
			}
			printChanges(out, changed, loads > 0)
		case "state.loaded":
			loads++
			out.json(watchEvent{Event: "loaded"})
			if loads == 1 {
				out.remark("Watching %s. Ctrl-C stops.", describePlace(at))
			}
		case "room.changing":
			var changing remote.Place
			if err := n.Decode(&changing); err != nil {
				return err
			}
			if changing.Room != at.Room {
				return node.ErrNoRoom.Errorf("this node has left the room %q", at.Name)
			}
		}
		if err := out.flush(); err != nil {
			return err
		}
	}
}

func printChanges(out *output, changed remote.Changed, loadedBefore bool) {
	if changed.First {
		out.json(watchEvent{Event: "snapshot"})
	}
	if changed.First && loadedBefore {
		out.remark("Changes were missed, so all the keys follow again.")
	}
	for _, change := range changed.Changes {
		e := entry(change)
		out.json(watchEvent{"change", &e})
		out.line("%s", e)
	}
}
