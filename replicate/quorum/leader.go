package quorum

import (
	"cmp"
	"errors"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// leader is the second phase of Paxos, for one proposal at a time. It gives up on none while it leads.
type leader struct {
	current   *Proposal
	phase     phase
	done      func(Position, error) // of current, until it has been called
	followers map[roles.Member]*follower
	hurried   []roles.Member // who are sent current at once, or nil for all
	// established is set once its first proposal is in its log, and with that all that earlier leaders had decided.
	established bool
}

type phase uint8

const (
	proposed phase = iota
	storing        // it has been chosen
	unstored       // and the disk has refused it, until the next tick
	stored
)

type follower struct {
	run            uint64
	sent, accepted uint64 // the Seq of the latest
	told           uint64 // the same, of the latest that it was sent as chosen and could store at once
	quick          bool   // its vote was among those that chose the last proposal
	retryIn        int    // ticks, after a failure
	failed         bool   // until it accepts again
}

func (q *Quorum) propose(p *Proposal, done func(Position, error)) {
	l, a := q.leader, &q.acceptor
	l.current, l.phase, l.done, l.hurried, q.stale = p, proposed, done, nil, true
	a.accepted, a.latest, a.stored, a.pull = p, p, true, 0
}

// stepLeader moves the current proposal on, and follows it with a change of voters if one is due.
func (q *Quorum) stepLeader() {
	l := q.leader
	if l.phase == proposed && q.isChosen() {
		q.storeCurrent()
	}
	if l.phase == proposed && !l.current.majority(func(v Voter) bool { return q.holds(v) || !q.hasRestarted(v) }) {
		q.resign() // it would wait in vain, and a campaign can go on once all of the voters' members are here
	}
	if q.leader != l {
		return
	}
	// A leader that is the only voter is the only copy too, so nobody hears of a proposal before its disk has it.
	if l.phase == stored || !q.votesAlone() {
		q.sendToAll()
	}
	if l.phase != stored {
		return
	}
	p := l.current
	next := &Proposal{At: Position{Ballot: p.At.Ballot, Seq: p.At.Seq + 1}, Founded: p.Founded, Voters: p.Next}
	if p.Next == nil {
		if next.Voters, next.Next = p.Voters, q.dueVoters(); next.Next == nil {
			return
		}
	}
	q.propose(next, nil)
}

func (q *Quorum) votesAlone() bool {
	return !slices.ContainsFunc(q.leader.current.all(), func(v Voter) bool { return v != q.self })
}

// holds reports whether a voter has accepted the current proposal.
func (q *Quorum) holds(v Voter) bool {
	f := q.leader.followers[v.Member]
	return v == q.self || f != nil && f.run == v.Run && f.accepted == q.leader.current.At.Seq
}

func (q *Quorum) hasRestarted(v Voter) bool {
	return slices.ContainsFunc(q.standing.Peers, func(peer Peer) bool { return peer.Member == v.Member && peer.Run != v.Run })
}

func (q *Quorum) isCopied() bool {
	return slices.ContainsFunc(q.leader.current.all(), func(v Voter) bool { return v != q.self && q.holds(v) })
}

// isChosen also has commits wait for a second copy while any other voter can take one, though the leader of two is a majority by itself.
func (q *Quorum) isChosen() bool {
	p := q.leader.current
	return p.majority(q.holds) && (len(p.Commits) == 0 || q.isCopied() ||
		!slices.ContainsFunc(q.standing.Peers, func(peer Peer) bool { return slices.Contains(p.all(), peer.Voter) && !q.follower(peer.Voter).failed }))
}

func (q *Quorum) storeCurrent() {
	l := q.leader
	finish := func() {
		if done := l.done; done != nil {
			l.done = nil
			done(l.current.At, nil)
		}
	}
	end := func(err error) {
		l.phase, q.stale = unstored, true
		if err == nil {
			l.phase, l.established = stored, true
			finish()
		}
	}
	l.phase, q.waited = storing, 0
	for _, f := range l.followers {
		f.quick = f.accepted == l.current.At.Seq
	}
	if len(l.current.Commits) == 0 {
		end(nil)
		return
	}
	q.room.Store(l.current.Commits, end)
	if q.isCopied() {
		finish()
	}
}

func (q *Quorum) follower(v Voter) *follower {
	if f := q.leader.followers[v.Member]; f == nil || f.run != v.Run {
		q.leader.followers[v.Member] = &follower{run: v.Run}
	}
	return q.leader.followers[v.Member]
}

// quickestMajority returns those who are waiting, and as many of the quickest voters as the current proposal then needs, or
// nil if those are too few. In a run of proposals the others get several at a time, which spares both ends most of the work.
// If one of the few stalls, the others' votes come a moment later, and they are the quickest from then on.
func (q *Quorum) quickestMajority(waiting []roles.Member) []roles.Member {
	p, few := q.leader.current, slices.Clone(waiting)
	enough := func() bool {
		return p.majority(func(v Voter) bool { return v == q.self || slices.Contains(few, v.Member) }) &&
			slices.ContainsFunc(few, func(m roles.Member) bool { return m != q.self.Member })
	}
	for _, v := range p.all() {
		if f := q.leader.followers[v.Member]; f != nil && f.quick && !enough() {
			few = append(few, v.Member)
		}
	}
	if !enough() {
		return nil
	}
	return few
}

// sendToAll gives the current proposal to its voters, and to as many others as there are free seats, which is how those get ready to be voters.
// One that is leaving gets it too, since it may not have heard that it lost its seat.
func (q *Quorum) sendToAll() {
	p := q.leader.current
	voters, free := p.all(), q.seats-len(cmp.Or(p.Next, p.Voters).All)
	for _, peer := range q.standing.Peers {
		switch {
		case peer.Leaving || slices.Contains(voters, peer.Voter):
			q.send(peer.Voter)
		case free > 0:
			if q.send(peer.Voter); !q.follower(peer.Voter).failed {
				free--
			}
		}
	}
}

// send gives a member the current proposal, unless it has had that or has just failed.
func (q *Quorum) send(to Voter) {
	l, p, f := q.leader, q.leader.current, q.follower(to)
	if f.sent == p.At.Seq || f.retryIn > 0 {
		return
	}
	f.sent = p.At.Seq
	chosen := l.phase != proposed || p.majority(func(v Voter) bool { return v == to || q.holds(v) }) && slices.Contains(p.all(), to)
	if chosen && !p.PullFirst {
		f.told = p.At.Seq
	}
	q.room.Call(to.Member, Request{Accept: p, Chosen: chosen}, l.hurried != nil && !slices.Contains(l.hurried, to.Member), func(vote Vote, err error) {
		q.stale = true
		switch {
		case q.leader != l:
		case err == nil && vote.Promised != p.At.Ballot:
			q.outbid(vote.Promised)
		case err == nil && vote.Run == f.run:
			f.accepted, f.failed = max(f.accepted, p.At.Seq), false
		case errors.Is(err, roles.NotReady) && f.sent != p.At.Seq: // it is catching up, and will answer a later one
		case f.accepted < p.At.Seq:
			f.sent, f.retryIn, f.failed = 0, retryTicks, true
		}
	})
}

// dueVoters returns the set that the voters should change to, or nil. That is the members who are in reach, are staying, and keep up.
// If those are too many, the ones that are voters already come first.
func (q *Quorum) dueVoters() *Voters {
	now := q.leader.current.Voters
	var all, ready []Voter
	if !q.standing.Leaving {
		all = append(all, q.self)
	}
	for _, peer := range q.standing.Peers {
		switch f := q.follower(peer.Voter); {
		case q.standing.Bound || peer.Leaving || f.failed:
		case slices.Contains(now.All, peer.Voter):
			all = append(all, peer.Voter)
		case f.accepted > 0:
			ready = append(ready, peer.Voter)
		}
	}
	if all = append(all, ready...); all == nil {
		return nil
	}
	if due := q.votersOf(all); !due.equal(now) {
		return due
	}
	return nil
}

func (l *leader) tick() {
	if l.phase == unstored {
		l.phase = proposed
	}
	for _, f := range l.followers {
		f.retryIn = max(f.retryIn-1, 0)
	}
}
