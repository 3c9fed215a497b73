package sidecar

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node"
)

// maxSeconds is a century, which a time.Duration holds.
const maxSeconds = 100 * 365 * 24 * 60 * 60

func seconds(s float64) time.Duration { return time.Duration(math.Ceil(s * float64(time.Second))) }

func inviteCreate(ctx context.Context, s *session, p struct {
	Room string   `json:"room,omitzero"`
	Role string   `json:"role,omitzero"`
	TTL  *float64 `json:"ttl_s,omitzero"`
	Uses int64    `json:"uses,omitzero"`
}) (any, error) {
	ttl, err := inviteTTL(p.TTL)
	if err != nil {
		return nil, err
	}
	if p.Uses < 0 || p.Uses > math.MaxInt32 {
		return nil, node.ErrInvalid.Errorf("uses is %d, and must be from 0 to %d; leave it out for any number", p.Uses, math.MaxInt32)
	}
	role, err := parseRole(p.Role)
	if err != nil {
		return nil, err
	}
	r, err := s.room(p.Room)
	if err != nil {
		return nil, err
	}
	invite, id, err := r.Invite(ctx, node.InviteOptions{Role: role, TTL: ttl, Uses: int(p.Uses)})
	if err != nil {
		return nil, err
	}
	reach, err := s.node.InviteReach(ctx, invite)
	if err != nil {
		return nil, err
	}
	info, err := r.FindInvite(id)
	result := fields{"invite": invite, "id": id, "reach": reach.Reach}
	if reach.Advice != "" {
		result["advice"] = reach.Advice
	}
	if !info.Expires.IsZero() {
		result["expires"] = timeText(info.Expires)
	}
	return result, err
}

// inviteTTL reads ttl_s, which is nil if it was left out.
func inviteTTL(ttl *float64) (time.Duration, error) {
	switch {
	case ttl == nil:
		return node.DefaultInviteTTL, nil
	case *ttl == 0:
		return node.NoExpiry, nil
	case *ttl > 0 && *ttl <= maxSeconds:
		return seconds(*ttl), nil
	}
	return 0, node.ErrInvalid.Errorf("ttl_s is %v, and must be from 0 to %d; leave it out for 7 days, or give 0 for an invite that never expires", *ttl, int64(maxSeconds))
}

type inviteRow struct {
	ID      string `json:"id"`
	By      string `json:"by"`
	Role    string `json:"role"`
	Made    string `json:"made"`
	Expires string `json:"expires,omitzero"`
	Uses    int    `json:"uses"`
	Used    int    `json:"used"`
	State   string `json:"state"`
}

func inviteList(_ context.Context, s *session, r *node.Room, _ roomParams) (any, error) {
	return startListing(s.pager, fields{}, "invites", r.Invites(), func(i node.InviteInfo) any {
		state := "open"
		if i.Err != nil {
			state = strings.TrimPrefix(string(node.ReasonOf(i.Err)), "invite_")
		}
		return inviteRow{i.ID, i.By, roleName(i.Role), timeText(i.Made), timeText(i.Expires), i.Uses, i.Used, state}
	})
}

func inviteRevoke(ctx context.Context, _ *session, r *node.Room, p struct {
	roomParams
	ID string `json:"id"`
}) (any, error) {
	id, err := r.RevokeInvite(ctx, p.ID)
	return fields{"id": id}, err
}

func inviteWayBack(_ context.Context, _ *session, r *node.Room, _ roomParams) (any, error) {
	invite, err := r.WayBack()
	return fields{"invite": invite}, err
}
