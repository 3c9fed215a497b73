package election

import (
	"slices"

	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// This file has an office or a name change hands only after the durable writes of
// those who had it before.
//
// A node that wins an office first makes a round of catching up, in which it pulls from
// every live member. Until that is over it grants nothing, and its games are not told.
//
// From then on, an authority notes how much each holder had written when it let a name
// go. It grants that name again once it holds those commits, and lists them in the
// grant, so that the next holder waits for them too. A holder that vanished has not said
// how much it wrote, so the authority makes another round. No list can name what a round
// brought, so grants name the round itself, which costs each claimant one pull from the authority.

const (
	// Past either limit on the earlier holders that a seat remembers, a new round takes their place.
	maxEarlierHolders = 32
	maxEarlierNames   = 4096
)

// handover is the part of a seat that follows the writes of earlier holders.
type handover struct {
	round   uint64                // the round that is under way, or 0
	awaited map[roles.Member]bool // the members that it has yet to hear from
	epoch   uint64                // stands for all that the last round brought
	// earlier holds, for each name, what its holders since that round had written when they let go.
	earlier map[string][]causal.Mark
}

// Recheck has the next Step look again at whatever is waiting for commits.
func (e *Elections) Recheck() { e.stale = e.stale || e.waiting }

func (e *Elections) beginRound(s *seat) {
	e.rounds++
	s.handover = handover{round: e.rounds, awaited: map[roles.Member]bool{}}
}

// takeOver starts a round if the seat's office, which was as given, has just come to this node.
func (e *Elections) takeOver(s *seat, was Office) {
	is := s.shown
	switch {
	case is.Authority != e.id && is.Simulator != e.id:
		s.handover = handover{}
	case is.Term != was.Term, is.Authority == e.id && was.Authority != e.id, is.Simulator == e.id && was.Simulator != e.id:
		e.beginRound(s)
	}
}

// catchUp goes on with the seat's round, and lets its office be known once there is none.
func (e *Elections) catchUp(s *seat) {
	if s.round != 0 && s.Follows && e.finishRound(s) {
		e.rounds++
		s.round, s.awaited, s.epoch = 0, nil, e.rounds
	}
	if s.round == 0 {
		s.told = s.shown
	}
}

func (e *Elections) finishRound(s *seat) bool {
	for m := range s.awaited {
		if !e.reachable(m) { // it may have passed its last writes to one that has answered already
			e.beginRound(s)
			break
		}
	}
	for m := range e.peers {
		if e.reachable(m) && !e.commits.Synced(m, s.round) {
			s.awaited[m], e.waiting = true, true
		} else {
			delete(s.awaited, m)
		}
	}
	return len(s.awaited) == 0
}

func (e *Elections) reachable(m roles.Member) bool {
	p := e.peers[m]
	return p != nil && p.linked && p.live()
}

// writtenBy returns what a member last said that it had written. Its Run is 0 if it is not known.
func (e *Elections) writtenBy(m roles.Member) causal.Mark {
	if m == e.id {
		return e.commits.Written()
	}
	if p := e.peers[m]; p != nil {
		return causal.Mark{Member: m, Run: p.Run, Seq: p.Written}
	}
	return causal.Mark{Member: m}
}

// letGo notes that a name is no longer with a member, which had it in that run of its node.
func (e *Elections) letGo(n Name, m roles.Member, run uint64) {
	s := e.seats[n.Scope]
	if s == nil || s.own.Vacant() {
		return
	}
	written := e.writtenBy(m)
	others := slices.DeleteFunc(slices.Clone(s.earlier[n.Name]), func(old causal.Mark) bool { return old.Member == m && old.Run == run })
	switch {
	case written.Run != run || e.members.Role(m) < routes.Peer, // it did not let go, so its stance says nothing
		len(others) >= maxEarlierHolders, len(s.earlier) >= maxEarlierNames:
		e.beginRound(s)
		e.catchUp(s)
	case written.Seq > 0:
		if s.earlier == nil {
			s.earlier = map[string][]causal.Mark{}
		}
		s.earlier[n.Name] = append(others, written)
	}
}

// causesOf returns what a member must hold before it has a name. ok is false until this node does.
func (e *Elections) causesOf(n Name, asker roles.Member) (after []causal.Mark, ok bool) {
	s, own := e.seats[n.Scope], e.writtenBy(asker)
	for _, m := range s.earlier[n.Name] {
		switch {
		case m.Member == asker && m.Run == own.Run:
		case e.commits.Holds(m.Member, m):
			after = append(after, m)
		case e.reachable(m.Member) && e.writtenBy(m.Member).Run == m.Run:
			e.commits.Await(m.Member, m)
			e.waiting = true
			return nil, false
		default: // it has gone since, and another member may have what it wrote
			e.beginRound(s)
			e.catchUp(s)
			return e.causesOf(n, asker)
		}
	}
	return append(after, causal.Mark{Run: e.commits.Written().Run, Seq: s.epoch}), s.round == 0
}

// mayTake reports whether this node holds all that a grant from a scope's authority follows.
func (e *Elections) mayTake(s *seat, grant Verdict) bool {
	if s.office.Authority == e.id || e.commits.Await(s.office.Authority, grant.After...) {
		return true
	}
	e.waiting = true
	return false
}
