package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node/clients/remote"
)

func replaceCommand(env *environment) *cobra.Command {
	var f moderateFlags
	var yes bool
	cmd := &cobra.Command{
		Use:   "replace MEMBER WITH",
		Short: "Give a lost identity's role and keys to a new one",
		Long: `For a player who has lost their identity, and has joined again as WITH. That one
gets MEMBER's role and the keys that it owns, in every map. MEMBER is retired,
and every invite stays open. Both roles must be below your own, which must be
mod or above.

If it is interrupted, run it again. On a terminal it asks first.`,
		Example:           `  worldnode member replace 12D3KooWQx7 12D3KooWBn4`,
		Args:              argCount(2, 2),
		ValidArgsFunction: env.complete.memberThen(),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return env.nodes.withRoomOnline(ctx, f, func(conn *connection, room remote.RoomStatus) error {
				if !yes {
					if err := confirm(ctx, env, fmt.Sprintf("Retire %q, and give its role and its keys to %q?", args[0], args[1])); err != nil {
						return err
					}
				}
				return replaceMember(ctx, env, conn, room, args[0], args[1])
			})
		},
	}
	addModerateFlags(env.complete, cmd, &f)
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask on a terminal")
	return cmd
}

func replaceMember(ctx context.Context, env *environment, conn *connection, room remote.RoomStatus, member, with string) error {
	var done remote.Replacement
	keys, err := callPaged[remote.ReplacedKey](ctx, conn.Client, "member.replace", params{"room": room.Room, "member": member, "with": with}, "keys", &done)
	if err != nil {
		return err
	}
	who, err := conn.roster(ctx, room.Room)
	if err != nil {
		return err
	}
	done.Keys = keys
	env.out.json(done)
	if len(keys) > 0 {
		rows := [][]string{{"MAP", "KEY", "OUTCOME"}}
		for _, key := range keys {
			outcome := "overwritten"
			if key.Skipped != "" {
				outcome = "skipped: " + key.Skipped
			}
			rows = append(rows, []string{describeMap(key.Map), plain.Word(key.Key), outcome})
		}
		env.out.table(rows...)
	}
	env.out.line("%s has taken the place of %s in the room %q, with the role %s.", who.describe(done.With), who.describe(done.Member), room.Name, done.Role)
	env.out.line("Moved %s, and skipped %d.", count(done.Moved, "key"), done.Skipped)
	return noteIfAlone(ctx, env, conn, room.Room, "")
}
