package election

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// This file has the lead or a name change hands only after the durable writes of
// those who had it before.
//
// A node that wins an election first makes a round of catching up, in which it pulls from
// every live member. Until that is over its games are not told. A new decider makes one too, and grants nothing meanwhile.
//
// From then on, the decider notes how much each holder had written when it let a name
// go. It grants that name again once it holds those commits, and lists them in the
// grant, so that the next holder waits for them too. A holder that vanished has not said
// how much it wrote, so the decider makes another round. No list can name what a round
// brought, so grants name the round itself, which costs each claimant one pull from the decider.
//
// A member that comes into reach may have held names under another decider, so
// grants also wait for a pull from that one member.

const (
	// Past either limit on the earlier holders that are remembered, a new round takes their place.
	maxEarlierHolders = 32
	maxEarlierNames   = 4096

	// How long a round waits for one member: long enough for a slow line to bring an absence's
	// worth of writes, but not for ever, or a member could leave a scope without a leader.
	roundTimeout = 240
	// The same for a member that has only come into reach. It is far shorter than a claim waits.
	arrivalTimeout = 24
)

// handover is the catching up of one scope's leader, or of the decider.
type handover struct {
	round   uint64                // the latest that was begun, or 0 if this node has no such part
	inRound bool                  // it is under way
	paused  bool                  // for the round, or for a member that has come since
	awaited map[roles.Member]bool // the members that it waits for
	epoch   uint64                // stands for all that the pulls so far have brought
	// earlier holds, for each name, what its holders since the round had written when they let go.
	earlier map[Name][]causal.Mark
}

// Recheck has the next Step look again at whatever is waiting for commits.
func (e *Elections) Recheck() { e.stale = e.stale || e.waiting }

func (e *Elections) beginRound(h *handover) {
	*h = handover{round: e.steps, inRound: true, paused: true, awaited: map[roles.Member]bool{}}
}

// arrive notes that a member has come into reach.
func (e *Elections) arrive(m roles.Member, p *peer) {
	p.arrived = e.steps + 1
	c := &e.claims
	c.paused = c.paused || c.decider == e.id && e.members.Role(m) >= routes.Peer
}

// takeOver starts a round if this node has just become one of a scope's leaders, and reports its lead once that is over.
func (e *Elections) takeOver(s *scopeState, was Leaders) {
	is := s.current
	switch {
	case is.Authority != e.id && is.Simulator != e.id:
		s.handover = handover{}
	case is.Term != was.Term, is.Authority == e.id && was.Authority != e.id, is.Simulator == e.id && was.Simulator != e.id:
		e.beginRound(&s.handover)
	}
	if s.Follows {
		e.catchUp(&s.handover)
	}
	if !s.paused {
		s.reported = s.current
	}
}

// catchUp goes on with the pulls that are waited for.
func (e *Elections) catchUp(h *handover) {
	if h.paused && e.caughtUp(h) {
		h.paused, h.inRound, h.epoch = false, false, e.steps
	}
}

func (e *Elections) caughtUp(s *handover) bool {
	for m := range s.awaited {
		if s.inRound && !e.reachable(m) { // it may have passed its last writes to one that has answered already
			e.beginRound(s)
			break
		}
	}
	timeout := arrivalTimeout
	if s.inRound {
		timeout = roundTimeout
	}
	clear(s.awaited)
	for m, p := range e.peers {
		if e.reachable(m) && !e.commits.Synced(m, max(s.round, p.arrived), timeout) {
			s.awaited[m], e.waiting = true, true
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

// tenure is a member's having had a name, in one run of its node.
type tenure struct {
	Name
	node roles.Member
	run  uint64
}

// releaseAll takes tenures that have ended, in an order that does not depend on that of a map.
func (c *Claims) releaseAll(ended []tenure) {
	slices.SortFunc(ended, func(a, b tenure) int { return cmp.Or(a.compare(b.Name), a.node.Compare(b.node)) })
	for _, t := range ended {
		c.release(t.Name, t.node, t.run)
	}
}

func (c *Claims) release(n Name, m roles.Member, run uint64) {
	s := &c.handover
	if c.decider != c.node.id {
		return
	}
	written := c.node.writtenBy(m)
	others := slices.DeleteFunc(slices.Clone(s.earlier[n]), func(old causal.Mark) bool { return old.Member == m && old.Run == run })
	switch {
	case written.Run != run || c.node.members.Role(m) < routes.Peer, // it did not let go, so its state says nothing
		len(others) >= maxEarlierHolders, len(s.earlier) >= maxEarlierNames:
		c.node.beginRound(s)
		c.node.catchUp(s)
	case written.Seq > 0:
		if s.earlier == nil {
			s.earlier = map[Name][]causal.Mark{}
		}
		s.earlier[n] = append(others, written)
	}
}

// addCauses lists in a grant what its asker must hold first. It returns false until this node holds that itself.
func (c *Claims) addCauses(n Name, grant *Verdict) bool {
	s, askerRun := &c.handover, c.node.writtenBy(grant.Asker).Run
	grant.After, grant.Unheld = nil, false
	for _, m := range s.earlier[n] {
		switch {
		case m.Member == grant.Asker && m.Run == askerRun:
			continue
		case c.node.commits.Holds(m.Member, m):
		case !c.node.reachable(m.Member) || c.node.writtenBy(m.Member).Run != m.Run: // it has gone since, and another member may have what it wrote
			c.node.beginRound(s)
			c.node.catchUp(s)
			return c.addCauses(n, grant)
		case !c.node.commits.Await(m.Member, m) && c.node.commits.Failing(m.Member):
			grant.Unheld = true // as when this node is out of space, which need not stop the others
		default:
			c.node.waiting = true
			return false
		}
		grant.After = append(grant.After, m)
	}
	grant.After = append(grant.After, causal.Mark{Run: c.node.commits.Written().Run, Seq: s.epoch})
	return !s.paused
}

// mayTake reports whether this node holds all that a grant follows.
func (c *Claims) mayTake(grant Verdict) bool {
	held := true
	for _, m := range grant.After {
		from := c.decider
		if grant.Unheld && m.Member != nobody {
			from = m.Member
		}
		held = (from == c.node.id || c.node.commits.Await(from, m)) && held
	}
	c.node.waiting = c.node.waiting || !held
	return held
}
