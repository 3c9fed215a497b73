package election

import (
	"maps"
	"slices"

	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// One node decides all of a room's claims and batches: its authority, or the host that its settings name. Being elected only
// makes it the candidate. It is the decider once package quorum has given it a mandate, which it then puts in its State.

// Candidate returns the member that should decide, or nobody.
func (e *Elections) Candidate() roles.Member {
	if host := e.members.DecidingHost; host != nobody {
		return host
	}
	if s := e.scopes[""]; s != nil && s.Follows {
		return s.followed.Authority
	}
	return nobody
}

// Decider returns the member that decides, and its mandate. Both are zero unless it has one and is in reach.
func (e *Elections) Decider() (roles.Member, quorum.Mandate) {
	m, mandate := e.Candidate(), e.mandate
	if m != e.id {
		mandate = quorum.Mandate{}
		if p := e.peers[m]; p != nil && p.live() {
			mandate = p.Mandate
		}
	}
	if mandate == (quorum.Mandate{}) {
		return nobody, mandate
	}
	return m, mandate
}

// ExpectsDecider reports whether the room has a candidate, or is about to.
func (e *Elections) ExpectsDecider() bool {
	s := e.scopes[""]
	return e.Candidate() != nobody || s == nil || s.pending
}

// InReach reports whether a member is this node, or has been heard lately.
func (e *Elections) InReach(m roles.Member) bool {
	return m == e.id || e.peers[m] != nil && e.peers[m].live()
}

// Preferred reports whether a member that is in reach is a preferred host.
func (e *Elections) Preferred(m roles.Member) bool {
	if m == e.id {
		return e.preferred()
	}
	return e.InReach(m) && e.prefers(m, e.peers[m].Dedicated)
}

// Hosts returns the other members that are Preferred, in order.
func (e *Elections) Hosts() (hosts []roles.Member) {
	for m := range e.peers {
		if e.Preferred(m) {
			hosts = append(hosts, m)
		}
	}
	slices.SortFunc(hosts, roles.Member.Compare)
	return hosts
}

// MayDecide reports whether the membership lets a member decide.
func (e *Elections) MayDecide(m roles.Member) bool {
	host := e.members.DecidingHost
	return e.eligible(m) && host == nobody || host == m && e.members.Role(m) != routes.None
}

// Votes reports whether a member's node is a voter while it is in reach. One that can neither write nor lead has no say, and nor has a guest.
func (e *Elections) Votes(m roles.Member) bool {
	return e.members.Role(m) >= routes.Peer && !e.members.IsGuest(m) || e.eligible(m)
}

// Standing returns what this node's quorum goes by. It can change with each Step.
func (e *Elections) Standing() quorum.Standing {
	s := quorum.Standing{Bound: e.members.DecidingHost == e.id, Leaving: e.self.Leaving, Members: e.voting}
	s.Candidate = e.Candidate() == e.id && e.MayDecide(e.id) && e.self.Whole && !e.self.Starting
	if !s.Candidate && !s.Leaving { // a voter needs no more
		return s
	}
	if room := e.scopes[""]; room != nil && !s.Bound {
		s.Term = room.followed.Term
	}
	for _, m := range slices.SortedFunc(maps.Keys(e.peers), roles.Member.Compare) {
		if p := e.peers[m]; p.live() && e.Votes(m) {
			s.Peers = append(s.Peers, quorum.Peer{Voter: quorum.Voter{Member: m, Run: p.Run}, Leaving: p.Leaving})
		}
	}
	return s
}

// SetMandate takes this node's mandate, or the zero one.
func (e *Elections) SetMandate(m quorum.Mandate) {
	if m != e.mandate {
		e.mandate, e.stale = m, true
	}
}

// Steps returns how many Steps have had news to act on.
func (e *Elections) Steps() uint64 { return e.steps }

// Stale reports whether the next Step has any.
func (e *Elections) Stale() bool { return e.stale }
