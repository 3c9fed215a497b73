package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
)

func transferCommand(env *environment) *cobra.Command {
	var f moderateFlags
	var yes bool
	cmd := &cobra.Command{
		Use:   "transfer MEMBER",
		Short: "Make another member the room's owner",
		Long: `Make another member the room's owner. You become an admin, and your invites for
admins are revoked. Only the new owner can hand the room back, so on a terminal
it asks first.`,
		Example:           `  worldnode room transfer Builder --room Castle`,
		Args:              argCount(1, 1),
		ValidArgsFunction: env.complete.memberThen(),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return env.nodes.withRoomOnline(ctx, f, func(conn *connection, room remote.RoomStatus) error {
				if !yes && room.Role == "owner" {
					if err := confirm(ctx, env, fmt.Sprintf("Give the room %q to %q? Only they can give it back.", room.Name, args[0])); err != nil {
						return err
					}
				}
				change, err := conn.changeMember(ctx, "room.transfer", room.Room, args[0], params{})
				if err != nil {
					return err
				}
				env.out.result(change, "%s now owns the room %q, and you are an admin.", change.who, room.Name)
				return noteIfAlone(ctx, env, conn, room.Room, "Keep this node's copy of the room until then, or the room will have no owner.")
			})
		},
	}
	addModerateFlags(env.complete, cmd, &f)
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask on a terminal")
	return cmd
}

// confirm asks a question if there is a terminal, and fails unless the answer is yes.
func confirm(ctx context.Context, env *environment, question string) error {
	if !canAsk(env.out) {
		return nil
	}
	yes, err := ask(ctx, env, question)
	if err == nil && !yes {
		return node.ErrInvalid.Errorf("nothing was changed")
	}
	return err
}
