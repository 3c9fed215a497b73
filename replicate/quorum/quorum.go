// Package quorum lets one node at a time decide for a room, and keeps each decision through any one node's death. It does no I/O.
//
// The algorithm is Multi-Paxos with one proposal in flight, and Raft's joint consensus to change the voters. Package election says who
// should lead, and this package says when it may. No clock is trusted: every decision is a round trip to a majority, so a leader that has
// stalled or been cut off can only wait.
//
//	candidate                              voter
//	  Prepare{ballot}               --->     promises to accept no lower ballot
//	                                <---     Vote{the latest proposal that it has accepted}
//	  pulls the voter's log
//	  Accept{the latest's commits}  --->     pulls the leader's log, then accepts
//	  … it is the leader …
//	  Accept{commits}               --->     holds them in memory, where nothing reads them
//	                                <---     Vote
//	  has a majority: stores them
//	  Accept{the next}              --->     stores them, unless gossip has brought them
//
// There is no separate log of proposals. What has been chosen is in the room's log, and a node that has missed some catches up by an ordinary
// pull. A commit enters no log before it has been chosen, so one that only a dead or cut-off node had can never come back.
//
// The voters are the nodes that the leader can reach, up to MaxVoters. Exactly half of them are a majority if the leader is among them.
//
// A game must go on even when no majority is left, so a candidate that has waited aloneTicks founds a new line of majorities by itself.
// Two nodes can decide at once only after that, and this is the one place where the package gives up safety for availability.
package quorum

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// Time passes in ticks of half a second. They are counted and not timed, so a node that stalls does not take that for an outage.
const (
	// aloneTicks, with the second that it takes to notice a loss, makes 12 s. A node that has just started has lost nobody, and waits startTicks.
	aloneTicks = 23
	startTicks = 24
	retryTicks = 2
	// maxCampaigns in one tick keeps two candidates from outbidding each other without pause.
	maxCampaigns = 3
)

// ErrDeposed means that this node stopped leading, and that its proposal may yet be chosen.
var ErrDeposed = roles.Unreachable.Errorf("the authority lost its majority before the decision was confirmed")

// Room is what a Quorum needs of the room around it. Each done is called once.
type Room interface {
	// Call has another member's Quorum serve a request. Requests to one member arrive in order.
	// One that is unhurried may wait some milliseconds, to travel with later ones.
	Call(to roles.Member, req Request, unhurried bool, done func(Vote, error))
	// Pull fetches all that a member's log holds.
	Pull(from roles.Member, done func(error))
	// Store puts commits, or none, in this node's log, after all that it was given before.
	Store(commits [][]byte, done func(error))
	// Now returns the room's time.
	Now() uint64
}

// Standing is what a Quorum is told of the room.
type Standing struct {
	Candidate bool // this node should lead
	Bound     bool // and by the room's settings nobody else may, so it needs no majority
	Leaving   bool
	Term      uint64         // of the election that makes it a candidate
	Peers     []Peer         // the other Members that are in reach, in order
	Members   []roles.Member // all who may vote, in reach or not
}

// Peer is another member's node.
type Peer struct {
	Voter
	Leaving bool
}

// Quorum is one node's part. The other methods take news, and Step acts on it. It is not safe for concurrent use.
type Quorum struct {
	room     Room
	self     Voter
	seats    int // the most voters that it chooses
	standing Standing
	stale    bool // there is news for Step

	acceptor acceptor
	campaign *campaign // at most one of these two is set
	leader   *leader

	highest   uint64 // the highest ballot that has outbid this node
	campaigns int    // since the last tick
	waited    int    // ticks for which it has been a candidate with no majority
}

// New returns the Quorum of a node that has just started, and so knows nothing. seats is at most MaxVoters.
func New(self Voter, seats int, room Room) *Quorum {
	return &Quorum{room: room, self: self, seats: seats, acceptor: acceptor{room: room, run: self.Run}}
}

// SetStanding takes over s.
func (q *Quorum) SetStanding(s Standing) {
	// Another node may have led between two terms, and dropped this one from the voters. An idle leader would not find that out.
	if q.leader != nil && s.Candidate && s.Term != q.standing.Term {
		q.resign()
	}
	q.standing, q.stale = s, true
}

// Serve answers a member that may lead, now or later.
func (q *Quorum) Serve(from roles.Member, req Request, respond func(Vote, error)) {
	switch {
	case req.Prepare != nil && req.Prepare.Leader.Member == from && req.Prepare.Number <= maxNumber:
		q.acceptor.prepare(*req.Prepare, respond)
	case req.Accept != nil && req.Accept.At.Ballot.Leader.Member == from && req.Accept.wellFormed():
		q.acceptor.accept(req.Accept, req.Chosen, respond)
	default:
		respond(Vote{}, errMalformed)
	}
	if q.acceptor.promised.Leader != q.self && (q.campaign != nil || q.leader != nil) {
		q.resign()
		q.campaigns = maxCampaigns // the elections will soon say which of the two is to stand
	}
}

