package quorum

import "github.com/worldnode/worldnode/roles"

var (
	errMalformed = roles.Invalid.Errorf("the proposal is malformed, or past a limit")
	errOvertaken = roles.NotReady.Errorf("a later proposal has come")
	errBehind    = roles.Unreachable.Errorf("the voter's disk has fallen behind")
)

// A vote does not wait for the disk, so a voter takes no more proposals while it has over maxStoring bytes of them to write.
// Each counts for storeCost more than its commits.
const (
	maxStoring = 32 << 20
	storeCost  = 4 << 10
)

// acceptor is this node as a voter. It accepts a proposal only once it holds all that was chosen before that one.
// So whichever voter has the latest proposal has everything, in its log or in that proposal.
type acceptor struct {
	room Room
	run  uint64

	promised Ballot
	accepted *Proposal
	// latest is the last to have come. It is ahead of accepted while this node pulls what it has missed.
	latest  *Proposal
	stored  bool              // latest's commits are known to be chosen, and are in the log or on their way
	waiting func(Vote, error) // for the answer to latest
	pull    uint64            // the number of the pull that is under way, or 0
	pulls   uint64
	storing int // bytes
}

func (a *acceptor) vote() Vote { return Vote{Run: a.run, Promised: a.promised} }

func (a *acceptor) promise(b Ballot) {
	if b.compare(a.promised) > 0 {
		a.promised, a.latest, a.stored, a.pull = b, a.accepted, a.stored && a.latest == a.accepted, 0
		a.answer(nil) // which is now a no
	}
}

func (a *acceptor) answer(err error) {
	if respond := a.waiting; respond != nil {
		a.waiting = nil
		respond(a.vote(), err)
	}
}

// prepare answers once this node's log has all that it has been told is chosen, since the leader is about to pull that.
func (a *acceptor) prepare(b Ballot, respond func(Vote, error)) {
	a.promise(b)
	a.room.Store(nil, func(err error) {
		vote := a.vote()
		vote.Accepted = a.accepted
		respond(vote, err)
	})
}

func (a *acceptor) accept(p *Proposal, chosen bool, respond func(Vote, error)) {
	// A leader of another line must first hear of this one, by a Prepare.
	foreign := a.accepted != nil && a.accepted.Founded != p.Founded && a.promised != p.At.Ballot
	if foreign || p.At.Ballot.compare(a.promised) < 0 {
		respond(a.vote(), nil)
		return
	}
	if a.storing > maxStoring {
		respond(Vote{}, errBehind)
		return
	}
	a.promise(p.At.Ballot)
	last := a.latest
	sameLeader := last != nil && last.At.Ballot == p.At.Ballot
	switch {
	case sameLeader && p.At.Seq < last.At.Seq:
		respond(Vote{}, errOvertaken)
		return
	case sameLeader && p.At.Seq == last.At.Seq:
		p = last
	case sameLeader && p.At.Seq == last.At.Seq+1 && !p.PullFirst: // a leader goes on only from one that was chosen
		a.store()
		a.latest, a.stored = p, false
		if a.accepted == last {
			a.accepted = p
		}
	default:
		a.latest, a.stored, a.pull = p, false, 0
	}
	if chosen && a.accepted == p {
		a.store()
	}
	a.answer(errOvertaken)
	a.waiting = respond
	if a.accepted == p {
		a.answer(nil)
	} else if a.pull == 0 {
		a.catchUp()
	}
}

// catchUp pulls from the leader, which stores each proposal before it makes the next.
func (a *acceptor) catchUp() {
	a.pulls++
	pull := a.pulls
	a.pull = pull
	a.room.Pull(a.latest.At.Ballot.Leader.Member, func(err error) {
		if a.pull != pull { // there has been another gap since
			return
		}
		a.pull = 0
		if err == nil {
			a.accepted = a.latest
		}
		a.answer(err)
	})
}

// store puts the latest proposal's commits in the log.
func (a *acceptor) store() {
	p := a.latest
	if a.stored || len(p.Commits) == 0 {
		return
	}
	cost := storeCost + p.size()
	a.stored, a.storing = true, a.storing+cost
	a.room.Store(p.Commits, func(err error) {
		a.storing -= cost
		switch {
		case err == nil:
		case a.latest == p: // which still has them, for a successor
			a.stored = false
		case a.waiting != nil: // a pull that is under way may have begun before the leader had them
			a.accepted = nil
			a.catchUp()
		default: // this node no longer holds all that it has accepted
			a.accepted, a.latest, a.pull = nil, nil, 0
		}
	})
}

// learn takes word that a proposal was chosen, and reports whether this node's log has it, or will once its queue has been written.
func (a *acceptor) learn(at Position) bool {
	if a.accepted == nil || a.accepted.At.Ballot != at.Ballot || a.accepted.At.Seq < at.Seq {
		return false
	}
	if a.latest.At == at {
		a.store()
	}
	return a.latest == a.accepted || a.accepted.At.Seq > at.Seq
}
