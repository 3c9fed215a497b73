package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/routes"
)

// invitation is the answer to invite.create.
type invitation struct {
	Invite string `json:"invite"`
	ID     string `json:"id"`
}

func (c *cli) inviteCommand() *cobra.Command {
	var room, roleName string
	var ttl lifetime
	var uses int
	cmd := &cobra.Command{
		Use:   "invite",
		Short: "Make, list and revoke invites to a room",
		Long: `Make an invite to a room, and print it alone on standard output.

An invite is a secret: whoever has it can join. Making one needs the role mod or above.`,
		Example: `  worldnode invite
  worldnode invite --room Castle --role read-only --ttl 7d --uses 10
  worldnode invite list`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			role, err := routes.ParseRole(roleName)
			switch {
			case err != nil:
				return node.ErrInvalid.Errorf("--role: %w", err)
			case cmd.Flags().Changed("uses") && uses < 1:
				return node.ErrInvalid.Errorf("--uses is %d; give 1 or more, or leave it out for any number", uses)
			}
			return c.withRoom(ctx, access{}, room, func(conn *connection, status remote.RoomStatus) error {
				p := params{"room": status.Room, "role": role.String()}
				if ttl > 0 {
					p["ttl_s"] = int64(ttl)
				}
				if uses > 0 {
					p["uses"] = uses
				}
				made, err := call[invitation](ctx, conn.Client, "invite.create", p)
				if err != nil {
					return err
				}
				if c.json {
					c.out.json(params{"invite": made.Invite, "id": made.ID, "room": status.Room, "role": role, "running": conn.own == nil})
				} else {
					c.note("This admits %s to the room %q as %s, %s.", describeUses(uses), status.Name, role, ttl.describe())
					c.out.say("%s", made.Invite)
				}
				if conn.own != nil {
					c.note("No node is running on this folder, and one must be running for the invite to be used: %s", c.commandLine("host"))
				}
				return nil
			})
		},
	}
	c.roomFlag(cmd, &room)
	cmd.Flags().StringVar(&roleName, "role", routes.Peer.String(), "the `ROLE` that it gives: read-only, peer, mod or admin")
	cmd.Flags().Var(&ttl, "ttl", "how long it lasts, such as 90s, 30m, 12h or 7d (default: for ever)")
	cmd.Flags().IntVar(&uses, "uses", 0, "admit at most `N` members (default: any number)")
	completeWith(cmd, "role", grantable...)
	completeWith(cmd, "ttl", "1h", "1d", "7d")
	completeWith(cmd, "uses")
	cmd.AddCommand(c.listInvitesCommand(), c.revokeInviteCommand(), c.wayBackCommand())
	return cmd
}

func describeUses(uses int) string {
	if uses == 0 {
		return "anyone"
	}
	return count(uses, "member")
}

// lifetime is the value of a flag such as --ttl, in seconds. It is 0 if the flag was left out.
type lifetime int64

const (
	day         = 24 * time.Hour
	maxLifetime = 36500 * day
)

func (l *lifetime) Type() string   { return "DURATION" }
func (l *lifetime) String() string { return strconv.FormatInt(int64(*l), 10) }

// Set takes a Go duration, a number of days, or a bare number of seconds.
func (l *lifetime) Set(text string) error {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	number, inDays := strings.CutSuffix(text, "d")
	seconds, err := strconv.ParseFloat(number, 64)
	if err != nil {
		var d time.Duration
		d, err = time.ParseDuration(text)
		seconds = d.Seconds()
	} else if inDays {
		seconds *= day.Seconds()
	}
	if valid := seconds > 0 && seconds <= maxLifetime.Seconds(); err != nil || !valid {
		return errors.New("write a time from 1s to 36500d, such as 30m, 12h or 7d")
	}
	*l = lifetime(math.Ceil(seconds))
	return nil
}

func (l *lifetime) describe() string {
	if *l == 0 {
		return "and never expires"
	}
	return fmt.Sprint("until ", time.Now().Add(time.Duration(*l)*time.Second).Format(time.DateTime+" MST"))
}
