package sidecar

import (
	"context"
	"strings"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
)

type roomParams struct {
	Room string `json:"room,omitzero"`
}

// room returns the room that a parameter names, or the view's if it is left out.
func (c *conn) room(ref string) (*node.Room, error) {
	if strings.TrimSpace(ref) != "" {
		return c.node.Room(ref)
	}
	if r := c.view.Room(); r != nil {
		return r, nil
	}
	return nil, node.ErrNoRoom.Errorf("the view is in no room; enter, create or join one first, or name one with room")
}

// place describes a room, and the view's map if it is in that room.
func (c *conn) place(r *node.Room, role routes.Role) fields {
	result := fields{"room": r.ID(), "name": r.Name(), "role": roleName(role)}
	if c.view.Room() == r {
		result["map"] = c.view.Map()
	}
	return result
}

func (c *conn) enter(ctx context.Context, r *node.Room) (any, error) {
	if err := c.view.EnterRoom(ctx, r); err != nil {
		return nil, err
	}
	return c.place(r, r.Status().Role), nil
}

func (c *conn) roomCreate(ctx context.Context, p struct {
	Name   string `json:"name"`
	Routes string `json:"routes,omitzero"`
}) (any, error) {
	var table *routes.Table
	if p.Routes != "" {
		var err error
		if table, err = parseRoutes(p.Routes); err != nil {
			return nil, err
		}
	}
	r, err := c.node.CreateRoom(p.Name, node.RoomOptions{Routes: table})
	if err != nil {
		return nil, err
	}
	return c.enter(ctx, r)
}

func (c *conn) roomJoin(ctx context.Context, p struct {
	Invite string `json:"invite"`
	Enter  *bool  `json:"enter,omitzero"`
}) (any, error) {
	r, err := c.node.Join(ctx, p.Invite)
	switch {
	case err != nil:
		return nil, err
	case p.Enter != nil && !*p.Enter:
		return c.place(r, r.Status().Role), nil
	}
	return c.enter(ctx, r)
}

func (c *conn) roomEnter(ctx context.Context, p roomParams) (any, error) {
	r, err := c.node.Room(p.Room)
	if err != nil {
		return nil, err
	}
	return c.enter(ctx, r)
}

func (c *conn) mapEnter(ctx context.Context, p struct {
	Map string `json:"map"`
}) (any, error) {
	return fields{"map": p.Map}, c.view.EnterMap(ctx, p.Map)
}

func (c *conn) roomLeave(_ context.Context, p struct {
	Room  string `json:"room"`
	Erase bool   `json:"erase,omitzero"`
}) (any, error) {
	return nil, c.node.Leave(p.Room, node.LeaveOptions{Erase: p.Erase})
}

func (c *conn) roomSynced(ctx context.Context, p struct {
	Room    string   `json:"room,omitzero"`
	CatchUp bool     `json:"catch_up,omitzero"`
	Expect  []string `json:"expect,omitzero"`
}) (any, error) {
	r, err := c.room(p.Room)
	if err != nil {
		return nil, err
	}
	if p.CatchUp || len(p.Expect) > 0 {
		return nil, r.CatchUp(ctx, p.Expect...)
	}
	return nil, r.Synced(ctx)
}

func (c *conn) roomStatus(_ context.Context, p roomParams) (any, error) {
	r, err := c.room(p.Room)
	if err != nil {
		return nil, err
	}
	s := r.Status()
	result := c.place(r, s.Role)
	result["peers"], result["digest"] = listOf(s.Peers), s.Digest
	result["commits"], result["expected"], result["joining"] = s.Commits, s.Expected, s.Joining
	mapID, _ := result["map"].(string)
	here, whole := r.Authority(mapID), r.Authority("")
	result["authority"], result["simulator"], result["term"] = here.Member, here.Simulator, here.Term
	result["room_authority"], result["room_simulator"] = whole.Member, whole.Simulator
	if s.Problem != nil {
		result["problem"] = describe(s.Problem).Message
	}
	return result, nil
}

func (c *conn) roomRoutes(_ context.Context, p roomParams) (any, error) {
	r, err := c.room(p.Room)
	if err != nil {
		return nil, err
	}
	table, unrouted := r.Routes(), "realtime"
	if table.RejectsUnrouted() {
		unrouted = "reject"
	}
	var rows []routeRow
	for _, row := range table.Rows() {
		out := routeRow{row.Prefix, row.Key, row.Channel.String(), "", row.MapScope, listOf(row.Author), row.Authority, "", row.Promotable, row.Positions, row.Personal}
		if row.Role != routes.None {
			out.Role = row.Role.String()
		}
		if row.Keep {
			out.OnLeave = "keep"
		}
		rows = append(rows, out)
	}
	return fields{
		"routes": table.TOML(), "rows": listOf(rows), "default_role": roleName(table.DefaultRole()), "unrouted": unrouted,
		"authority_role": roleName(r.AuthorityRole()),
	}, nil
}

type routeRow struct {
	Prefix     string   `json:"prefix,omitzero"`
	Key        string   `json:"key,omitzero"`
	Channel    string   `json:"channel"`
	Role       string   `json:"role"`
	MapScope   string   `json:"map_scope"`
	Author     []string `json:"author"`
	Authority  bool     `json:"authority,omitzero"`
	OnLeave    string   `json:"on_leave,omitzero"`
	Promotable bool     `json:"promotable,omitzero"`
	Positions  string   `json:"entity_positions,omitzero"`
	Personal   bool     `json:"personal,omitzero"`
}

type roomRow struct {
	Room    string `json:"room"`
	Name    string `json:"name"`
	Role    string `json:"role,omitzero"`
	Peers   int    `json:"peer_count"`
	Joining bool   `json:"joining,omitzero"`
	Home    bool   `json:"home,omitzero"`
	Last    bool   `json:"last,omitzero"`
	Left    bool   `json:"left,omitzero"`
}

func (c *conn) roomList(_ context.Context, p struct {
	Left bool `json:"left,omitzero"`
}) (any, error) {
	last, err := c.node.Room("")
	if err != nil {
		return nil, err
	}
	var rows []roomRow
	for _, r := range c.node.Rooms() {
		s := r.Status()
		rows = append(rows, roomRow{
			Room: r.ID(), Name: r.Name(), Role: roleName(s.Role), Peers: len(s.Peers),
			Joining: s.Joining, Home: r == c.node.Home(), Last: r == last,
		})
	}
	if p.Left {
		left, err := c.node.LeftRooms()
		if err != nil {
			return nil, err
		}
		for _, r := range left {
			rows = append(rows, roomRow{Room: r.ID, Name: r.Name, Left: true})
		}
	}
	return fields{"rooms": listOf(rows)}, nil
}

// listOf keeps an empty list from being encoded as null.
func listOf[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
