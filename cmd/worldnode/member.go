package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/routes"
)

// grantable are the roles that one member can give another.
var grantable = []string{"read-only", "peer", "mod", "admin"}

func memberCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "member",
		Aliases: []string{"members"},
		Short:   "List members, change their roles, ban them and undo their writes",
		Long: `MEMBER is a name in any letter case, an id or the start of one. Anyone can choose
any name, so one that fits two members is refused.`,
		Example: `  worldnode member list
  worldnode member role Builder mod
  worldnode member ban Vandal --undo 1h`,
	}
	return withDefault(cmd, listMembersCommand(env), roleCommand(env), banCommand(env), unbanCommand(env), replaceCommand(env), markHostCommand(env), undoCommand(env))
}

func listMembersCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List a room's members, banned ones too",
		Example: `  worldnode member list --room Castle`,
		Args:    argCount(0, 0),
	}
	return runInRoom(env, cmd, func(ctx context.Context, conn *connection, room remote.RoomStatus, _ []string) error {
		who, err := conn.roster(ctx, room.Room)
		if err != nil {
			return err
		}
		env.out.json(params{"members": who.members})
		rows := [][]string{{"MEMBER", "ROLE", "ONLINE", "HOST", "STORAGE"}}
		for _, m := range who.members {
			online := yesOrNo(m.Online)
			if conn.ownNode != nil {
				online = "unknown"
			}
			if m.ReplacedBy != "" {
				m.Role = "replaced with " + who.id(m.ReplacedBy)
			} else if m.GuestOf != "" {
				m.Role += ", guest of " + who.id(m.GuestOf)
			}
			rows = append(rows, []string{who.describe(m.Member), m.Role, online, yesOrNo(m.Host), describeSize(m.Storage)})
		}
		env.out.table(rows...)
		return nil
	})
}

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

func roleCommand(env *environment) *cobra.Command {
	var f moderateFlags
	cmd := &cobra.Command{
		Use:   "role MEMBER ROLE",
		Short: "Give a member a role: read-only, peer, mod or admin",
		Long: `Give a member a role: read-only, peer, mod or admin. Both that and its present
one must be below your own, which must be mod or above.`,
		Example:           `  worldnode member role Builder mod`,
		Args:              argCount(2, 2),
		ValidArgsFunction: env.complete.memberThen(grantable...),
		RunE: func(cmd *cobra.Command, args []string) error {
			return giveRole(cmd.Context(), env, f, "member.set_role", args[0], args[1])
		},
	}
	addModerateFlags(env.complete, cmd, &f)
	return cmd
}

func unbanCommand(env *environment) *cobra.Command {
	var f moderateFlags
	cmd := &cobra.Command{
		Use:               "unban MEMBER [ROLE]",
		Short:             "Let a banned member back in",
		Long:              `Let a banned member back in, as a peer unless a role is given.`,
		Example:           `  worldnode member unban Vandal read-only`,
		Args:              argCount(1, 2),
		ValidArgsFunction: env.complete.memberThen(grantable...),
		RunE: func(cmd *cobra.Command, args []string) error {
			return giveRole(cmd.Context(), env, f, "member.unban", args[0], append(args, routes.Peer.String())[1])
		},
	}
	addModerateFlags(env.complete, cmd, &f)
	return cmd
}

func giveRole(ctx context.Context, env *environment, f moderateFlags, method, member, roleName string) error {
	role, err := routes.ParseRole(roleName)
	if err != nil {
		return node.ErrInvalid.Errorf("%w", err)
	}
	return env.nodes.withRoomOnline(ctx, f, func(conn *connection, room remote.RoomStatus) error {
		change, err := conn.changeMember(ctx, method, room.Room, member, params{"role": role.String()})
		if err != nil {
			return err
		}
		env.out.result(change, "%s now has the role %s in the room %q.", change.who, change.Role, room.Name)
		var consequence string
		if was, _ := routes.ParseRole(change.was); role < was { // a banned member's is None
			consequence = setAsideWarning(env.folder, room.Room, "the member")
		}
		return noteIfAlone(ctx, env, conn, room.Room, consequence)
	})
}

