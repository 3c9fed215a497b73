package node

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// Member is someone who is, or was until a ban, in a room.
type Member struct {
	ID     string
	Name   string      // chosen by the member, and not unique
	Role   routes.Role // routes.None if banned
	Host   bool
	Online bool // linked to this node now, or this node itself, or a guest that is in the room through either
	// ReplacedBy is the id of the member that has taken the place of a retired one, whose Role is routes.None.
	ReplacedBy string
	// GuestOf is the id of its host if it is a guest, and otherwise "".
	GuestOf string
}

// key is for a Member that Room.Members made, whose id always parses.
func (m Member) key() roles.Member {
	key, _ := roles.ParseMember(m.ID)
	return key
}

// Members returns the room's members, banned ones too: by rank, then by id.
func (r *Room) Members() []Member { return r.moderator.members() }

func (m *moderator) members() []Member {
	members := driver.Query(m.driver, func(e *engine.Engine) (members []Member) {
		p := e.Presence
		for key, info := range p.Members().Members {
			if key == p.Self {
				info.Role = p.Role() // a ban does not reach its own log
			}
			online := info.Role != routes.None && p.Playing(key)
			members = append(members, Member{info.ID, info.Name, info.Role, info.Host, online, p.IDOf(info.ReplacedBy()), p.IDOf(info.GuestOf)})
		}
		return members
	})
	slices.SortFunc(members, func(a, b Member) int { return cmp.Or(cmp.Compare(b.Role, a.Role), cmp.Compare(a.ID, b.ID)) })
	return members
}

// Member finds a member by its id, a prefix of that, or its name in any letter
// case. A ref that fits more than one is an error.
func (r *Room) Member(ref string) (Member, error) { return r.moderator.find(ref) }

func (m *moderator) find(ref string) (Member, error) {
	ref = strings.TrimSpace(ref)
	members := m.members()
	return find("member", ref, ref, members, func(member Member) (id, name string) {
		if member.ReplacedBy != "" && slices.ContainsFunc(members, func(heir Member) bool {
			return heir.ID == member.ReplacedBy && strings.EqualFold(heir.Name, member.Name)
		}) {
			return member.ID, "" // the name has passed to its successor
		}
		return member.ID, member.Name
	})
}

// SetRole gives a member a role; both that and its present one must be below
// this node's own, which must be mod or above. Like every change that can take
// a right away, it first syncs with the members that it can reach. What the
// member has written stays if this node then holds it; anything else that the
// new role does not allow is set aside everywhere.
func (r *Room) SetRole(ctx context.Context, member string, role routes.Role) (Member, error) {
	if role == routes.None {
		return Member{}, ErrInvalid.Errorf("name a role: admin, mod, peer or read-only; to remove a member, ban it")
	}
	return r.moderator.changeMember(ctx, member, func(m Member) (roles.Change, error) {
		if m.Role == routes.None {
			return roles.Change{}, ErrInvalid.Errorf("%s is banned; unban it to give it a role", m.ID)
		}
		return roles.Change{Kind: roles.SetRole, Role: role}, nil
	})
}

// Ban removes a member, and revokes the invites that it made or came in by.
// Its writes stay, as for SetRole; Undo takes them back.
func (r *Room) Ban(ctx context.Context, member string) (Member, error) {
	return r.moderator.changeMember(ctx, member, func(m Member) (c roles.Change, err error) {
		if m.Role != routes.None {
			c.Kind = roles.SetRole
		}
		return c, nil
	})
}

// Unban lets a banned member back in with a role; routes.None means routes.Peer.
func (r *Room) Unban(ctx context.Context, member string, role routes.Role) (Member, error) {
	return r.moderator.changeMember(ctx, member, func(m Member) (roles.Change, error) {
		if m.Role != routes.None {
			return roles.Change{}, ErrInvalid.Errorf("%s is not banned; its role is %s", m.ID, m.Role)
		}
		return roles.Change{Kind: roles.SetRole, Role: cmp.Or(role, routes.Peer)}, nil
	})
}

// MarkHost says whether a member is an always-on host. Invites name hosts
// first. It needs an admin, and the room's failover host cannot be unmarked.
func (r *Room) MarkHost(ctx context.Context, member string, host bool) (Member, error) {
	return r.moderator.changeMember(ctx, member, func(m Member) (roles.Change, error) {
		if _, deciding := r.Failover(); !host && m.ID == deciding {
			return roles.Change{}, ErrInvalid.Errorf("the room's decisions are bound to %s; first set failover to any, or to another host", m.ID)
		}
		if host && m.GuestOf != "" {
			return roles.Change{}, ErrInvalid.Errorf("%s is a guest, so it has no node that could be a host; name another member", m.ID)
		}
		return roles.Change{Kind: roles.MarkHost, Host: host}, nil
	})
}

// Transfer makes another member the room's owner, and this node, which must be the owner, an admin.
// That revokes its invites for admins. What it has written stays, as for SetRole.
func (r *Room) Transfer(ctx context.Context, member string) (Member, error) {
	if err := r.moderator.check(toTransfer); err != nil {
		return Member{}, err
	}
	return r.moderator.changeMember(ctx, member, func(m Member) (roles.Change, error) {
		if m.Role == routes.None {
			return roles.Change{}, ErrInvalid.Errorf("%s is banned or retired, so it cannot own the room; unban it, or name another member", m.ID)
		}
		if m.GuestOf != "" {
			return roles.Change{}, ErrInvalid.Errorf("%s is a guest, which could do nothing that an owner must; name a member that has a node", m.ID)
		}
		return roles.Change{Kind: roles.Transfer}, nil
	})
}

// changeMember returns the member as it is afterwards. A zero change does nothing.
func (m *moderator) changeMember(ctx context.Context, ref string, decide func(Member) (roles.Change, error)) (Member, error) {
	member, err := m.syncAndFind(ctx, ref)
	if err != nil {
		return Member{}, err
	}
	c, err := decide(member)
	if err == nil && c.Kind != 0 {
		c.Member = member.key()
		_, err = m.change(ctx, c)
	}
	if err != nil {
		return Member{}, err
	}
	return m.find(member.ID)
}

// syncAndFind finds a member after a sync, which may be the first that this node hears of it.
func (m *moderator) syncAndFind(ctx context.Context, ref string) (Member, error) {
	if err := m.syncFirst(ctx, toModerate); err != nil {
		return Member{}, err
	}
	return m.find(ref)
}
