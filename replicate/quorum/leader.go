package quorum

import (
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
	retryIn        int    // ticks, after a failure
	failed         bool   // until it accepts again
}

func (q *Quorum) propose(p *Proposal, done func(Position, error)) {
	l, a := q.leader, &q.acceptor
	l.current, l.phase, l.done, q.stale = p, proposed, done, true
	a.accepted, a.latest, a.stored, a.pull = p, p, true, 0
}

// stepLeader moves the current proposal on, and follows it with a change of voters if one is due.
func (q *Quorum) stepLeader() {
	l := q.leader
	if l.phase == proposed && q.isChosen() {
		q.storeCurrent()
	}
	if q.leader != l {
		return
	}
	// A leader that is the only voter is the only copy too, so nobody hears of a proposal before its disk has it.
	if l.phase == stored || !q.votesAlone() {
		for _, peer := range q.standing.Peers {
			q.send(peer.Voter)
		}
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

// send gives a member the current proposal, unless it has had that or has just failed. That is also how one that is no voter gets ready to be one.
func (q *Quorum) send(to Voter) {
	l, p, f := q.leader, q.leader.current, q.follower(to)
	if f.sent == p.At.Seq || f.retryIn > 0 {
		return
	}
	f.sent = p.At.Seq
	chosen := l.phase != proposed || p.majority(func(v Voter) bool { return v == to || q.holds(v) }) && slices.Contains(p.all(), to)
	q.room.Call(to.Member, Request{Accept: p, Chosen: chosen}, func(vote Vote, err error) {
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
func (q *Quorum) dueVoters() *Voters {
	now := q.leader.current.Voters
	var all []Voter
	if !q.standing.Leaving {
		all = append(all, q.self)
	}
	for _, peer := range q.standing.Peers {
		if f := q.follower(peer.Voter); !q.standing.Bound && !peer.Leaving && !f.failed && (f.accepted > 0 || slices.Contains(now.All, peer.Voter)) {
			all = append(all, peer.Voter)
		}
	}
	if all == nil {
		return nil
	}
	if due := votersOf(all, q.self.Member); !due.equal(now) {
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
