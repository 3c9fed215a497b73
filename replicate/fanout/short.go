package fanout

import (
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// Short is the start of a member's id, by which packets name it.
type Short [4]byte

// ShortOf returns a member's.
func ShortOf(m roles.Member) Short { return Short(m[:]) }

// Directory finds members by their Short. Anyone can make an identity that shares another's, so a Short
// that two members have names neither. Nothing is forwarded for those two, and they send directly. The zero value is ready.
type Directory struct {
	of      *roles.State
	members map[Short]roles.Member
}

// Find returns the one member of a membership that has a Short.
func (d *Directory) Find(members *roles.State, s Short) (m roles.Member, found bool) {
	if d.of != members {
		d.of, d.members = members, make(map[Short]roles.Member, len(members.Members))
		for m, info := range members.Members {
			if _, shared := d.members[ShortOf(m)]; info.Role != routes.None && shared {
				d.members[ShortOf(m)] = roles.Member{}
			} else if info.Role != routes.None {
				d.members[ShortOf(m)] = m
			}
		}
	}
	m = d.members[s]
	return m, m != roles.Member{}
}

// Names reports whether a member's Short is its alone.
func (d *Directory) Names(members *roles.State, m roles.Member) bool {
	found, _ := d.Find(members, ShortOf(m))
	return found == m
}
