package presence

import (
	"maps"
	"slices"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// guests is which guests are online, here and on other hosts. One is online while its host is, and says that it has a view in the room.
type guests struct {
	stays  map[roles.Member][]election.Stay // by host, as each has told them
	hostOf map[roles.Member]roles.Member    // of each guest that is online
	stale  bool
}

// SetStays takes the views that a host's guests have. That host may be this node.
func (p *Presence) SetStays(host roles.Member, stays []election.Stay) {
	if g := &p.guests; !slices.Equal(g.stays[host], stays) {
		g.stays[host], g.stale = stays, true
	}
}

// ReviewGuests works out again which guests are online, if anything has happened to change that. It returns those that have come and gone, in order.
func (p *Presence) ReviewGuests() (came, went []roles.Member) {
	g := &p.guests
	if !g.stale {
		return nil, nil
	}
	members, before := p.Members(), g.hostOf
	g.hostOf, g.stale = map[roles.Member]roles.Member{}, false
	for host, stays := range g.stays {
		for _, stay := range stays {
			if (host == p.Self || p.online[host]) && members.GuestRole(host, stay.Guest) != routes.None {
				g.hostOf[stay.Guest] = host
			}
		}
	}
	return onlyIn(g.hostOf, before), onlyIn(before, g.hostOf)
}

func onlyIn(a, b map[roles.Member]roles.Member) (only []roles.Member) {
	for m := range a {
		if _, both := b[m]; !both {
			only = append(only, m)
		}
	}
	slices.SortFunc(only, roles.Member.Compare)
	return only
}

// GuestsOf returns the set of a host's guests that are online.
func (p *Presence) GuestsOf(host roles.Member) map[roles.Member]bool {
	online := map[roles.Member]bool{}
	for guest, on := range p.guests.hostOf {
		if on == host {
			online[guest] = true
		}
	}
	return online
}

// NodeOf returns the node through which a member plays just now: its own, which may be this one, or its host.
func (p *Presence) NodeOf(m roles.Member) (node roles.Member, online bool) {
	if host, online := p.guests.hostOf[m]; online {
		return host, true
	}
	return m, m == p.Self || p.online[m]
}

// Playing reports whether a member is online, with a node of its own or as a guest.
func (p *Presence) Playing(m roles.Member) bool {
	_, online := p.NodeOf(m)
	return online
}

// Others returns all who are Playing but one, in order.
func (p *Presence) Others(except roles.Member) []roles.Member {
	all := slices.AppendSeq(append(p.Peers(), p.Self), maps.Keys(p.guests.hostOf))
	slices.SortFunc(all, roles.Member.Compare)
	return slices.DeleteFunc(slices.Compact(all), func(m roles.Member) bool { return m == except })
}

// GuestPlaysIn reports whether a guest has a game in a map.
func (p *Presence) GuestPlaysIn(guest roles.Member, mapID string) bool {
	host, online := p.guests.hostOf[guest]
	return online && slices.Contains(p.guests.stays[host], election.Stay{Guest: guest, Map: mapID, Game: true})
}

var errHostShutOut = roles.NotFound.Errorf("the host is no longer a member of the room, so it cannot serve its guests there")

// CheckFor is Check for a member that this node acts for: its own, or one of its guests.
func (p *Presence) CheckFor(m roles.Member) error {
	if m == p.Self || p.Closed {
		return p.Check()
	}
	switch info := p.Members().Members[m]; {
	case p.Role() == routes.None:
		return errHostShutOut
	case info.GuestOf != p.Self:
		return roles.ErrWithdrawn
	case info.Role == routes.None:
		return roles.ErrBanned
	}
	return nil
}
