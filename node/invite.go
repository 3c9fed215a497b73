package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

const (
	// DefaultInviteTTL is how long an invite lasts unless its options say otherwise.
	DefaultInviteTTL = 7 * 24 * time.Hour
	// NoExpiry is the TTL of an invite that lasts until it is revoked or used up.
	NoExpiry time.Duration = math.MaxInt64
)

// InviteOptions says whom an invite admits. The zero value admits any number of peers, for 7 days.
type InviteOptions struct {
	Role routes.Role   // below the inviter's own; routes.None means routes.Peer
	TTL  time.Duration // 0 means DefaultInviteTTL; for no limit, give NoExpiry
	Uses int           // 0 means any number
}

// An invite names a few members besides its maker, which bounds its length.
const (
	maxInviteContacts  = 3
	maxWayBackContacts = 8
)

var errPrivate = ErrInvalid.Errorf("Home is private; create a room, and invite people to that")

// Invite returns the text that admits someone to the room, and the id by which
// it is listed. The text is a secret, and is not stored. It needs a mod or above.
// FindInvite tells when the invite expires.
func (r *Room) Invite(ctx context.Context, opts InviteOptions) (invite, id string, err error) {
	switch {
	case r.home:
		return "", "", errPrivate
	case opts.TTL < 0:
		return "", "", ErrInvalid.Errorf("an invite's lifetime cannot be negative; leave it out for 7 days, or give NoExpiry")
	case opts.Uses < 0 || opts.Uses > math.MaxInt32:
		return "", "", ErrInvalid.Errorf("an invite is for 1 to %d uses; leave that out for any number", math.MaxInt32)
	}
	change := roles.Change{Kind: roles.Invite, Role: cmp.Or(opts.Role, routes.Peer), Uses: uint32(opts.Uses)}
	if opts.TTL != NoExpiry {
		change.Expires = r.node.now().Add(cmp.Or(opts.TTL, DefaultInviteTTL)).UnixMilli()
	}
	ticket := roles.Ticket{Room: r.id, Contacts: r.admitters(ctx, change.Role, maxInviteContacts)}
	switch {
	case len(ticket.Contacts) > 1 || len(ticket.Contacts[0].Addrs) > 0:
	case r.driver.Mesh != nil:
		return "", "", ErrUnreachable.Errorf("this node listens nowhere and has no relay, so an invite would have no address; start it with --relay, or without --listen none")
	default:
		return "", "", ErrUnreachable.Errorf("this node has never been online, so an invite would have no address; start it, and invite while it runs")
	}
	rand.Read(ticket.Secret[:])
	change.Key = ticket.Key()
	e, err := r.moderator.change(ctx, change)
	if err != nil {
		return "", "", err
	}
	return ticket.String(), e.ID.String(), nil
}

// admitters returns this node, and then the members likeliest to be there to
// admit someone to a role: hosts, then those online, then the highest ranked.
func (r *Room) admitters(ctx context.Context, role routes.Role, limit int) []roles.Contact {
	n := r.node
	n.mu.Lock()
	contacts := []roles.Contact{{Member: n.self.Member(), Addrs: n.record.Addrs}}
	n.mu.Unlock()
	var known []roles.Contact
	if r.driver.Mesh != nil {
		contacts[0], known = r.driver.Mesh.Contact(ctx), r.driver.Mesh.Contacts()
	} else if err := n.readMetadata(r.id, contactsName, &known); err != nil {
		r.log.Warn("the invite names only this node", "err", err)
	}
	addrs := map[string][][]byte{}
	for _, c := range known {
		addrs[r.presence.IDOf(c.Member)] = replicate.Brief(c.Addrs)
	}

	members := r.Members()
	likelihood := func(m Member) int { return slices.Index([]bool{m.Host, m.Online, true}, true) }
	slices.SortStableFunc(members, func(a, b Member) int { return likelihood(a) - likelihood(b) })
	for _, m := range members {
		if m.Role >= role && m.ID != n.id && len(addrs[m.ID]) > 0 && len(contacts) < limit {
			contacts = append(contacts, roles.Contact{Member: m.key(), Addrs: addrs[m.ID]})
		}
	}
	return contacts
}

// WayBack returns an invite that admits nobody, but with which someone who is
// a member already can find the room again, from a new data folder. Any member
// can make one.
func (r *Room) WayBack() (string, error) {
	if r.home {
		return "", errPrivate
	}
	return roles.Ticket{Room: r.id, Contacts: r.admitters(r.driver.Ctx, routes.ReadOnly, maxWayBackContacts)}.String(), nil
}

// InviteInfo is an invite as the room records it, without its secret.
type InviteInfo struct {
	ID, By        string
	Role          routes.Role
	Made, Expires time.Time // Expires is zero for never
	Uses, Used    int       // Uses is 0 for any number
	// Err is why it admits nobody now, or nil: it matches ErrInviteRevoked,
	// ErrInviteExpired or ErrInviteSpent.
	Err error
}

// Invites returns every invite made in the room, oldest first.
func (r *Room) Invites() (invites []InviteInfo) {
	for _, i := range r.presence.Members().Invites {
		invites = append(invites, r.describeInvite(i))
	}
	return invites
}

// FindInvite returns one of the room's invites, named by its id, a prefix of that, or its text.
func (r *Room) FindInvite(invite string) (InviteInfo, error) {
	found, err := findInvite(r.presence.Members().Invites, invite)
	if err != nil {
		return InviteInfo{}, err
	}
	return r.describeInvite(found), nil
}

func (r *Room) describeInvite(i roles.InviteInfo) InviteInfo {
	now := r.node.now()
	if r.driver.Mesh != nil { // an invite is dated by its maker's clock, so that is the one by which it expires
		now = r.driver.Mesh.ClockOf(i.Signer)
	}
	return InviteInfo{
		ID: i.ID.String(), By: r.presence.IDOf(i.Signer), Role: i.Role, Made: time.UnixMilli(i.Time), Expires: expiry(i.Entry),
		Uses: int(i.Uses), Used: i.Used, Err: i.Usable(now),
	}
}

func expiry(e *roles.Entry) time.Time {
	if e.Expires == 0 {
		return time.Time{}
	}
	return time.UnixMilli(e.Expires)
}

// RevokeInvite stops an invite, named by its id, a prefix of that, or its text,
// and returns its id. Those who came in by it stay, if this node has heard of them.
func (r *Room) RevokeInvite(ctx context.Context, invite string) (id string, err error) {
	if err := r.moderator.syncFirst(ctx, toModerate); err != nil {
		return "", err
	}
	found, err := findInvite(r.presence.Members().Invites, invite)
	if err != nil {
		return "", err
	}
	if _, err := r.moderator.change(ctx, roles.Change{Kind: roles.Revoke, Invite: found.ID}); err != nil {
		return "", err
	}
	return found.ID.String(), nil
}

func findInvite(invites []roles.InviteInfo, idOrText string) (roles.InviteInfo, error) {
	ref := strings.TrimSpace(idOrText)
	ticket, err := roles.ParseTicket(idOrText)
	switch {
	case err == nil:
		key := ticket.Key()
		if at := slices.IndexFunc(invites, func(i roles.InviteInfo) bool { return i.Key == key }); at >= 0 {
			return invites[at], nil
		}
		return roles.InviteInfo{}, ErrNotFound.Errorf("that invite is not one of this room's")
	case strings.HasPrefix(strings.ToLower(ref), "wn"):
		return roles.InviteInfo{}, err
	}
	return find("invite", ref, strings.ToLower(ref), invites, func(i roles.InviteInfo) (string, string) { return i.ID.String(), "" })
}
