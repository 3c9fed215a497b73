package quorum

import (
	"cmp"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// campaignTicks bounds the wait for a member that is in reach: long enough for a slow line to bring an absence's worth of writes.
const campaignTicks = 60

// ballotLeap is more than a node's ballots can have risen by while no other voter heard of them.
const ballotLeap = 1 << 20

// campaign is the first phase of Paxos: a candidate gathers promises, and pulls the log of each member that gives one.
type campaign struct {
	ballot   Ballot
	promises map[roles.Member]*promise
	age      int
	leapt    bool // its number is ballotLeap above the last campaign's
}

type promise struct {
	run      uint64
	accepted *Proposal
	ready    bool // it has been given, and the member's log has been pulled
	failed   bool // so the campaign does not wait for it
	retryIn  int  // ticks, or 0 while it is being asked
}

func (q *Quorum) stand() {
	q.resign()
	q.campaigns++
	b := Ballot{Number: min(max(q.highest, q.acceptor.promised.Number)+1, maxNumber), Leader: q.self}
	q.acceptor.promise(b)
	q.campaign = &campaign{ballot: b, promises: map[roles.Member]*promise{}}
	q.canvass(q.self)
}

// canvass asks a member for its promise, unless that is under way or has been given.
func (q *Quorum) canvass(v Voter) {
	c, p := q.campaign, q.campaign.promises[v.Member]
	if p != nil && p.run == v.Run && p.retryIn != 1 {
		return
	}
	p = &promise{run: v.Run, failed: p != nil && p.run == v.Run}
	c.promises[v.Member] = p
	end := func(err error) {
		p.ready, p.failed, q.stale = err == nil, err != nil, true
		if err != nil {
			p.retryIn = 1 + retryTicks
		}
	}
	voted := func(vote Vote, err error) {
		switch {
		case q.campaign != c:
		case err != nil:
			end(err)
		case vote.Run != v.Run || vote.Accepted != nil && !vote.Accepted.wellFormed():
			end(errMalformed)
		case vote.Promised != c.ballot:
			q.outbid(vote.Promised)
		case vote.Accepted != nil && vote.Accepted.At.Ballot.Number >= c.ballot.Number && c.ballot.Number < maxNumber: // a Mandate has only the number, which must rise
			q.outbid(vote.Accepted.At.Ballot)
		case v == q.self:
			p.accepted = vote.Accepted
			end(nil)
		default:
			p.accepted = vote.Accepted
			q.room.Pull(v.Member, end)
		}
	}
	if v == q.self {
		q.acceptor.prepare(c.ballot, voted)
	} else {
		q.room.Call(v.Member, Request{Prepare: &c.ballot}, false, voted)
	}
}

// stepCampaign takes the lead if it can, once every member in reach has answered.
func (q *Quorum) stepCampaign() {
	c := q.campaign
	q.canvass(q.self)
	waits := !c.promises[q.self.Member].ready
	for _, peer := range q.standing.Peers {
		if q.campaign != c {
			return
		}
		q.canvass(peer.Voter)
		p := c.promises[peer.Member]
		waits = waits || !p.ready && !p.failed && !peer.Leaving && c.age < campaignTicks
	}
	if q.campaign != c || waits {
		return
	}
	switch first, forgotten := q.firstProposal(c); {
	case forgotten && !c.leapt: // or its mandate could be one that a voter had before it restarted
		q.highest = min(c.ballot.Number+ballotLeap, maxNumber)
		q.stand()
		if q.campaign != nil {
			q.campaign.leapt = true
		}
	case first != nil:
		first.At = Position{Ballot: c.ballot, Seq: 1}
		q.campaign, q.leader = nil, &leader{followers: map[roles.Member]*follower{}}
		q.propose(first, nil)
	}
}

// firstProposal returns what a candidate must propose before anything else, or nil if it may not lead yet.
// That has the commits of the latest proposal that it has heard of, since those may have been chosen.
// forgotten is set if it carries on a line whose majority has restarted.
func (q *Quorum) firstProposal(c *campaign) (first *Proposal, forgotten bool) {
	ready := func(m roles.Member) bool { return c.promises[m] != nil && c.promises[m].ready }
	voters := func(members []roles.Member) (all []Voter) {
		for _, m := range slices.SortedFunc(slices.Values(members), roles.Member.Compare) {
			if m == q.self.Member && ready(m) { // first, so that it has a seat
				all = slices.Insert(all, 0, q.self)
			} else if ready(m) {
				all = append(all, Voter{Member: m, Run: c.promises[m].run})
			}
		}
		return all
	}
	alone := q.votersOf([]Voter{q.self})
	lines := c.latestOfEachLine()
	for _, p := range lines {
		inLine := func(v Voter) bool {
			given := c.promises[v.Member]
			return ready(v.Member) && given.run == v.Run && given.accepted != nil && given.accepted.Founded == p.Founded
		}
		// A voter that has been banned will not be back, and can decide nothing.
		members := slices.DeleteFunc(membersOf(p.all()), func(m roles.Member) bool { return !slices.Contains(q.standing.Members, m) })
		switch {
		case q.standing.Bound:
			return &Proposal{Founded: p.Founded, Voters: alone, Commits: p.Commits}, false
		case q.waited >= 2*aloneTicks: // its majority promises, and then accepts nothing
		case p.majority(inLine):
			return &Proposal{Founded: p.Founded, Voters: p.Voters, Next: p.Next, Commits: p.Commits}, false
		case len(members) > 0 && len(voters(members)) == len(members): // some have restarted, but with all of them here there is no other side
			return &Proposal{Founded: p.Founded, Voters: q.votersOf(voters(members)), Commits: p.Commits}, true
		}
	}

	first, timeout := &Proposal{Founded: q.room.Now(), Voters: alone}, startTicks
	if len(lines) > 0 {
		first.Founded, first.Commits, timeout = max(first.Founded, lines[0].Founded+1), c.chosenCommits(lines[0]), aloneTicks
	}
	first.Founded = min(max(first.Founded, 1), maxNumber)
	switch everyone := voters(q.standing.Members); {
	case q.standing.Bound || q.waited >= timeout:
	case len(everyone) > 0 && len(everyone) == len(q.standing.Members):
		first.Voters = q.votersOf(everyone)
	default:
		return nil, false
	}
	return first, false
}

// chosenCommits returns those that a new line takes over from the last proposal of an old one: none, unless its leader and the
// voters that have promised show that it was chosen. The majority that is out of reach may have refused any others since.
func (c *campaign) chosenCommits(p *Proposal) [][]byte {
	accepted := func(v Voter) bool {
		given := c.promises[v.Member]
		return v == p.At.Ballot.Leader || given != nil && given.run == v.Run && given.accepted != nil && given.accepted.At == p.At
	}
	if !p.majority(accepted) {
		return nil
	}
	return p.Commits
}

func membersOf(voters []Voter) (members []roles.Member) {
	for _, v := range voters {
		members = append(members, v.Member)
	}
	slices.SortFunc(members, roles.Member.Compare)
	return slices.Compact(members)
}

// latestOfEachLine returns, of the proposals that came with promises, the latest for each founding, the youngest first.
func (c *campaign) latestOfEachLine() []*Proposal {
	latest := map[uint64]*Proposal{}
	for _, p := range c.promises {
		if a := p.accepted; p.ready && a != nil && (latest[a.Founded] == nil || a.At.compare(latest[a.Founded].At) > 0) {
			latest[a.Founded] = a
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b *Proposal) int { return cmp.Compare(b.Founded, a.Founded) })
}
