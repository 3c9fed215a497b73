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

func (c *cli) memberCommand() *cobra.Command {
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
	return withDefault(cmd, c.listMembersCommand(), c.roleCommand(), c.banCommand(), c.unbanCommand(), c.markHostCommand(), c.undoCommand())
}

func (c *cli) listMembersCommand() *cobra.Command {
	var room string
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List a room's members, banned ones too",
		Example: `  worldnode member list --room Castle`,
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			return c.withRoom(ctx, access{}, room, func(conn *connection, status remote.RoomStatus) error {
				who, err := conn.roster(ctx, status.Room)
				switch {
				case err != nil:
					return err
				case c.json:
					c.out.json(params{"members": who.members})
					return nil
				}
				rows := [][]string{{"MEMBER", "ROLE", "ONLINE", "HOST"}}
				for _, m := range who.members {
					online := yesOrNo(m.Online)
					if conn.own != nil {
						online = "unknown"
					}
					rows = append(rows, []string{who.describe(m.Member), m.Role, online, yesOrNo(m.Host)})
				}
				c.out.table(rows...)
				return nil
			})
		},
	}
	c.roomFlag(cmd, &room)
	return cmd
}

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

func (c *cli) roleCommand() *cobra.Command {
	var f moderateFlags
	cmd := &cobra.Command{
		Use:   "role MEMBER ROLE",
		Short: "Give a member a role: read-only, peer, mod or admin",
		Long: `Give a member a role: read-only, peer, mod or admin. Both that and its present
one must be below your own, which must be mod or above.`,
		Example:           `  worldnode member role Builder mod`,
		Args:              takes(2, 2),
		ValidArgsFunction: c.completeMemberThen(grantable...),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.giveRole(cmd.Context(), f, "member.set_role", args[0], args[1])
		},
	}
	c.moderateFlags(cmd, &f)
	return cmd
}

func (c *cli) unbanCommand() *cobra.Command {
	var f moderateFlags
	cmd := &cobra.Command{
		Use:               "unban MEMBER [ROLE]",
		Short:             "Let a banned member back in",
		Long:              `Let a banned member back in, as a peer unless a role is given.`,
		Example:           `  worldnode member unban Vandal read-only`,
		Args:              takes(1, 2),
		ValidArgsFunction: c.completeMemberThen(grantable...),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.giveRole(cmd.Context(), f, "member.unban", args[0], append(args, routes.Peer.String())[1])
		},
	}
	c.moderateFlags(cmd, &f)
	return cmd
}

func (c *cli) giveRole(ctx context.Context, f moderateFlags, method, member, roleName string) error {
	role, err := routes.ParseRole(roleName)
	if err != nil {
		return node.ErrInvalid.Errorf("%w", err)
	}
	return c.moderate(ctx, f, func(conn *connection, room remote.RoomStatus) error {
		change, err := conn.changeMember(ctx, method, room.Room, member, params{"role": role.String()})
		if err != nil {
			return err
		}
		c.tell(change, "%s now has the role %s in the room %q.", change.who, change.Role, room.Name)
		var consequence string
		if was, _ := routes.ParseRole(change.was); role < was { // a banned member's is None
			consequence = c.setsAside(room.Room, "the member")
		}
		return c.noteIfAlone(ctx, conn, room.Room, consequence)
	})
}

func (c *cli) banCommand() *cobra.Command {
	var f moderateFlags
	var undo lifetime
	cmd := &cobra.Command{
		Use:   "ban MEMBER",
		Short: "Remove a member from a room",
		Long: `Remove a member from a room, and revoke the invites that it made or came in by.
What it has written stays, unless it is undone.`,
		Example: `  worldnode member ban Vandal
  worldnode member ban 12D3KooWQx7 --undo 1h`,
		Args:              takes(1, 1),
		ValidArgsFunction: c.completeMemberThen(),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return c.moderate(ctx, f, func(conn *connection, room remote.RoomStatus) error {
				return c.ban(ctx, conn, room, args[0], undo)
			})
		},
	}
	c.moderateFlags(cmd, &f)
	cmd.Flags().Var(&undo, "undo", "also undo what it wrote in this last while, such as 30m, 12h or 7d")
	completeWith(cmd, "undo", "10m", "1h", "1d")
	return cmd
}

func (c *cli) ban(ctx context.Context, conn *connection, room remote.RoomStatus, member string, undo lifetime) error {
	change, err := conn.changeMember(ctx, "member.ban", room.Room, member, params{})
	if err != nil {
		return err
	}
	undoCommand := c.commandLine("member", "undo", change.Member, "--since", "1h", "--dry-run", "--room", room.Room)
	if undo > 0 {
		if change.Undo, err = conn.undo(ctx, undoRequest{room: room.Room, member: change.Member, since: undo}); err != nil {
			return fmt.Errorf("%s is banned, but the undo did not finish: %w; to see what is left: %s", change.who, err, undoCommand)
		}
	}
	c.tell(change, "Banned %s from the room %q, and revoked any invite that it made or came in by.", change.who, room.Name)
	switch {
	case c.json:
	case undo > 0:
		c.printUndo(change.Undo)
	default:
		c.out.say("What it wrote stays. To see what an undo would change: %s", undoCommand)
	}
	if !c.json {
		c.out.say("For a new invite: %s", c.commandLine("invite", "--room", room.Room))
	}
	var consequence string
	if !change.wasOnline {
		consequence = c.setsAside(room.Room, "the member")
	}
	return c.noteIfAlone(ctx, conn, room.Room, consequence)
}

func (c *cli) markHostCommand() *cobra.Command {
	var f moderateFlags
	cmd := &cobra.Command{
		Use:   "host MEMBER [on|off]",
		Short: "Mark a member as an always-on host",
		Long:  `Mark a member as an always-on host, which invites name first. It needs an admin.`,
		Example: `  worldnode member host Server
  worldnode member host Server off`,
		Args:              takes(1, 2),
		ValidArgsFunction: c.completeMemberThen("on", "off"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, word := cmd.Context(), append(args, "on")[1]
			host := spellBool(strings.TrimSpace(word))
			if host != "true" && host != "false" {
				return node.ErrInvalid.Errorf("%.40q is neither on nor off; quote a name that has spaces", word)
			}
			return c.moderate(ctx, f, func(conn *connection, room remote.RoomStatus) error {
				change, err := conn.changeMember(ctx, "member.set_host", room.Room, args[0], params{"host": host == "true"})
				switch {
				case err != nil:
					return err
				case change.Host:
					c.tell(change, "%s is marked as a host of the room %q.", change.who, room.Name)
				default:
					c.tell(change, "%s is not marked as a host of the room %q.", change.who, room.Name)
				}
				return c.noteIfAlone(ctx, conn, room.Room, "")
			})
		},
	}
	c.moderateFlags(cmd, &f)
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
