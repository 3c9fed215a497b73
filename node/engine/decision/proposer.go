package decision

import (
	"errors"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cells"
)

const (
	// maxPending and maxPendingSize bound one view's batches that have no answer, in number and in bytes.
	maxPending          = 1024
	maxPendingSize      = 16 << 20
	maxGuestPendingSize = 1 << 20
	// maxTries bounds how often a batch is signed again because its node was behind.
	maxTries = 16
	// verdictTimeout is longer than an authority waits for a majority.
	verdictTimeout = 15 * time.Second
	catchUpTimeout = 5 * time.Second
)

var (
	errReplaced = errors.New("the decider has been replaced")
	errInDoubt  = roles.Unreachable.Errorf("the room split, or its authority changed, while the batch was being decided, so it may or may not have been applied; read its keys before you try again")
)

// proposer is the writer's side. It has one batch of each view under way at a time.
type proposer struct {
	cfg     *Config
	quorum  *quorum.Quorum
	local   *certifier
	backlog *backlog

	views []*viewQueue
	lanes []uint64 // those that are free; see state.Update.Propose
	lane  uint64   // the highest so far
}

type viewQueue struct {
	id      uint64
	batches []*batch
	size    int
}

// batch is a decision that has no answer yet.
type batch struct {
	guest      *roles.Identity // who signs it, if not this node
	call       state.Call
	conditions state.Conditions
	done       func(sum int64, err error) // nil once it has been called
	size, age  int

	busy   bool // a job, a call or a pull is under way for it
	paused bool // until the next tick, or the next mandate
	signed bool
	commit *state.Commit // nil if this node found the conditions false
	lane   uint64
	tries  int

	sentUnder quorum.Mandate
	// interrupt, if set, ends its wait for the decider that has the mandate waitsUnder.
	interrupt  func(error)
	waitsUnder quorum.Mandate
	// doubt is the line of majorities in which the commit has been sent without a verdict, or 0. split is set if that happened in two.
	doubt    uint64
	split    bool
	caughtUp bool // this node and the authority have pulled from each other for it
	chosen   bool
}

func (p *proposer) submit(view uint64, guest *roles.Identity, call state.Call, conditions state.Conditions, done func(int64, error)) error {
	at := slices.IndexFunc(p.views, func(v *viewQueue) bool { return v.id == view })
	if at < 0 {
		at, p.views = len(p.views), append(p.views, &viewQueue{id: view})
	}
	v, b := p.views[at], &batch{guest: guest, call: call, conditions: conditions, done: done}
	for _, w := range call.Writes {
		b.size += len(w.Key) + len(w.Value)
	}
	for _, e := range conditions.Expect {
		b.size += len(e.Key)
	}
	if len(v.batches) >= maxPending || v.size > maxPendingSize {
		return roles.TooLarge.Errorf("this game has its limit of %d conditional batches, or %d MiB of them, waiting for the authority; wait for some answers", maxPending, maxPendingSize>>20)
	}
	if guest != nil && v.size > maxGuestPendingSize {
		return roles.TooLarge.Errorf("this guest has its limit of %d MiB of conditional batches waiting for the authority; wait for some answers", maxGuestPendingSize>>20)
	}
	v.batches, v.size = append(v.batches, b), v.size+b.size
	return nil
}

func (p *proposer) step() {
	if len(p.views) == 0 {
		return
	}
	decider, mandate := p.cfg.Leadership.Elections.Decider()
	for _, v := range p.views {
		for len(v.batches) > 0 {
			b := v.batches[0]
			if b.done != nil && !b.chosen {
				if err := p.cfg.Leadership.Overdue(b.age); err != nil {
					outcome := "the batch may or may not have been applied"
					if b.sentUnder == (quorum.Mandate{}) { // it was never sent
						outcome = "nothing was changed"
					}
					p.finish(b, 0, roles.Unreachable.Errorf("%s: %w", outcome, err))
				}
			}
			if b.done == nil {
				v.batches[0], v.batches, v.size = nil, v.batches[1:], v.size-b.size
				continue
			}
			// A call to an authority that has died takes seconds to fail, so the batch does not wait for that once there is another.
			for b.interrupt != nil && mandate != b.waitsUnder && mandate != (quorum.Mandate{}) {
				b.interrupt(errReplaced)
			}
			switch {
			case b.busy || b.chosen || mandate == (quorum.Mandate{}) || b.paused && mandate == b.sentUnder:
			case !b.signed:
				p.sign(b)
			default:
				p.send(b, decider, mandate)
			}
			break
		}
	}
	p.views = slices.DeleteFunc(p.views, func(v *viewQueue) bool { return len(v.batches) == 0 })
}

func (p *proposer) tick() {
	for _, v := range p.views {
		for _, b := range v.batches {
			b.age, b.paused = b.age+1, false
		}
	}
}

