package quorum

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

const (
	// MaxCommits bounds the commits of one proposal.
	MaxCommits = 256
	// MaxSize bounds their bytes.
	MaxSize = 2 << 20

	// MaxVoters keeps what a decision costs its leader the same in a room of any size. Other members hear of it by gossip.
	MaxVoters = 9
	// maxNumber bounds ballots and foundings, so that one more never overflows. Only a modified node gets there.
	maxNumber = 1 << 62
)

// Voter is one run of a member's node. A node that restarts is another voter, so
// it cannot break a promise that it has forgotten, and no vote need wait for a disk.
type Voter struct {
	_      struct{} `cbor:",toarray"`
	Member roles.Member
	Run    uint64
}

// Ballot is one attempt by one node to lead.
type Ballot struct {
	_      struct{} `cbor:",toarray"`
	Number uint64
	Leader Voter
}

func (b Ballot) compare(o Ballot) int {
	return cmp.Or(cmp.Compare(b.Number, o.Number), b.Leader.Member.Compare(o.Leader.Member), cmp.Compare(b.Leader.Run, o.Leader.Run))
}

// Voters is a set of voters, in the order of their members.
type Voters struct {
	_   struct{} `cbor:",toarray"`
	All []Voter
	// TieBreaker makes a majority of the half that it is in.
	TieBreaker roles.Member
}

func (vs *Voters) majority(has func(Voter) bool) bool {
	count, tieBreaker := 0, false
	for _, v := range vs.All {
		if has(v) {
			count, tieBreaker = count+1, tieBreaker || v.Member == vs.TieBreaker
		}
	}
	return 2*count > len(vs.All) || 2*count == len(vs.All) && tieBreaker
}

func (vs *Voters) equal(o *Voters) bool {
	return vs.TieBreaker == o.TieBreaker && slices.Equal(vs.All, o.All)
}

// votersOf seats the first of all, which it takes over and which is not empty. The tie-breaker is this node if that is among them.
func (q *Quorum) votersOf(all []Voter) *Voters {
	all, preferred := all[:min(len(all), q.seats)], q.self.Member
	slices.SortFunc(all, func(a, b Voter) int { return a.Member.Compare(b.Member) })
	if !slices.ContainsFunc(all, func(v Voter) bool { return v.Member == preferred }) {
		preferred = all[0].Member
	}
	return &Voters{All: all, TieBreaker: preferred}
}

// Position is a place in the sequence of proposals.
type Position struct {
	_      struct{} `cbor:",toarray"`
	Ballot Ballot
	Seq    uint64
}

func (p Position) compare(o Position) int {
	return cmp.Or(p.Ballot.compare(o.Ballot), cmp.Compare(p.Seq, o.Seq))
}

// Proposal is one step of a leader's. It is never modified once made.
type Proposal struct {
	At Position `cbor:"1,keyasint"`
	// Founded names an unbroken line of majorities, by the room's time at which some node began it without one.
	Founded uint64  `cbor:"2,keyasint"`
	Voters  *Voters `cbor:"3,keyasint"`
	// Next is set while the voters change. The proposal then needs a majority of both sets.
	Next    *Voters  `cbor:"4,keyasint,omitempty"`
	Commits [][]byte `cbor:"5,keyasint,omitempty"`
	// PullFirst has a voter pull the leader's log before it accepts, because it may not be able to store the commits without that.
	PullFirst bool `cbor:"6,keyasint,omitempty"`
}

func (p *Proposal) majority(has func(Voter) bool) bool {
	return p.Voters.majority(has) && (p.Next == nil || p.Next.majority(has))
}

// all returns the voters of both sets.
func (p *Proposal) all() []Voter {
	if p.Next == nil {
		return p.Voters.All
	}
	return slices.Concat(p.Voters.All, p.Next.All)
}

func (p *Proposal) size() (size int) {
	for _, raw := range p.Commits {
		size += len(raw)
	}
	return size
}

func (p *Proposal) wellFormed() bool {
	fits := func(vs *Voters) bool { return len(vs.All) > 0 && len(vs.All) <= MaxVoters }
	return p.Voters != nil && fits(p.Voters) && (p.Next == nil || fits(p.Next)) &&
		max(p.At.Ballot.Number, p.Founded) <= maxNumber && len(p.Commits) <= MaxCommits && p.size() <= MaxSize
}

// Request is a leader's call on a voter. It has either Prepare or Accept.
type Request struct {
	Prepare *Ballot   `cbor:"1,keyasint,omitempty"`
	Accept  *Proposal `cbor:"2,keyasint,omitempty"`
	// Chosen says that the proposal has its majority, or will with this voter, who can then store its commits at once.
	Chosen bool `cbor:"3,keyasint,omitempty"`
}

// Vote answers a Request.
type Vote struct {
	Run uint64 `cbor:"1,keyasint"` // of the voter's node
	// Promised is the highest ballot that it has seen. If that is not the request's, the answer is no.
	Promised Ballot `cbor:"2,keyasint"`
	// Accepted answers a Prepare with the latest proposal that the voter has accepted, if any.
	Accepted *Proposal `cbor:"3,keyasint,omitempty"`
}
