// Package decision runs a room's conditional batches and bounded adds, and says when its claims may be granted. It does no I/O.
//
// Both are optimistic concurrency control with one certifier, the room's authority:
//
//	writer (proposer.go)                  authority (certifier.go)            voters
//	  signs a commit, and keeps it
//	  Batch{conditions, commit}   --->      checks them against its log
//	                                        proposes the commit        --->    hold it
//	                              <---      Verdict                    <---
//	  stores the commit, and gossips it
//
// A writer that gets no verdict sends the same commit again, to whoever decides by then. That one knows it by its id if it was applied.
package decision

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/authority"
	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/engine/wait"
	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// voteTimeout is how long a voter has to answer. One that takes longer stops being a voter until it has caught up.
const voteTimeout = 4 * time.Second

// Config is what Decisions is made from.
type Config struct {
	Run        uint64
	Seats      int // as in quorum.New
	Presence   *presence.Presence
	Leadership *authority.Leadership
	Commits    *commitq.Queue
	Verifier   *state.Verifier
	Call       func(to roles.Member, req rpc.Request, timeout time.Duration, done func(rpc.Response, error))
	Pull       func(from roles.Member, done func(error))
	Whole      func(context.Context, func(error)) // waits for the end of the first sync
	RoomTime   func() int64
	Uptime     func() time.Duration
	Log        *slog.Logger
}

// Decisions is one node's part in a room's decisions: as a writer, as a voter and perhaps as the authority. It is not safe for concurrent use.
type Decisions struct {
	cfg       Config
	quorum    *quorum.Quorum
	proposer  proposer
	certifier certifier
	backlog   backlog
	standings uint64 // the elections' count when the quorum was last told
}

// New returns the decisions of a node that has just started.
func New(cfg Config) *Decisions {
	d := &Decisions{cfg: cfg, backlog: backlog{commits: cfg.Commits}}
	d.quorum = quorum.New(quorum.Voter{Member: cfg.Presence.Self, Run: cfg.Run}, cfg.Seats, quorumRoom{d})
	d.certifier = certifier{cfg: &d.cfg, quorum: d.quorum}
	d.proposer = proposer{cfg: &d.cfg, quorum: d.quorum, local: &d.certifier, backlog: &d.backlog}
	return d
}

// Step acts on whatever has happened since the last one, and reports whether that gives the elections news.
func (d *Decisions) Step() (again bool) {
	elections := d.cfg.Leadership.Elections
	if steps := elections.Steps(); steps != d.standings {
		d.standings = steps
		d.quorum.SetStanding(elections.Standing())
	}
	d.quorum.Step()
	d.proposer.step()
	d.certifier.step()
	d.proposer.step() // which may just have had a verdict
	d.quorum.Step()
	d.backlog.step(d.cfg.Uptime())
	elections.SetMandate(d.quorum.Mandate())
	return elections.Stale()
}

// Deadline returns the uptime at which there must be another Step, or 0.
func (d *Decisions) Deadline() time.Duration {
	return wait.Earliest(d.backlog.deadline(), d.certifier.turns.deadline())
}

// Proposed reports whether some bytes are the commit of a batch of this node's that has no answer yet.
func (d *Decisions) Proposed(raw []byte) bool {
	return slices.ContainsFunc(d.proposer.commits(), func(c *state.Commit) bool { return bytes.Equal(c.Raw(), raw) })
}

// Tick counts half a second.
func (d *Decisions) Tick() {
	d.quorum.Tick()
	d.proposer.tick()
}

// Waiting reports whether this node is waiting for members to come back, so as to have a majority.
func (d *Decisions) Waiting() bool { return d.quorum.Waiting() }

// Missed reports whether this node, which is leaving, has yet to be taken off the voters.
func (d *Decisions) Missed() bool {
	return d.quorum.Missed() && d.cfg.Leadership.Elections.ExpectsDecider()
}

