package sidecar

import (
	"cmp"
	"context"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

func parseRoutes(text string) (*routes.Table, error) {
	table, err := routes.Parse([]byte(text))
	if err != nil {
		return nil, node.ErrInvalid.Errorf("the route table is refused: %w", err)
	}
	return table, nil
}

func roomSettings(ctx context.Context, s *session, p struct {
	Room          string    `json:"room,omitzero"`
	Name          *string   `json:"name,omitzero"`
	AuthorityRole string    `json:"authority_role,omitzero"`
	Relays        *[]string `json:"relays,omitzero"`
	Failover      string    `json:"failover,omitzero"`
	Host          string    `json:"host,omitzero"`
	MemberQuota   *int64    `json:"member_quota,omitzero"`
}) (any, error) {
	role, err := parseRole(p.AuthorityRole)
	if err == nil && p.Name != nil { // now, or a bad name would leave the other setting changed
		err = roles.CheckRoomName(*p.Name)
	}
	if err == nil && p.Relays != nil {
		_, err = roles.ParsePasses(*p.Relays)
	}
	if err == nil && p.MemberQuota != nil {
		err = roles.CheckMemberQuota(*p.MemberQuota)
	}
	if err != nil {
		return nil, err
	}
	r, err := s.room(p.Room)
	if err == nil && (p.Failover != "" || p.Host != "") { // first, because it alone can still be refused for its value
		err = r.SetFailover(ctx, cmp.Or(node.Failover(p.Failover), node.FailoverHost), p.Host)
	}
	if err == nil && role != routes.None {
		err = r.SetAuthorityRole(ctx, role)
	}
	if err == nil && p.MemberQuota != nil {
		err = r.SetMemberQuota(ctx, *p.MemberQuota)
	}
	if err == nil && p.Name != nil {
		err = r.Rename(ctx, *p.Name)
	}
	if err == nil && p.Relays != nil {
		err = r.SetRelays(ctx, *p.Relays)
	}
	if err != nil {
		return nil, err
	}
	return withFailover(r, fields{
		"name": r.Name(), "authority_role": roleName(r.AuthorityRole()), "relays": listOf(r.Relays()), "member_quota": r.MemberQuota(),
	}), nil
}

func withFailover(r *node.Room, result fields) fields {
	failover, host := r.Failover()
	result["failover"] = string(failover)
	if host != "" {
		result["failover_host"] = host
	}
	return result
}

type placeRow struct {
	Map string `json:"map"`
	Key string `json:"key"`
}

func roomSetRoutes(ctx context.Context, s *session, p struct {
	Room   string `json:"room,omitzero"`
	Routes string `json:"routes"`
	DryRun bool   `json:"dry_run,omitzero"`
}) (any, error) {
	table, err := parseRoutes(p.Routes)
	if err != nil {
		return nil, err
	}
	r, err := s.room(p.Room)
	if err != nil {
		return nil, err
	}
	effect, err := r.PreviewRoutes(ctx, table)
	if err == nil && !p.DryRun {
		err = r.SetRoutes(ctx, table)
	}
	if err != nil {
		return nil, err
	}
	return startListing(s.pager, fields{"hidden": effect.Hidden, "shown": effect.Shown}, "examples", effect.Examples,
		func(at node.Place) any { return placeRow(at) })
}

type auditRow struct {
	ID      string `json:"id"`
	Kind    string `json:"kind"`
	By      string `json:"by"`
	Time    string `json:"time"`
	Void    bool   `json:"void,omitzero"`
	Member  string `json:"member,omitzero"`
	With    string `json:"with,omitzero"`
	Role    string `json:"role,omitzero"`
	Name    string `json:"name,omitzero"`
	Invite  string `json:"invite,omitzero"`
	Expires string `json:"expires,omitzero"`
	Uses    int    `json:"uses,omitzero"`
	Host    bool   `json:"host,omitzero"`
	Kept    int    `json:"kept,omitzero"`
	Quota   int64  `json:"member_quota,omitzero"`
}

func roomAudit(_ context.Context, s *session, r *node.Room, _ roomParams) (any, error) {
	return startListing(s.pager, fields{}, "entries", r.Audit(), func(e node.AuditEntry) any {
		row := auditRow{e.ID, e.Kind, e.By, timeText(e.Time), e.Void, e.Member, e.With, "", e.Name, e.Invite, timeText(e.Expires), e.Uses, e.Host, e.Kept, e.Quota}
		if e.Role != routes.None {
			row.Role = e.Role.String()
		}
		return row
	})
}
