package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"math"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// Member is someone who is, or was until a ban, in a room.
type Member struct {
	ID     string
	Name   string      // chosen by the member, and not unique
	Role   routes.Role // routes.None if banned
	Host   bool
	Online bool // linked to this node now, or this node itself
}

// Members returns the room's members, banned ones too: by rank, then by id.
func (r *Room) Members() []Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	var members []Member
	for m, info := range r.members.Load().Members {
		members = append(members, Member{info.ID, info.Name, info.Role, info.Host, r.peers[m] || info.ID == r.node.id})
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Or(cmp.Compare(b.Role, a.Role), cmp.Compare(a.ID, b.ID)) })
	return members
}

// InviteOptions says whom an invite admits. The zero value admits any number of peers, for ever.
type InviteOptions struct {
	Role routes.Role   // below the inviter's own; routes.None means routes.Peer
	TTL  time.Duration // 0 means that it never expires
	Uses int           // 0 means any number
}

// maxInviteContacts bounds the members that an invite names, and so its length.
const maxInviteContacts = 3

// Invite returns the text that admits someone to the room, and the id by which
// it is listed. The text is a secret, and is not stored. It needs a mod or above.
func (r *Room) Invite(ctx context.Context, opts InviteOptions) (invite, id string, err error) {
	switch {
	case r.home:
		return "", "", ErrInvalid.Errorf("Home is private; create a room, and invite people to that")
	case opts.TTL < 0:
		return "", "", ErrInvalid.Errorf("an invite's lifetime cannot be negative; leave it out for one that never expires")
	case opts.Uses < 0 || opts.Uses > math.MaxInt32:
		return "", "", ErrInvalid.Errorf("an invite is for 1 to %d uses; leave that out for any number", math.MaxInt32)
	}
	change := roles.Change{Kind: roles.Invite, Role: cmp.Or(opts.Role, routes.Peer), Uses: uint32(opts.Uses)}
	if opts.TTL > 0 {
		change.Expires = r.node.now().Add(opts.TTL).UnixMilli()
	}
	ticket := roles.Ticket{Room: r.id, Contacts: r.admitters(change.Role)}
	if len(ticket.Contacts[0].Addrs) == 0 {
		return "", "", ErrUnreachable.Errorf("this node has never been online, so an invite would have no address; start it, and invite while it runs")
	}
	rand.Read(ticket.Secret[:])
	change.Key = ticket.Key()
	e, err := r.change(ctx, change)
	if err != nil {
		return "", "", err
	}
	return ticket.String(), e.ID.String(), nil
}

// admitters returns this node, and then the members likeliest to be online to admit someone to a role.
func (r *Room) admitters(role routes.Role) []roles.Contact {
	n := r.node
	if r.mesh == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		return []roles.Contact{{Member: n.self.Member(), Addrs: n.notes.Addrs}}
	}
	contacts := []roles.Contact{n.net.Contact()}
	members := r.Members()
	for _, hosts := range []bool{true, false} {
		for _, m := range members {
			if m.Host == hosts && (m.Host || m.Online) && m.Role >= role && m.ID != n.id && len(contacts) < maxInviteContacts {
				member, _ := roles.ParseMember(m.ID) // the log made it
				c := r.mesh.Contact(member)
				c.Addrs = c.Addrs[:min(len(c.Addrs), 2)]
				contacts = append(contacts, c)
			}
		}
	}
	return contacts
}

// change signs a change to the membership, and returns once it is on disk.
func (r *Room) change(ctx context.Context, c roles.Change) (*roles.Entry, error) {
	r.mu.Lock()
	removed, why := r.me().Role == routes.None, r.trouble()
	r.mu.Unlock()
	if removed {
		return nil, why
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