// Tick counts half a second.
func (q *Quorum) Tick() {
	q.campaigns = 0
	if !q.standing.Candidate {
		return
	}
	q.stale = true
	if q.leader == nil || q.leader.phase == proposed {
		q.waited++
	}
	if c := q.campaign; c != nil {
		c.age++
		for _, p := range c.promises {
			if p.retryIn > 1 {
				p.retryIn--
			}
		}
	}
	if l := q.leader; l != nil {
		l.tick()
		if q.waited > 0 && q.waited%aloneTicks == 0 { // a campaign finds out who is left
			q.resign()
		}
	}
}

// Step acts on whatever has happened since the last one.
func (q *Quorum) Step() {
	for q.stale {
		q.stale = false
		switch {
		case !q.standing.Candidate:
			q.resign()
			q.waited, q.stale = 0, false
		case q.leader != nil && q.standing.Bound && !q.votesAlone():
			q.stand()
		case q.leader != nil:
			q.stepLeader()
		case q.campaign != nil:
			q.stepCampaign()
		case q.campaigns < maxCampaigns:
			q.stand()
		}
	}
}

func (q *Quorum) outbid(by Ballot) {
	q.highest = max(q.highest, min(by.Number, maxNumber))
	q.resign()
}

func (q *Quorum) resign() {
	l := q.leader
	q.campaign, q.leader, q.stale = nil, nil, true
	if l == nil {
		return
	}
	if q.acceptor.latest == l.current && (l.phase == proposed || l.phase == unstored) {
		q.acceptor.stored = false
	}
	if done := l.done; done != nil {
		l.done = nil
		done(Position{}, ErrDeposed)
	}
}

// Mandate names one leader's time in office. The zero Mandate is nobody's.
type Mandate struct {
	_       struct{} `cbor:",toarray"`
	Founded uint64   // as in Proposal
	Ballot  uint64
}

// Mandate returns this node's, if it leads and has all that was decided before. Any one decision still needs a proposal.
func (q *Quorum) Mandate() Mandate {
	if l := q.leader; l != nil && l.established && !q.standing.Leaving {
		return Mandate{Founded: l.current.Founded, Ballot: l.current.At.Ballot.Number}
	}
	return Mandate{}
}

// Idle reports whether this node has a mandate, and all that it has proposed is in its log.
func (q *Quorum) Idle() bool { return q.Mandate() != Mandate{} && q.leader.phase == stored }

// Propose needs Idle. It calls done once the commits have been chosen and will outlast this node, or with ErrDeposed.
// With no commits it only shows that this node still leads, as of now. pullFirst is as in Proposal. waiting is the members that the outcome is for.
func (q *Quorum) Propose(commits [][]byte, pullFirst bool, waiting []roles.Member, done func(Position, error)) {
	last := q.leader.current
	if len(commits) == 0 && last.majority(func(v Voter) bool { return v == q.self }) {
		done(last.At, nil)
		return
	}
	at := Position{Ballot: last.At.Ballot, Seq: last.At.Seq + 1}
	q.propose(&Proposal{At: at, Founded: last.Founded, Voters: last.Voters, Next: last.Next, Commits: commits, PullFirst: pullFirst}, done)
	q.leader.hurried = q.quickestMajority(waiting)
}

// Told reports whether a member was given the proposal at some position as one that is chosen, and has accepted it.
func (q *Quorum) Told(m roles.Member, at Position) bool {
	if q.leader == nil || q.leader.current.At != at {
		return false
	}
	f := q.leader.followers[m]
	return f != nil && f.told == at.Seq && f.accepted == at.Seq
}

// Learn takes word that the proposal at some position was chosen. It reports whether this
// node's log has all up to there, or will once it has stored what it has been given.
func (q *Quorum) Learn(at Position) bool { return q.acceptor.learn(at) }

// Follows reports whether this node is only a voter.
func (q *Quorum) Follows() bool { return q.leader == nil }

// Waiting reports whether this node should lead, and has been without a majority for a while.
func (q *Quorum) Waiting() bool {
	return q.waited > 1 && (q.leader == nil || q.leader.phase == proposed)
}

// Missed reports whether the others' majority would be weaker if this node went now.
func (q *Quorum) Missed() bool {
	p := q.acceptor.latest
	if p == nil {
		return false
	}
	staying := slices.ContainsFunc(q.standing.Peers, func(peer Peer) bool { return !peer.Leaving && slices.Contains(p.all(), peer.Voter) })
	return staying && (slices.Contains(p.all(), q.self) || q.leader != nil && q.leader.phase == proposed)
}
