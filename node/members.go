package node

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// askTimeout bounds the wait for other members when a call needs what they hold.
const askTimeout = 5 * time.Second

// Member is someone who is, or was until a ban, in a room.
type Member struct {
	ID     string
	Name   string      // chosen by the member, and not unique
	Role   routes.Role // routes.None if banned
	Host   bool
	Online bool // linked to this node now, or this node itself
}

// key is for a Member that Room.Members made, whose id always parses.
func (m Member) key() roles.Member {
	key, _ := roles.ParseMember(m.ID)
	return key
}

// Members returns the room's members, banned ones too: by rank, then by id.
func (r *Room) Members() []Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	var members []Member
	for m, info := range r.members.Load().Members {
		if info.ID == r.node.id {
			info.Role = r.me().Role // a ban does not reach its own log
		}
		members = append(members, Member{info.ID, info.Name, info.Role, info.Host, info.Role != routes.None && (r.peers[m] || info.ID == r.node.id)})
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Or(cmp.Compare(b.Role, a.Role), cmp.Compare(a.ID, b.ID)) })
	return members
}

// Member finds a member by its id, a prefix of that, or its name in any letter
// case. A ref that fits more than one is an error.
func (r *Room) Member(ref string) (Member, error) {
	ref = strings.TrimSpace(ref)
	return find("member", ref, ref, r.Members(), func(m Member) (string, string) { return m.ID, m.Name })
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
	return r.changeMember(ctx, member, func(m Member) (roles.Change, error) {
		if m.Role == routes.None {
			return roles.Change{}, ErrInvalid.Errorf("%s is banned; unban it to give it a role", m.ID)
		}
		return roles.Change{Kind: roles.SetRole, Role: role}, nil
	})
}

// Ban removes a member, and revokes the invites that it made or came in by.
// Its writes stay, as for SetRole; Undo takes them back.
func (r *Room) Ban(ctx context.Context, member string) (Member, error) {
	return r.changeMember(ctx, member, func(m Member) (c roles.Change, err error) {
		if m.Role != routes.None {
			c.Kind = roles.SetRole
		}
		return c, nil
	})
}

// Unban lets a banned member back in with a role; routes.None means routes.Peer.
func (r *Room) Unban(ctx context.Context, member string, role routes.Role) (Member, error) {
	return r.changeMember(ctx, member, func(m Member) (roles.Change, error) {
		if m.Role != routes.None {
			return roles.Change{}, ErrInvalid.Errorf("%s is not banned; its role is %s", m.ID, m.Role)
		}
		return roles.Change{Kind: roles.SetRole, Role: cmp.Or(role, routes.Peer)}, nil
	})
}

// MarkHost says whether a member is an always-on host. Invites name hosts
// first. It needs an admin.
func (r *Room) MarkHost(ctx context.Context, member string, host bool) (Member, error) {
	return r.changeMember(ctx, member, func(Member) (roles.Change, error) { return roles.Change{Kind: roles.MarkHost, Host: host}, nil })
}

// changeMember returns the member as it is afterwards. A zero change does nothing.
func (r *Room) changeMember(ctx context.Context, ref string, decide func(Member) (roles.Change, error)) (Member, error) {
	if err := r.syncFirst(ctx, toModerate); err != nil {
		return Member{}, err
	}
	m, err := r.Member(ref)
	if err != nil {
		return Member{}, err
	}
	c, err := decide(m)
	if err == nil && c.Kind != 0 {
		c.Member = m.key()
		_, err = r.change(ctx, c)
	}
	if err != nil {
		return Member{}, err
	}
	return r.Member(m.ID)
}

// right is the role that a call needs, and what its refusal calls it.
type right struct {
	need routes.Role
	what string
}

var (
	toModerate  = right{routes.Mod, "moderating"}
	toSetPolicy = right{routes.Admin, "changing the room's routes or settings"}
)

// syncFirst checks that this node has a right, and then gets what the members
// in reach hold, so that a keep-list has it.
func (r *Room) syncFirst(ctx context.Context, to right) error {
	have, err := r.ownRole()
	if err != nil {
		return err
	}
	if have < to.need {
		return ErrForbidden.Errorf("%s needs the role %s, and yours is %s", to.what, to.need, have)
	}
	return r.CatchUp(ctx)
}

// ownRole returns this node's role, or why it can do nothing in the room.
func (r *Room) ownRole() (routes.Role, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	role := r.me().Role
	switch {
	case r.closed:
		return role, errLeft
	case role == routes.None:
		return role, r.trouble()
	}
	return role, nil
}

// change signs a change to the membership, and returns once it is on disk.
func (r *Room) change(ctx context.Context, c roles.Change) (*roles.Entry, error) {
	if _, err := r.ownRole(); err != nil {
		return nil, err
	}
	var e *roles.Entry
	if err := r.writer.do(ctx, func(u *state.Update) (err error) {
		e, err = u.Change(c)
		return err
	}); err != nil {
		return nil, err
	}
	return e, nil
}
