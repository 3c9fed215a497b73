package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/routes"
)

// inviteReport is what invite create prints with --json.
type inviteReport struct {
	remote.Invitation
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
				made, err := call[remote.Invitation](ctx, conn.Client, "invite.create", p)
				if err != nil {
					return err
				}
				env.out.json(inviteReport{made, status.Room, role, conn.ownNode == nil})
				env.out.remark("This admits %s to the room %q as %s, %s.", describeUses(uses), status.Name, role, ttl.describe(made.Expires))
				env.out.line("%s", made.Invite)
				if made.Advice != "" {
					env.out.remark("%s", made.Advice)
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

// inviteInfo is a row of invite.list.
type inviteInfo struct {
	ID      string    `json:"id"`
	By      string    `json:"by"`
	Role    string    `json:"role"`
	Made    time.Time `json:"made"`
	Expires time.Time `json:"expires,omitzero"`
	Uses    int       `json:"uses"`
	Used    int       `json:"used"`
	State   string    `json:"state"`
}

func listInvitesCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List a room's invites, without their secrets",
		Example: `  worldnode invite list --room Castle`,
		Args:    argCount(0, 0),
	}
	return runInRoom(env, cmd, func(ctx context.Context, conn *connection, room remote.RoomStatus, _ []string) error {
		return listing[inviteInfo]{
			method: "invite.list", field: "invites", header: []string{"ID", "STATE", "ROLE", "USED", "MADE", "EXPIRES", "BY"}, row: inviteInfo.row,
			none: fmt.Sprintf("No invite has been made to the room %q.", room.Name),
		}.print(ctx, env.out, conn, room.Room, inRoom(room.Room))
	})
}

func (i inviteInfo) row(who roster) []string {
	used := strconv.Itoa(i.Used)
	if i.Uses > 0 {
		used += fmt.Sprint(" of ", i.Uses)
	}
	return []string{shortID(i.ID), i.State, i.Role, used, describeTime(i.Made), describeTime(i.Expires), who.describe(i.By)}
}

func revokeInviteCommand(env *environment) *cobra.Command {
	var f moderateFlags
	cmd := &cobra.Command{
		Use:   "revoke INVITE",
		Short: "Stop an invite from admitting anyone else",
		Long: `Stop an invite from admitting anyone else. Name it by its id, the start of that,
or its text; - reads that from standard input. Those who came in by it stay, if
this node has heard of them.`,
		Example: `  worldnode invite revoke bafireif3kq
  worldnode invite revoke wn1…`,
		Args: argCount(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			invite, err := pastedInvite(ctx, args)
			if err != nil {
				return err
			}
			return env.nodes.withRoomOnline(ctx, f, func(conn *connection, room remote.RoomStatus) error {
				revoked, err := call[remote.Invitation](ctx, conn.Client, "invite.revoke", params{"room": room.Room, "id": invite})
				if err != nil {
					return err
				}
				env.out.result(params{"id": revoked.ID}, "Revoked the invite %s to the room %q.", shortID(revoked.ID), room.Name)
				return noteIfAlone(ctx, env, conn, room.Room, "Whoever they have admitted by it, unknown to this node, will be out of the room again.")
			})
		},
	}
	addModerateFlags(env.complete, cmd, &f)
	return cmd
}

func wayBackCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "way-back",
		Short: "Print an invite that only leads a member back to the room",
		Long: `Print an invite that admits nobody. With it, someone who is a member already can
find the room again, as after "worldnode identity import". Any member can make one.`,
		Example: `  worldnode invite way-back --room Castle`,
		Args:    argCount(0, 0),
	}
	return runInRoom(env, cmd, func(ctx context.Context, conn *connection, room remote.RoomStatus, _ []string) error {
		made, err := call[remote.Invitation](ctx, conn.Client, "invite.way_back", inRoom(room.Room))
		if err != nil {
			return err
		}
		env.out.remark("This admits nobody. A member of the room %q can join with it to find the room again.", room.Name)
		env.out.result(params{"invite": made.Invite, "room": room.Room}, "%s", made.Invite)
		return nil
	})
}
