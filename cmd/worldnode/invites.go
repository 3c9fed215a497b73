package main

import (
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

func (c *cli) listInvitesCommand() *cobra.Command {
	var room string
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List a room's invites, without their secrets",
		Example: `  worldnode invite list --room Castle`,
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			return c.withRoom(ctx, access{}, room, func(conn *connection, status remote.RoomStatus) error {
				invites, err := callPaged[inviteInfo](ctx, conn.Client, "invite.list", inRoom(status.Room), "invites", nil)
				switch {
				case err != nil:
					return err
				case c.json:
					c.out.json(params{"invites": invites})
					return nil
				case len(invites) == 0:
					c.note("No invite has been made to the room %q.", status.Name)
					return nil
				}
				who, err := conn.roster(ctx, status.Room)
				if err == nil {
					c.printInvites(invites, who)
				}
				return err
			})
		},
	}
	c.roomFlag(cmd, &room)
	return cmd
}

func (c *cli) printInvites(invites []inviteInfo, who roster) {
	rows := [][]string{{"ID", "STATE", "ROLE", "USED", "MADE", "EXPIRES", "BY"}}
	for _, i := range invites {
		used := strconv.Itoa(i.Used)
		if i.Uses > 0 {
			used += fmt.Sprint(" of ", i.Uses)
		}
		rows = append(rows, []string{shortID(i.ID), i.State, i.Role, used, describeTime(i.Made), describeTime(i.Expires), who.describe(i.By)})
	}
	c.out.table(rows...)
}

func (c *cli) revokeInviteCommand() *cobra.Command {
	var f moderateFlags
	cmd := &cobra.Command{
		Use:   "revoke INVITE",
		Short: "Stop an invite from admitting anyone else",
		Long: `Stop an invite from admitting anyone else. Name it by its id, the start of that,
or its text; - reads that from standard input. Those who came in by it stay, if
this node has heard of them.`,
		Example: `  worldnode invite revoke bafireif3kq
  worldnode invite revoke wn1…`,
		Args: takes(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			invite, err := pastedInvite(ctx, args)
			if err != nil {
				return err
			}
			return c.moderate(ctx, f, func(conn *connection, room remote.RoomStatus) error {
				revoked, err := call[invitation](ctx, conn.Client, "invite.revoke", params{"room": room.Room, "id": invite})
				if err != nil {
					return err
				}
				c.tell(params{"id": revoked.ID}, "Revoked the invite %s to the room %q.", shortID(revoked.ID), room.Name)
				return c.noteIfAlone(ctx, conn, room.Room, "Whoever they have admitted by it, unknown to this node, will be out of the room again.")
			})
		},
	}
	c.moderateFlags(cmd, &f)
	return cmd
}

func (c *cli) wayBackCommand() *cobra.Command {
	var room string
	cmd := &cobra.Command{
		Use:   "way-back",
		Short: "Print an invite that only leads a member back to the room",
		Long: `Print an invite that admits nobody. With it, someone who is a member already can
find the room again, as after "worldnode identity import". Any member can make one.`,
		Example: `  worldnode invite way-back --room Castle`,
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			return c.withRoom(ctx, access{}, room, func(conn *connection, status remote.RoomStatus) error {
				made, err := call[invitation](ctx, conn.Client, "invite.way_back", inRoom(status.Room))
				if err != nil {
					return err
				}
				if !c.json {
					c.note("This admits nobody. A member of the room %q can join with it to find the room again.", status.Name)
				}
				c.tell(params{"invite": made.Invite, "room": status.Room}, "%s", made.Invite)
				return nil
			})
		},
	}
	c.roomFlag(cmd, &room)
	return cmd
}
