package sidecar

import (
	"context"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
)

// placeFields describes a room, and the view's map if it is in that room.
func placeFields(s *session, r *node.Room, role routes.Role) fields {
	result := fields{"room": r.ID(), "name": r.Name(), "role": roleName(role)}
	if s.view.Room() == r {
		result["map"] = s.view.Map()
	}
	return result
}

func enter(ctx context.Context, s *session, r *node.Room) (any, error) {
	if err := s.view.EnterRoom(ctx, r); err != nil {
		return nil, err
	}
	status, err := s.status(r)
	return placeFields(s, r, status.Role), err
}

func roomCreate(ctx context.Context, s *session, p struct {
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
	r, err := s.node.CreateRoom(p.Name, node.RoomOptions{Routes: table})
	if err != nil {
		return nil, err
	}
	return enter(ctx, s, r)
}

func roomJoin(ctx context.Context, s *session, p struct {
	Invite   string `json:"invite"`
	Enter    *bool  `json:"enter,omitzero"`
	Progress bool   `json:"progress,omitzero"`
}) (any, error) {
	var opts node.JoinOptions
	if p.Progress {
		opts.Progress = s.events.joinProgress
	}
	r, err := s.node.JoinWith(ctx, p.Invite, opts)
	switch {
	case err != nil:
		return nil, err
	case p.Enter != nil && !*p.Enter:
		return placeFields(s, r, r.Status().Role), nil
	}
	return enter(ctx, s, r)
}

func roomEnter(ctx context.Context, s *session, p roomParams) (any, error) {
	r, err := s.findRoom(p.Room)
	if err != nil {
		return nil, err
	}
	return enter(ctx, s, r)
}

func mapEnter(ctx context.Context, s *session, p struct {
	Map string `json:"map"`
}) (any, error) {
	return fields{"map": p.Map}, s.view.EnterMap(ctx, p.Map)
}

func roomLeave(_ context.Context, s *session, p struct {
	Room  string `json:"room"`
	Erase bool   `json:"erase,omitzero"`
}) (any, error) {
	return nil, s.node.Leave(p.Room, node.LeaveOptions{Erase: p.Erase})
}

func roomSynced(ctx context.Context, _ *session, r *node.Room, p struct {
	roomParams
	CatchUp bool     `json:"catch_up,omitzero"`
	Expect  []string `json:"expect,omitzero"`
}) (any, error) {
	if p.CatchUp || len(p.Expect) > 0 {
		return nil, r.CatchUp(ctx, p.Expect...)
	}
	return nil, r.Synced(ctx)
}

func roomStatus(_ context.Context, s *session, r *node.Room, _ roomParams) (any, error) {
	status, err := s.status(r)
	if err != nil {
		return nil, err
	}
	result := placeFields(s, r, status.Role)
	result["peers"], result["digest"] = listOf(status.Peers), status.Digest
	result["commits"], result["expected"], result["joining"] = status.Commits, status.Expected, status.Joining
	mapID, _ := result["map"].(string)
	here, whole := r.Authority(mapID), r.Authority("")
	result["authority"], result["simulator"], result["term"] = here.Member, here.Simulator, here.Term
	result["room_authority"], result["room_simulator"] = whole.Member, whole.Simulator
	if status.Problem != nil {
		result["problem"] = describe(status.Problem).Message
	}
	return withFailover(r, result), nil
}

func roomRoutes(_ context.Context, _ *session, r *node.Room, _ roomParams) (any, error) {
	table, unrouted := r.Routes(), "realtime"
	if table.RejectsUnrouted() {
		unrouted = "reject"
	}
	rows := rowsOf(table.Rows(), func(row routes.Row) routeRow {
		out := routeRow{row.Prefix, row.Key, row.Channel.String(), "", row.MapScope, listOf(row.Author), row.Authority, "", row.Promotable, row.Positions, row.Personal, ""}
		if row.Role != routes.None {
			out.Role = row.Role.String()
		}
		if row.Keep {
			out.OnLeave = "keep"
		}
		if row.Private {
			out.Read = "author"
		}
		return out
	})
	return fields{
		"routes": table.TOML(), "rows": rows, "default_role": roleName(table.DefaultRole()), "unrouted": unrouted,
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
	Read       string   `json:"read,omitzero"`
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

func roomList(_ context.Context, s *session, p struct {
	Left bool `json:"left,omitzero"`
}) (any, error) {
	last, err := s.node.Room("")
	if err != nil {
		return nil, err
	}
	var rows []roomRow
	for _, r := range s.node.Rooms() {
		status := r.Status()
		rows = append(rows, roomRow{
			Room: r.ID(), Name: r.Name(), Role: roleName(status.Role), Peers: len(status.Peers),
			Joining: status.Joining, Home: r == s.node.Home(), Last: r == last,
		})
	}
	if p.Left {
		left, err := s.node.LeftRooms()
		if err != nil {
			return nil, err
		}
		for _, r := range left {
			rows = append(rows, roomRow{Room: r.ID, Name: r.Name, Left: true})
		}
	}
	return fields{"rooms": listOf(rows)}, nil
}
