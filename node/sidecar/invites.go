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

func (c *conn) inviteCreate(ctx context.Context, p struct {
	Room string  `json:"room,omitzero"`
	Role string  `json:"role,omitzero"`
	TTL  float64 `json:"ttl_s,omitzero"`
	Uses int64   `json:"uses,omitzero"`
}) (any, error) {
	switch {
	case p.TTL < 0 || p.TTL > maxSeconds:
		return nil, node.ErrInvalid.Errorf("ttl_s is %v, and must be from 0 to %d; leave it out for an invite that never expires", p.TTL, int64(maxSeconds))
	case p.Uses < 0 || p.Uses > math.MaxInt32:
		return nil, node.ErrInvalid.Errorf("uses is %d, and must be from 0 to %d; leave it out for any number", p.Uses, math.MaxInt32)
	}
	role, err := parseRole(p.Role)
	if err != nil {
		return nil, err
	}
	r, err := c.room(p.Room)
	if err != nil {
		return nil, err
	}
	invite, id, err := r.Invite(ctx, node.InviteOptions{Role: role, TTL: seconds(p.TTL), Uses: int(p.Uses)})
	return fields{"invite": invite, "id": id}, err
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

func (c *conn) inviteList(_ context.Context, p roomParams) (any, error) {
	r, err := c.room(p.Room)
	if err != nil {
		return nil, err
	}
	return startListing(c, fields{}, "invites", r.Invites(), func(i node.InviteInfo) any {
		state := "open"
		if i.Err != nil {
			state = strings.TrimPrefix(string(node.ReasonOf(i.Err)), "invite_")
		}
		return inviteRow{i.ID, i.By, roleName(i.Role), timeText(i.Made), timeText(i.Expires), i.Uses, i.Used, state}
	})
}

func (c *conn) inviteRevoke(ctx context.Context, p struct {
	Room string `json:"room,omitzero"`
	ID   string `json:"id"`
}) (any, error) {
	r, err := c.room(p.Room)
	if err != nil {
		return nil, err
	}
	id, err := r.RevokeInvite(ctx, p.ID)
	return fields{"id": id}, err
}

func (c *conn) inviteWayBack(_ context.Context, p roomParams) (any, error) {
	r, err := c.room(p.Room)
	if err != nil {
		return nil, err
	}
	invite, err := r.WayBack()
	return fields{"invite": invite}, err
}
