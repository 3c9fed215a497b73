package sidecar

import (
	"context"
	"math"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
)

// maxTTL is a century, in seconds, which a time.Duration holds.
const maxTTL = 100 * 365 * 24 * 60 * 60

func roleName(role routes.Role) string {
	if role == routes.None {
		return "banned"
	}
	return role.String()
}

func (c *conn) inviteCreate(ctx context.Context, p struct {
	Room string  `json:"room,omitzero"`
	Role string  `json:"role,omitzero"`
	TTL  float64 `json:"ttl_s,omitzero"`
	Uses int64   `json:"uses,omitzero"`
}) (any, error) {
	switch {
	case p.TTL < 0 || p.TTL > maxTTL:
		return nil, node.ErrInvalid.Errorf("ttl_s is %v, and must be from 0 to %d; leave it out for an invite that never expires", p.TTL, int64(maxTTL))
	case p.Uses < 0 || p.Uses > math.MaxInt32:
		return nil, node.ErrInvalid.Errorf("uses is %d, and must be from 0 to %d; leave it out for any number", p.Uses, math.MaxInt32)
	}
	opts := node.InviteOptions{TTL: time.Duration(math.Ceil(p.TTL * float64(time.Second))), Uses: int(p.Uses)}
	if p.Role != "" {
		var err error
		if opts.Role, err = routes.ParseRole(p.Role); err != nil {
			return nil, node.ErrInvalid.Errorf("%w", err)
		}
	}
	r, err := c.room(p.Room)
	if err != nil {
		return nil, err
	}
	invite, id, err := r.Invite(ctx, opts)
	return fields{"invite": invite, "id": id}, err
}

type memberRow struct {
	Member string `json:"member"`
	Name   string `json:"name"`
	Role   string `json:"role"`
	Online bool   `json:"online"`
	Host   bool   `json:"host"`
}

func (c *conn) memberList(_ context.Context, p roomParams) (any, error) {
	r, err := c.room(p.Room)
	if err != nil {
		return nil, err
	}
	var rows []memberRow
	for _, m := range r.Members() {
		rows = append(rows, memberRow{m.ID, m.Name, roleName(m.Role), m.Online, m.Host})
	}
	return fields{"members": listOf(rows)}, nil
}

func (c *conn) nodeStatus(context.Context, struct{}) (any, error) {
	return fields{"member": c.node.ID(), "name": c.node.Name(), "addrs": listOf(c.node.Addrs()), "protocol": Protocol}, nil
}

func (c *conn) nodeBlock(_ context.Context, p struct {
	Members []string `json:"members"`
}) (any, error) {
	return nil, c.node.Block(p.Members...)
}