func banCommand(env *environment) *cobra.Command {
	var f moderateFlags
	var undo lifetime
	cmd := &cobra.Command{
		Use:   "ban MEMBER",
		Short: "Remove a member from a room",
		Long: `Remove a member from a room, and revoke the invites that it made or came in by.
What it has written stays, unless it is undone.`,
		Example: `  worldnode member ban Vandal
  worldnode member ban 12D3KooWQx7 --undo 1h`,
		Args:              argCount(1, 1),
		ValidArgsFunction: env.complete.memberThen(),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return env.nodes.withRoomOnline(ctx, f, func(conn *connection, room remote.RoomStatus) error {
				return banMember(ctx, env, conn, room, args[0], undo)
			})
		},
	}
	addModerateFlags(env.complete, cmd, &f)
	cmd.Flags().Var(&undo, "undo", "also undo what it wrote in this last while, such as 30m, 12h or 7d")
	completeWith(cmd, "undo", "10m", "1h", "1d")
	return cmd
}

func banMember(ctx context.Context, env *environment, conn *connection, room remote.RoomStatus, member string, undo lifetime) error {
	change, err := conn.changeMember(ctx, "member.ban", room.Room, member, params{})
	if err != nil {
		return err
	}
	undoCommand := env.folder.commandLine("member", "undo", change.Member, "--since", "1h", "--dry-run", "--room", room.Room)
	if undo > 0 {
		if change.Undo, err = conn.undo(ctx, undoRequest{room: room.Room, member: change.Member, since: undo}); err != nil {
			return fmt.Errorf("%s is banned, but the undo did not finish: %w; to see what is left: %s", change.who, err, undoCommand)
		}
	}
	env.out.result(change, "Banned %s from the room %q, and revoked any invite that it made or came in by.", change.who, room.Name)
	if undo > 0 {
		printUndo(env.out, change.Undo)
	} else {
		env.out.line("What it wrote stays. To see what an undo would change: %s", undoCommand)
	}
	env.out.line("For a new invite: %s", env.folder.commandLine("invite", "--room", room.Room))
	var consequence string
	if !change.wasOnline {
		consequence = setAsideWarning(env.folder, room.Room, "the member")
	}
	return noteIfAlone(ctx, env, conn, room.Room, consequence)
}

func markHostCommand(env *environment) *cobra.Command {
	var f moderateFlags
	cmd := &cobra.Command{
		Use:   "host MEMBER [on|off]",
		Short: "Mark a member as an always-on host",
		Long:  `Mark a member as an always-on host, which invites name first. It needs an admin.`,
		Example: `  worldnode member host Server
  worldnode member host Server off`,
		Args:              argCount(1, 2),
		ValidArgsFunction: env.complete.memberThen("on", "off"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, word := cmd.Context(), append(args, "on")[1]
			host := spellBool(strings.TrimSpace(word))
			if host != "true" && host != "false" {
				return node.ErrInvalid.Errorf("%.40q is neither on nor off; quote a name that has spaces", word)
			}
			return env.nodes.withRoomOnline(ctx, f, func(conn *connection, room remote.RoomStatus) error {
				change, err := conn.changeMember(ctx, "member.set_host", room.Room, args[0], params{"host": host == "true"})
				switch {
				case err != nil:
					return err
				case change.Host:
					env.out.result(change, "%s is marked as a host of the room %q.", change.who, room.Name)
				default:
					env.out.result(change, "%s is not marked as a host of the room %q.", change.who, room.Name)
				}
				return noteIfAlone(ctx, env, conn, room.Room, "")
			})
		},
	}
	addModerateFlags(env.complete, cmd, &f)
	return cmd
}

// memberChange is a member after a change.
type memberChange struct {
	memberInfo
	Undo *undoReport `json:"undo,omitempty"`

	who       string // as it is shown
	was       string // its role when the command began, or "" if this node had not heard of it
	wasOnline bool
}

func (conn *connection) changeMember(ctx context.Context, method, room, member string, p params) (change memberChange, err error) {
	before, err := conn.roster(ctx, room)
	if err != nil {
		return change, err
	}
	p["room"], p["member"] = room, member
	if change.memberInfo, err = call[memberInfo](ctx, conn.Client, method, p); err != nil {
		return change, err
	}
	change.who, change.was = describeMember(before.id(change.Member), change.Name), before.byID[change.Member].Role
	change.wasOnline = before.byID[change.Member].Online
	return change, nil
}
