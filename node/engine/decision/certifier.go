package decision

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

const (
	// Past maxQueued bytes of batches in all, none is taken from a member that has over fairQueued waiting.
	maxQueued   = 16 << 20
	fairQueued  = 1 << 20
	requestCost = 1 << 10
	// A majority's answer that took over freshFor is asked for once more before a claim is granted on
	// it. This node may have stalled meanwhile, for long enough that the others have given the name away.
	freshFor = time.Second
)

// certifier is the authority's side. It takes the batches that are waiting in rounds: it checks them in order against its log,
// proposes the commits of those that pass, and answers all of them once a majority has accepted that. So even a refusal is no stale read.
type certifier struct {
	cfg    *Config
	quorum *quorum.Quorum

	mandate quorum.Mandate // under which the queue was filled
	turns   turns          // which requests pass on their way to the queue
	queue   []*request
	queued  map[roles.Member]int // bytes, of the requests that have no answer
	size    int
	round   *round
	slow    bool                  // the last round took over freshFor
	members *roles.State          // under which the last commits were proposed. The voters have pulled its entries.
	pulling map[roles.Member]bool // see pullFrom
}

type request struct {
	*rpc.Batch
	from       roles.Member
	expects    []place       // nil if it takes no turns
	turn       *turn         // the one in which it was admitted, if any
	commit     *state.Commit // once it has been verified
	respond    func(rpc.Verdict)
	refusal    error
	superseded bool // as in rpc.Verdict
}

type round struct {
	requests, deferred []*request
	commits            []*state.Commit
	members            *roles.State // which has every entry that the commits name
	checked, proposed  bool
}

// receive calls respond once. commit is the batch's, if that needs no verifying.
func (c *certifier) receive(from roles.Member, b *rpc.Batch, commit *state.Commit, respond func(rpc.Verdict)) {
	c.followMandate()
	if err := b.Conditions.Check(); err != nil {
		respond(verdictOf(err, quorum.Position{}))
		return
	}
	if c.mandate == (quorum.Mandate{}) || b.Mandate != c.mandate || c.size > maxQueued && c.queued[from] > fairQueued {
		respond(rpc.Verdict{Outcome: rpc.Undecided})
		return
	}
	cost := requestCost + len(b.Commit)
	for _, key := range b.Conditions.Keys() {
		cost += len(key)
	}
	c.count(from, cost)
	req := &request{Batch: b, from: from, expects: c.expectedBy(b.Conditions), commit: commit}
	req.respond = func(v rpc.Verdict) {
		c.count(from, -cost)
		c.turns.answered(req, v, c.cfg.Uptime())
		respond(v)
	}
	c.passTurns()
	if c.turns.admit(req) {
		c.queue = append(c.queue, req)
	}
}

func (c *certifier) expectedBy(conditions state.Conditions) (places []place) {
	if len(conditions.Expect) > maxTurnKeys {
		return nil
	}
	for _, e := range conditions.Expect {
		places = append(places, place{state.ScopeOf(c.cfg.Presence.Members().Table, conditions.Map, e.Key), e.Key})
	}
	return places
}

func (c *certifier) passTurns() {
	if len(c.turns.all) > 0 {
		c.queue = append(c.queue, c.turns.step(c.cfg.Uptime())...)
	}
}

func (c *certifier) count(from roles.Member, cost int) {
	if c.queued == nil {
		c.queued = map[roles.Member]int{}
	}
	c.size, c.queued[from] = c.size+cost, c.queued[from]+cost
}

// pullFrom catches up with a writer that has plain writes which this node seems to lack. It runs one pull at a time for each.
func (c *certifier) pullFrom(writer roles.Member, done func(error)) {
	if c.pulling[writer] {
		done(nil)
		return
	}
	if c.pulling == nil {
		c.pulling = map[roles.Member]bool{}
	}
	c.pulling[writer] = true
	c.cfg.Pull(writer, func(err error) {
		delete(c.pulling, writer)
		done(err)
	})
}

// followMandate drops the queue when the mandate ends. Its writers go on elsewhere, so a later mandate must not find it.
func (c *certifier) followMandate() {
	if now := c.quorum.Mandate(); now != c.mandate {
		dropped := slices.Concat(c.queue, c.turns.end())
		c.mandate, c.queue, c.members = now, nil, nil
		if r := c.round; r != nil && r.checked && !r.proposed {
			c.round, dropped = nil, slices.Concat(r.requests, r.deferred, dropped)
		}
		giveUp(dropped)
	}
}

func giveUp(requests []*request) {
	for _, req := range requests {
		req.respond(rpc.Verdict{Outcome: rpc.Undecided})
	}
}

func (c *certifier) step() {
	c.followMandate()
	for c.passTurns(); c.quorum.Idle(); c.passTurns() {
		switch r := c.round; {
		case r != nil && r.checked && !r.proposed:
			c.propose(r)
		case r != nil:
			return
		case len(c.queue) > 0:
			c.check()
		case c.cfg.Leadership.Elections.Claims().Unconfirmed() != 0:
			c.round = &round{checked: true}
		default:
			return
		}
	}
}