// Submit has a view's batch decided, after that view's earlier ones. Unless it returns an error it calls done
// once, and if the batch starts with an add then with the value that this node has for that key. guest is as in state.Update.As.
func (d *Decisions) Submit(view uint64, guest *roles.Identity, call state.Call, conditions state.Conditions, done func(sum int64, err error)) error {
	return d.proposer.submit(view, guest, call, conditions, done)
}

// Close fails this node's batches that have no answer.
func (d *Decisions) Close() {
	d.backlog.flush()
	d.proposer.close()
}

// Serve answers another member's call.
func (d *Decisions) Serve(from roles.Member, req rpc.Decision, respond func(rpc.Response, error)) {
	elections := d.cfg.Leadership.Elections
	switch {
	case req.Vote != nil && elections.MayDecide(from):
		d.quorum.Serve(from, *req.Vote, func(v quorum.Vote, err error) { respond(rpc.Response{Vote: &v}, err) })
	case req.Batch != nil && elections.Votes(from):
		d.certifier.receive(from, req.Batch, nil, func(v rpc.Verdict) {
			respond(rpc.Response{Verdict: &v, Unhurried: v.Outcome == rpc.Applied && d.quorum.Told(from, v.At)}, nil)
		})
	case req.CatchUp && elections.Votes(from):
		d.certifier.pullFrom(from, func(err error) { respond(rpc.Response{}, err) })
	default:
		respond(rpc.Response{}, roles.Forbidden.Errorf("as far as %s knows, your node has no such part in the room's decisions", d.cfg.Presence.ID))
	}
}

// quorumRoom is a room as its quorum sees it.
type quorumRoom struct{ *Decisions }

func (r quorumRoom) Now() uint64 { return uint64(max(r.cfg.RoomTime(), 0)) }

func (r quorumRoom) Call(to roles.Member, req quorum.Request, unhurried bool, done func(quorum.Vote, error)) {
	r.cfg.Call(to, rpc.Request{Decision: &rpc.Decision{Vote: &req}, Unhurried: unhurried}, voteTimeout, func(answer rpc.Response, err error) {
		if answer.Vote == nil {
			done(quorum.Vote{}, orNoAnswer(err))
			return
		}
		done(*answer.Vote, err)
	})
}

func orNoAnswer(err error) error {
	if err == nil {
		return rpc.ErrNoAnswer
	}
	return err
}

// Pull waits for the end of the first sync, before which pulls leave maps out.
func (r quorumRoom) Pull(from roles.Member, done func(error)) {
	r.cfg.Whole(context.Background(), func(err error) {
		if err != nil {
			done(err)
			return
		}
		r.cfg.Pull(from, done)
	})
}

func (r quorumRoom) Store(raws [][]byte, done func(error)) {
	// This node has verified the commits that it has signed or certified.
	var commits []*state.Commit
	var unverified [][]byte
	size, known := 0, slices.Concat(r.proposer.commits(), r.certifier.commits())
	for _, raw := range raws {
		size += len(raw)
		if at := slices.IndexFunc(known, func(c *state.Commit) bool { return bytes.Equal(c.Raw(), raw) }); at >= 0 {
			commits = append(commits, known[at])
		} else {
			unverified = append(unverified, raw)
		}
	}
	store := state.Decisions.Confirm
	if !r.quorum.Follows() {
		store = state.Decisions.Enact
	}
	// No two commits of one proposal write the same key, so their order does not matter.
	r.backlog.add(&commitq.Job{Size: size, Done: done, Apply: func(u *state.Update) error {
		others, complaint := r.cfg.Verifier.Verify(slices.DeleteFunc(unverified, u.HoldsRaw))
		if complaint != nil {
			r.cfg.Log.Debug("the authority proposed a commit that cannot be read", "err", complaint)
		}
		for _, c := range slices.Concat(commits, others) {
			if err := store(u.Decisions(), c); err != nil {
				return err
			}
		}
		return nil
	}})
	if len(raws) == 0 || !r.quorum.Follows() || r.cfg.Presence.Closed { // a campaign, the next round or the room's end waits for it
		r.backlog.flush()
	}
	if r.quorum.Follows() { // it need not wait for the verdict too
		r.proposer.chosen(commits)
	}
}
