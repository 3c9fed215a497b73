package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/routes"
)

// invitation is the answer to invite.create.
type invitation struct {
	Invite  string    `json:"invite"`
	ID      string    `json:"id"`
	Expires time.Time `json:"expires,omitzero"`
}

// inviteReport is what invite create prints with --json.
type inviteReport struct {
	invitation
	Room    string      `json:"room"`
	Role    routes.Role `json:"role"`
	Running bool        `json:"running"`
}

func inviteCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "invite",
		Short: "Make, list and revoke invites to a room",
		Example: `  worldnode invite
  worldnode invite create --role read-only --ttl 12h
  worldnode invite list`,
	}
	return withDefault(cmd, createInviteCommand(env), listInvitesCommand(env), revokeInviteCommand(env), wayBackCommand(env))
}

func createInviteCommand(env *environment) *cobra.Command {
	var room, roleName string
	var uses int
	ttl := defaultInviteLifetime
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Make an invite to a room",
		Long: `Make an invite to a room, and print it alone on standard output.

An invite is a secret: whoever has it can join, for 7 days unless --ttl says otherwise.
Making one needs the role mod or above.`,
		Example: `  worldnode invite create
  worldnode invite create --room Castle --role read-only --ttl 30d --uses 10`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			role, err := routes.ParseRole(roleName)
			switch {
			case err != nil:
				return node.ErrInvalid.Errorf("--role: %w", err)
			case cmd.Flags().Changed("uses") && uses < 1:
				return node.ErrInvalid.Errorf("--uses is %d; give 1 or more, or leave it out for any number", uses)
			}
			return env.nodes.withRoom(ctx, access{}, room, func(conn *connection, status remote.RoomStatus) error {
				p := params{"room": status.Room, "role": role.String(), "ttl_s": int64(ttl)}
				if uses > 0 {
					p["uses"] = uses
				}
				made, err := call[invitation](ctx, conn.Client, "invite.create", p)
				if err != nil {
					return err
				}
				if env.out.asJSON {
					env.out.json(inviteReport{made, status.Room, role, conn.ownNode == nil})
				} else {
					env.stderr.note("This admits %s to the room %q as %s, %s.", describeUses(uses), status.Name, role, ttl.describe(made.Expires))
					env.out.line("%s", made.Invite)
				}
				if conn.ownNode != nil {
					env.stderr.note("No node is running on this folder, and one must be running for the invite to be used: %s", env.folder.commandLine("host"))
				}
				return nil
			})
		},
	}
	addRoomFlag(env.complete, cmd, &room)
	cmd.Flags().StringVar(&roleName, "role", routes.Peer.String(), "the `ROLE` that it gives: read-only, peer, mod or admin")
	cmd.Flags().Var(&ttl, "ttl", "how long it lasts, such as 30m, 12h or 30d, or never to expire")
	cmd.Flags().IntVar(&uses, "uses", 0, "admit at most `N` members (default: any number)")
	completeWith(cmd, "role", grantable...)
	completeWith(cmd, "ttl", "1h", "1d", "7d", "30d", "never")
	return cmd
}

func describeUses(uses int) string {
	if uses == 0 {
		return "anyone"
	}
	return count(uses, "member")
}