func (c *certifier) check() {
	n, size := 0, 0
	for ; n < min(len(c.queue), quorum.MaxCommits) && (n == 0 || size+len(c.queue[n].Commit) <= quorum.MaxSize); n++ {
		size += len(c.queue[n].Commit)
	}
	r, taken, mandate := new(round), slices.Clone(c.queue[:n]), c.mandate
	c.round, c.queue = r, slices.Delete(c.queue, 0, n)
	var checked round
	c.cfg.Commits.Add(&commitq.Job{
		Size: size,
		Apply: func(u *state.Update) error {
			checked.check(u, c.cfg.Verifier, taken)
			return nil
		},
		Done: func(err error) {
			if err != nil || c.mandate != mandate {
				c.round = nil
				giveUp(taken)
				return
			}
			*r, r.checked = checked, true
		},
	})
}

type place struct{ scope, key string }

// check runs without the room's lock. The commits that pass are not in the log yet, so a
// request that touches one of their keys is left to the next round, unless it is sure to conflict.
func (r *round) check(u *state.Update, verifier *state.Verifier, requests []*request) {
	written := map[place]bool{}
	for _, req := range requests {
		reads := func(key string) bool {
			return written[place{state.ScopeOf(u.Members().Table, req.Conditions.Map, key), key}]
		}
		// Most batches for a busy key lose, so those are refused before the work of checking their signatures.
		if err := r.sureRefusal(u, req, reads); err != nil {
			req.refusal, req.superseded, r.requests = err, u.Decisions().SupersedesRaw(req.Commit), append(r.requests, req)
			continue
		}
		if req.commit == nil && req.Commit != nil {
			commits, err := verifier.Verify([][]byte{req.Commit})
			if err != nil {
				req.refusal, r.requests = err, append(r.requests, req)
				continue
			}
			req.commit = commits[0]
		}
		var writes []place
		if req.commit != nil {
			for w := range req.commit.Writes {
				writes = append(writes, place{w.Map, w.Key})
			}
		}
		switch {
		case r.has(req.Commit): // it was sent twice
		case slices.ContainsFunc(req.Conditions.Keys(), reads) || slices.ContainsFunc(writes, func(p place) bool { return written[p] }):
			r.deferred = append(r.deferred, req)
			continue
		default:
			var applied bool
			if applied, req.refusal = u.Decisions().Decide(req.Conditions, req.commit); req.refusal == nil && !applied {
				r.commits = append(r.commits, req.commit)
				for _, p := range writes {
					written[p] = true
				}
			}
		}
		req.superseded = req.refusal != nil && req.commit != nil && u.Decisions().Supersedes(req.commit)
		r.requests = append(r.requests, req)
	}
	r.members = u.Members()
}

func (r *round) has(raw []byte) bool {
	return slices.ContainsFunc(r.commits, func(c *state.Commit) bool { return bytes.Equal(c.Raw(), raw) })
}

// sureRefusal returns why a request's conditions refuse it, or nil if they hold, if only the next round can
// tell, or if its commit has been applied already. written reports whether this round's commits write a key.
func (r *round) sureRefusal(u *state.Update, req *request, written func(key string) bool) (err error) {
	expect := req.Conditions.Expect
	if at := slices.IndexFunc(expect, func(e state.Expectation) bool { return e.Tag != 0 && written(e.Key) }); at >= 0 {
		err = state.ConflictAt(expect[at].Key)
	} else if !slices.ContainsFunc(req.Conditions.Keys(), written) {
		err = u.Decisions().Meets(req.Conditions)
	}
	if err != nil && (r.has(req.Commit) || u.HoldsRaw(req.Commit)) {
		return nil
	}
	return err
}

func (c *certifier) propose(r *round) {
	raws := make([][]byte, len(r.commits))
	for i, commit := range r.commits {
		raws[i] = commit.Raw()
	}
	elections, began := c.cfg.Leadership.Elections, c.cfg.Uptime()
	asks := elections.Claims().Unconfirmed()
	r.proposed, c.queue = true, append(r.deferred, c.queue...)
	pullFirst := len(raws) > 0 && r.members != c.members
	if pullFirst {
		c.members = r.members
	}
	writers := make([]roles.Member, len(r.requests))
	for i, req := range r.requests {
		writers[i] = req.from
	}
	c.quorum.Propose(raws, pullFirst, writers, func(at quorum.Position, err error) {
		c.round = nil
		if err != nil {
			giveUp(r.requests)
			return
		}
		for _, req := range r.requests {
			verdict := verdictOf(req.refusal, at)
			verdict.Superseded = req.superseded
			req.respond(verdict)
		}
		c.slow = !c.slow && c.cfg.Uptime()-began > freshFor
		if !c.slow && asks != 0 {
			elections.Claims().Confirm(asks)
		}
	})
}

// commits returns those of the round that is being proposed.
func (c *certifier) commits() []*state.Commit {
	if c.round == nil {
		return nil
	}
	return c.round.commits
}

func verdictOf(refusal error, at quorum.Position) rpc.Verdict {
	switch {
	case refusal == nil:
		return rpc.Verdict{Outcome: rpc.Applied, At: at}
	case errors.Is(refusal, state.ErrStale):
		return rpc.Verdict{Outcome: rpc.Stale, At: at}
	}
	return rpc.Verdict{Outcome: rpc.Refused, At: at, Reason: roles.ReasonOf(refusal), Text: refusal.Error()}
}