func (p *proposer) close() {
	for _, v := range p.views {
		for _, b := range v.batches {
			if !b.chosen {
				p.finish(b, 0, roles.Unreachable.Errorf("the room was closed before the authority had answered, so the batch may or may not have been applied"))
			}
		}
	}
}

func (p *proposer) finish(b *batch, sum int64, err error) {
	done := b.done
	if done == nil {
		return
	}
	b.done = nil
	if b.lane != 0 && (err == nil || !b.busy && b.doubt == 0 && !b.chosen) {
		p.lanes = append(p.lanes, b.lane)
	}
	done(sum, err)
}

// await marks a batch busy, and returns a callback that goes on with it unless it has been settled meanwhile.
func (b *batch) await(next func(error)) func(error) {
	b.busy = true
	return func(err error) {
		b.busy = false
		if b.done != nil && !b.chosen {
			next(err)
		}
	}
}

// awaitDecider is await for a call or a pull, which may be interrupted. Only the first call of its callback counts.
func (b *batch) awaitDecider(next func(error)) func(error) {
	resume, over := b.await(next), false
	b.interrupt = func(err error) {
		if !over {
			over, b.interrupt = true, nil
			resume(err)
		}
	}
	return b.interrupt
}

// queue adds a job that finds in the log all that this node knows to be decided.
func (p *proposer) queue(j *commitq.Job) {
	p.backlog.flush()
	p.cfg.Commits.Add(j)
}

// sign makes the batch's commit from this node's log, which by then has the view's earlier writes.
func (p *proposer) sign(b *batch) {
	if b.lane == 0 && len(p.lanes) > 0 {
		b.lane, p.lanes = p.lanes[len(p.lanes)-1], p.lanes[:len(p.lanes)-1]
	} else if b.lane == 0 {
		p.lane++
		b.lane = p.lane
	}
	var commit *state.Commit
	p.queue(&commitq.Job{
		Size: b.size,
		Apply: func(u *state.Update) error {
			return u.As(b.guest, func(u *state.Update) error {
				call, err := cells.WithDrops(u, b.call, cells.SeriesOf(u.Writer(), p.cfg.Run))
				if err == nil && u.Decisions().Meets(b.conditions) == nil {
					commit, err = u.Decisions().Propose(call, b.lane)
				}
				return err
			})
		},
		Done: b.await(func(err error) {
			b.signed, b.commit = true, commit
			if err != nil {
				p.finish(b, 0, err)
			}
		}),
	})
}

func (p *proposer) send(b *batch, decider roles.Member, mandate quorum.Mandate) {
	req := &rpc.Batch{Mandate: mandate, Conditions: b.conditions}
	if b.commit != nil {
		req.Commit = b.commit.Raw()
	}
	b.sentUnder, b.waitsUnder, b.paused = mandate, mandate, false
	var verdict rpc.Verdict
	take := func(error) { p.take(b, decider, verdict) }
	if decider == p.cfg.Presence.Self {
		answered := b.await(take)
		p.local.receive(decider, req, b.commit, func(v rpc.Verdict) {
			verdict = v
			answered(nil)
		})
		return
	}
	answered := b.awaitDecider(take)
	p.cfg.Call(decider, rpc.Request{Decision: &rpc.Decision{Batch: req}}, verdictTimeout, func(answer rpc.Response, err error) {
		if err == nil && answer.Verdict != nil {
			verdict = *answer.Verdict
		}
		answered(nil)
	})
}

// undecided notes that the batch's commit has been sent, and that no verdict will come.
func (b *batch) undecided() {
	b.paused = true
	if b.commit != nil {
		b.split, b.doubt = b.split || b.doubt != 0 && b.doubt != b.sentUnder.Founded, b.sentUnder.Founded
	}
}

func (p *proposer) take(b *batch, decider roles.Member, v rpc.Verdict) {
	switch {
	case v.Outcome == rpc.Applied && b.commit != nil:
		b.age = 0 // it must not be given up on now
		p.learn(b, decider, v.At, func() { p.publish(b) })
	case v.Outcome != rpc.Refused && v.Outcome != rpc.Stale:
		b.undecided()
	case b.split || b.doubt != 0 && (b.doubt != b.sentUnder.Founded || v.Superseded): // another authority may have applied it
		p.finish(b, 0, errInDoubt)
	case v.Outcome == rpc.Stale:
		b.doubt = 0
		p.pull(b, decider, func() { p.recheck(b, nil) })
	default:
		b.doubt = 0
		p.learn(b, decider, v.At, func() { p.recheck(b, refusalIn(v)) })
	}
}

