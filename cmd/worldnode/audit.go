package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node/clients/remote"
)

// auditEntry is a row of room.audit.
type auditEntry struct {
	ID      string    `json:"id"`
	Kind    string    `json:"kind"`
	By      string    `json:"by"`
	Time    time.Time `json:"time"`
	Void    bool      `json:"void,omitempty"`
	Member  string    `json:"member,omitempty"`
	With    string    `json:"with,omitempty"`
	Role    string    `json:"role,omitempty"`
	Name    string    `json:"name,omitempty"`
	Invite  string    `json:"invite,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	Uses    int       `json:"uses,omitempty"`
	Host    bool      `json:"host,omitempty"`
	Kept    int       `json:"kept,omitempty"`
	Quota   int64     `json:"member_quota,omitempty"`
}

func auditCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Print who changed a room's membership and settings",
		Long: `Print a room's membership log, oldest first. Each time is by its signer's clock.
A void entry was made under a right that was being taken away, and has no effect.`,
		Example: `  worldnode audit --room Castle`,
		Args:    argCount(0, 0),
	}
	return runInRoom(env, cmd, func(ctx context.Context, conn *connection, room remote.RoomStatus, _ []string) error {
		return listing[auditEntry]{
			method: "room.audit", field: "entries", header: []string{"TIME", "BY", "CHANGE"},
			row: func(e auditEntry, who roster) []string {
				return []string{describeTime(e.Time), who.describe(e.By), e.describe(who)}
			},
		}.print(ctx, env.out, conn, room.Room, inRoom(room.Room))
	})
}

func (e auditEntry) describe(who roster) string {
	text := e.action(who)
	if e.Kept > 0 {
		text += ", keeping " + count(e.Kept, "commit")
	}
	if e.Void {
		return "(void) " + text
	}
	return text
}

func (e auditEntry) action(who roster) string {
	member := who.describe(e.Member)
	switch e.Kind {
	case "create":
		return fmt.Sprintf("created the room %q", e.Name)
	case "invite":
		text := fmt.Sprintf("made the invite %s, for %s as %s", shortID(e.ID), describeUses(e.Uses), e.Role)
		if !e.Expires.IsZero() {
			text += ", until " + describeTime(e.Expires)
		}
		return text
	case "revoke":
		return "revoked the invite " + shortID(e.Invite)
	case "admit":
		return fmt.Sprintf("admitted %s by the invite %s", member, shortID(e.Invite))
	case "set_role":
		return fmt.Sprintf("gave %s the role %s", member, e.Role)
	case "ban":
		return "banned " + member
	case "transfer":
		return "transferred the room to " + member
	case "replace":
		return fmt.Sprintf("replaced %s with %s", member, who.describe(e.With))
	case "set_routes":
		return "changed the route table"
	case "set_name":
		return fmt.Sprintf("took the name %q", e.Name)
	case "set_room_name":
		return fmt.Sprintf("renamed the room %q", e.Name)
	case "set_authority_role":
		return "set the authority role to " + e.Role
	case "mark_host":
		if e.Host {
			return "marked " + member + " as a host"
		}
		return "unmarked " + member + " as a host"
	case "set_relays":
		return "changed the room's relays"
	case "set_failover":
		if e.Member == "" {
			return "set failover to any"
		}
		return "set failover to the host " + member
	case "set_quota":
		return "set the member quota to " + describeQuota(e.Quota)
	case "checkpoint":
		return "compacted the room"
	case "merge":
		return "merged branches of the log"
	}
	return e.Kind // from a newer node
}
