package sidecar

import (
	"context"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
)

func roleName(role routes.Role) string {
	if role == routes.None {
		return "banned"
	}
	return role.String()
}

// parseRole reads a role that was left out as routes.None.
func parseRole(name string) (routes.Role, error) {
	if name == "" {
		return routes.None, nil
	}
	role, err := routes.ParseRole(name)
	if err != nil {
		return 0, node.ErrInvalid.Errorf("%w", err)
	}
	return role, nil
}

type memberRow struct {
	Member string `json:"member"`
	Name   string `json:"name"`
	Role   string `json:"role"`
	Online bool   `json:"online"`
	Host   bool   `json:"host"`

	ReplacedBy string `json:"replaced_by,omitzero"`
	GuestOf    string `json:"guest_of,omitzero"`
}

func memberRowOf(m node.Member) memberRow {
	return memberRow{m.ID, m.Name, roleName(m.Role), m.Online, m.Host, m.ReplacedBy, m.GuestOf}
}

// storingRow is a row of member.list.
type storingRow struct {
	memberRow
	Storage int64 `json:"storage"`
}

func memberList(_ context.Context, _ *session, r *node.Room, _ roomParams) (any, error) {
	storage := r.Storage()
	return fields{"members": rowsOf(r.Members(), func(m node.Member) storingRow { return storingRow{memberRowOf(m), storage[m.ID]} })}, nil
}

// changeMember makes a change in a room, and answers with the member's row.
func changeMember(s *session, room string, change func(*node.Room) (node.Member, error)) (any, error) {
	r, err := s.room(room)
	if err != nil {
		return nil, err
	}
	m, err := change(r)
	return memberRowOf(m), err
}

func memberSetRole(ctx context.Context, s *session, p struct {
	Room   string `json:"room,omitzero"`
	Member string `json:"member"`
	Role   string `json:"role"`
}) (any, error) {
	role, err := parseRole(p.Role)
	if err != nil {
		return nil, err
	}
	return changeMember(s, p.Room, func(r *node.Room) (node.Member, error) { return r.SetRole(ctx, p.Member, role) })
}

func memberBan(ctx context.Context, _ *session, r *node.Room, p struct {
	roomParams
	Member string `json:"member"`
}) (any, error) {
	m, err := r.Ban(ctx, p.Member)
	return memberRowOf(m), err
}

func memberUnban(ctx context.Context, s *session, p struct {
	Room   string `json:"room,omitzero"`
	Member string `json:"member"`
	Role   string `json:"role,omitzero"`
}) (any, error) {
	role, err := parseRole(p.Role)
	if err != nil {
		return nil, err
	}
	return changeMember(s, p.Room, func(r *node.Room) (node.Member, error) { return r.Unban(ctx, p.Member, role) })
}

func memberSetHost(ctx context.Context, _ *session, r *node.Room, p struct {
	roomParams
	Member string `json:"member"`
	Host   bool   `json:"host"`
}) (any, error) {
	m, err := r.MarkHost(ctx, p.Member, p.Host)
	return memberRowOf(m), err
}