// learn calls next once this node's log has all that had been decided at some position, or has that queued.
func (p *proposer) learn(b *batch, decider roles.Member, at quorum.Position, next func()) {
	if !p.quorum.Learn(at) {
		p.pull(b, decider, next)
	} else if !b.chosen {
		next()
	}
}

// pull goes on even if it fails, since the verdict stands either way. A decider's successor has all that it decided.
func (p *proposer) pull(b *batch, decider roles.Member, next func()) {
	if decider == p.cfg.Presence.Self {
		next()
		return
	}
	p.cfg.Pull(decider, b.awaitDecider(func(err error) {
		if errors.Is(err, errReplaced) {
			decider, b.waitsUnder = p.cfg.Leadership.Elections.Decider()
			p.pull(b, decider, next)
		} else {
			next()
		}
	}))
}

func (p *proposer) retry(b *batch) {
	b.signed, b.commit, b.tries = false, nil, b.tries+1
	if b.tries >= maxTries {
		p.finish(b, 0, roles.Conflict.Errorf("others keep writing the batch's keys, and nothing was changed; read them again, and try again"))
	}
}

// recheck holds the authority's refusal, or with nil its finding that this node was behind, against this node's log.
// If the two still disagree on the conditions, one of them lacks a plain write that the other has, as when
// a game expects a version that has yet to reach the authority. So they catch up, once. They do so with
// every try while the authority lacks membership entries, since this node may have signed more of those meanwhile.
func (p *proposer) recheck(b *batch, refusal error) {
	holds := false
	p.queue(&commitq.Job{
		Apply: func(u *state.Update) error {
			// A conflict is borne out only by a conflict, and not by a bound that fails here too.
			own := u.Decisions().Meets(b.conditions)
			holds = own == nil || errors.Is(refusal, roles.Conflict) && !errors.Is(own, roles.Conflict)
			return nil
		},
		Done: b.await(func(error) {
			switch agree := holds == (refusal == nil); {
			case errors.Is(refusal, roles.NotReady) && b.tries+1 < maxTries:
				p.catchUp(b)
			case refusal != nil && (agree || b.caughtUp):
				p.finish(b, 0, refusal)
			case agree || b.caughtUp:
				p.retry(b)
			default:
				p.catchUp(b)
			}
		}),
	})
}

// catchUp has this node and the authority pull from each other, and tries the batch again.
func (p *proposer) catchUp(b *batch) {
	decider, mandate := p.cfg.Leadership.Elections.Decider() // it may not be the one that gave the verdict
	b.caughtUp, b.waitsUnder = mandate != (quorum.Mandate{}), mandate
	if decider == p.cfg.Presence.Self || mandate == (quorum.Mandate{}) {
		p.retry(b)
		return
	}
	pulled := b.awaitDecider(func(error) { p.pull(b, decider, func() { p.retry(b) }) })
	p.cfg.Call(decider, rpc.Request{Decision: &rpc.Decision{CatchUp: true}}, catchUpTimeout, func(_ rpc.Response, err error) { pulled(err) })
}

// publish stores a batch that has been applied, and gossips it as this node's, so that what its game sends next comes after it.
func (p *proposer) publish(b *batch) {
	b.chosen = true
	var sum int64
	p.queue(&commitq.Job{
		Size: b.size,
		Apply: func(u *state.Update) error {
			if err := u.Decisions().Publish(b.commit); err != nil {
				return err
			}
			if first := b.call.Writes[0]; first.Add != nil {
				sum = u.Decisions().Sum(b.call.Map, first.Key)
			}
			return nil
		},
		Done: func(err error) {
			if err != nil { // any other reason would say that nothing has changed
				err = roles.Unreachable.Errorf("the authority has applied the batch, but this node could not store it: %w", err)
			}
			p.finish(b, sum, err)
		},
	})
}

// chosen takes commits that this node is storing as a voter.
func (p *proposer) chosen(commits []*state.Commit) {
	for _, v := range p.views {
		if len(v.batches) > 0 {
			if b := v.batches[0]; b.done != nil && !b.chosen && slices.Contains(commits, b.commit) {
				p.publish(b)
			}
		}
	}
}

// commits returns those that are being decided.
func (p *proposer) commits() (all []*state.Commit) {
	for _, v := range p.views {
		if len(v.batches) > 0 && v.batches[0].commit != nil {
			all = append(all, v.batches[0].commit)
		}
	}
	return all
}

func refusalIn(v rpc.Verdict) error {
	switch v.Reason {
	case roles.Conflict, roles.OutOfRange, roles.Invalid, roles.Forbidden, roles.TooLarge:
		return v.Reason.Errorf("%.1000s", v.Text)
	case roles.DiskFull:
		return v.Reason.Errorf("the authority has no space for the batch: %.1000s", v.Text)
	}
	return roles.NotReady.Errorf("the authority could not take the batch, and nothing was changed: %.1000s", v.Text)
}
