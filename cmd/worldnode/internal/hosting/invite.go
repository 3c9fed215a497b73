package hosting

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/worldnode/worldnode/node"
)

// Invitation is the invite to a room that the host has created in this run. It is zero for
// any other room, and once the invite admits nobody. A host never makes a second one by
// itself: that would keep a room open for ever, and add an entry to its log each week.
type Invitation struct {
	Invite  string    `json:"invite,omitempty"`
	Expires time.Time `json:"invite_expires,omitzero"`
	Reach   string    `json:"invite_reach,omitempty"`
	Advice  string    `json:"-"` // on that reach

	id string
}

// Invite makes an invite on the default terms.
func Invite(ctx context.Context, n *node.Node, room *node.Room) (Invitation, error) {
	text, id, err := room.Invite(ctx, node.InviteOptions{})
	if err != nil {
		return Invitation{}, err
	}
	reach, err := n.InviteReach(ctx, text)
	if err != nil {
		return Invitation{}, err
	}
	info, err := room.FindInvite(id)
	return Invitation{Invite: text, Expires: info.Expires.UTC(), Reach: reach.Reach, Advice: reach.Advice, id: id}, err
}

// dropClosedInvite forgets the room's invite if it has expired or been revoked, and reports whether it did.
func (h *Room) dropClosedInvite(log *slog.Logger) bool {
	if h.Invite == "" {
		return false
	}
	info, err := h.Held.FindInvite(h.id)
	if err == nil && info.Err == nil {
		return false
	}
	h.Invitation = Invitation{}
	log.Info("the room's first invite admits nobody any more; `worldnode invite` makes another",
		"room", h.Room, "room_name", h.Name, "reason", node.ReasonOf(cmp.Or(err, info.Err)))
	return true
}
