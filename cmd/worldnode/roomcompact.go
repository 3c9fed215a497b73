package main

import (
	"context"

	"github.com/spf13/cobra"
)

func compactCommand(env *environment) *cobra.Command {
	var room string
	cmd := &cobra.Command{
		Use:   "compact",
		Short: "Drop a room's dead records now",
		Long: `Restate the room's live values in a checkpoint, so that every member can drop the
commits behind them and newcomers download less. No value changes, and players
can go on playing. Only the owner may do it.

It gives up undo and history for all that it covers, so undo a vandal first. The
owner's node does the same by itself for what is over 7 days old.`,
		Example: `  worldnode room compact --room Castle`,
		Args:    argCount(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return compactRoom(cmd.Context(), env, room) },
	}
	addRoomFlag(env.complete, cmd, &room)
	return cmd
}

func compactRoom(ctx context.Context, env *environment, room string) error {
	return env.nodes.withNode(ctx, access{}, func(conn *connection) error {
		before, err := conn.status(ctx, room)
		if err != nil {
			return err
		}
		stop := env.stderr.showProgress(ctx, func(context.Context) string { return "Compacting " + before.Name })
		err = conn.Call(ctx, "room.compact", inRoom(before.Room), nil)
		stop()
		if err != nil {
			return err
		}
		after, err := conn.status(ctx, before.Room)
		if err != nil {
			return err
		}
		env.out.json(params{"room": before.Room, "name": before.Name, "commits_before": before.Commits, "commits": after.Commits})
		env.out.line("Compacted the room %q from %s to %d.", before.Name, count(int(before.Commits), "commit"), after.Commits)
		return nil
	})
}
