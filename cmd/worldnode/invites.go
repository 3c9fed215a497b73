package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node/clients/remote"
)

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
		invites, err := callPaged[inviteInfo](ctx, conn.Client, "invite.list", inRoom(room.Room), "invites", nil)
		switch {
		case err != nil:
			return err
		case env.out.asJSON:
			env.out.json(params{"invites": invites})
			return nil
		case len(invites) == 0:
			env.stderr.note("No invite has been made to the room %q.", room.Name)
			return nil
		}
		who, err := conn.roster(ctx, room.Room)
		if err == nil {
			printInvites(env.out, invites, who)
		}
		return err
	})
}

func printInvites(out *output, invites []inviteInfo, who roster) {
	rows := [][]string{{"ID", "STATE", "ROLE", "USED", "MADE", "EXPIRES", "BY"}}
	for _, i := range invites {
		used := strconv.Itoa(i.Used)
		if i.Uses > 0 {
			used += fmt.Sprint(" of ", i.Uses)
		}
		rows = append(rows, []string{shortID(i.ID), i.State, i.Role, used, describeTime(i.Made), describeTime(i.Expires), who.describe(i.By)})
	}
	out.table(rows...)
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
				revoked, err := call[invitation](ctx, conn.Client, "invite.revoke", params{"room": room.Room, "id": invite})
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
		made, err := call[invitation](ctx, conn.Client, "invite.way_back", inRoom(room.Room))
		if err != nil {
			return err
		}
		if !env.out.asJSON {
			env.stderr.note("This admits nobody. A member of the room %q can join with it to find the room again.", room.Name)
		}
		env.out.result(params{"invite": made.Invite, "room": room.Room}, "%s", made.Invite)
		return nil
	})
}
