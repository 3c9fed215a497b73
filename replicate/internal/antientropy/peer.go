package antientropy

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

const (
	// maxServing bounds the pulls that one member can make at once: its regular
	// one, those that its user asked for, and one whose end has yet to arrive.
	maxServing = 4
	// maxPullAge bounds how long a member keeps the store from reclaiming space.
	maxPullAge = 2 * keepListSlice
	// streamCost is what a member is charged for starting a pull.
	streamCost = time.Millisecond
)

// Peer is anti-entropy on one link.
type Peer struct {
	syncer  *Syncer
	link    *link.Link
	pulled  func()       // has a heartbeat tell the peer what a pull brought
	serving atomic.Int32 // its pulls that are being answered
	warned  atomic.Bool  // of a pull that this node refused

	mu       sync.Mutex
	schedule reconcile.Schedule
	running  *Running // the scheduled pull that is under way, or nil
}

// Running is a scheduled pull, which a caller that needs the same commits can wait for.
type Running struct {
	theirs state.Fingerprint // the peer's digest before it began
	done   chan struct{}
	err    error
}

// Brings waits for the pull, and reports whether it has brought all that the peer holds while it has some digest. r may be nil.
func (r *Running) Brings(ctx context.Context, theirs state.Fingerprint) bool {
	if r == nil {
		return false
	}
	select {
	case <-r.done:
		return r.err == nil && r.theirs == theirs
	case <-ctx.Done():
		return false
	}
}

// Attach takes on a new link. It calls pulled after each scheduled pull.
func (s *Syncer) Attach(l *link.Link, pulled func()) *Peer {
	return s.peers.Add(l, &Peer{syncer: s, link: l, pulled: pulled})
}

// HandOver keeps this node from counting as behind when the link moves to another connection.
func (p *Peer) HandOver(to *Peer) {
	next := p.current().Successor()
	to.update(func() { to.schedule = next })
}

func (p *Peer) update(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
}

func (p *Peer) current() reconcile.Schedule {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.schedule
}

// Observe takes the peer's heartbeat, and has a pull start if that calls for one.
func (p *Peer) Observe(theirs reconcile.Heartbeat) {
	mine := p.syncer.Heartbeat()
	p.syncer.store.HearBeat(p.link.Peer, theirs, theirs.Digest == mine.Digest)
	if len(mine.Gaps) > 0 && theirs.Digest == mine.Digest && theirs.CaughtUp {
		p.syncer.store.Level(p.link.Peer)
	}
	p.update(func() { p.schedule.Observe(theirs, mine) })
	if p.current().Due() {
		p.syncer.wake.Raise()
	}
}

// scheduledPull returns the time that this node has spent comparing.
func (p *Peer) scheduledPull(overtaken <-chan struct{}) (compared time.Duration) {
	l, mine := p.link, p.syncer.Heartbeat()
	var mark reconcile.Mark
	running := &Running{done: make(chan struct{})}
	p.update(func() { mark, running.theirs, p.running = p.schedule.Begin(mine), p.schedule.Theirs().Digest, running })
	began := time.Now()
	// Only a member that has everything can tell us that we have.
	err := p.pull(l.Tasks.Ctx, pullOptions{overtaken: overtaken, report: !mine.CaughtUp && mark.TheyCaughtUp, compared: &compared})
	p.update(func() { running.err, p.running = apartFromQuota(err), nil })
	close(running.done)
	reason := roles.ReasonOf(err)
	deferred := reason == roles.DiskFull || errors.Is(err, reconcile.ErrPageMissing) || errors.Is(err, state.ErrOverQuota)
	switch {
	case err == nil && mark.TheyCaughtUp:
		p.syncer.store.Level(l.Peer)
	case reason == roles.Protocol:
		p.syncer.status.Refused(l.Peer, err, nil)
	case reason == roles.DiskFull, reason == roles.TooLarge && !p.warned.Swap(true): // or the member could fill the log
		l.Room.Log.Warn("cannot take what a member has", "peer", l.Peer.String(), "err", err)
	case err != nil && reason != roles.TooLarge && !deferred:
		l.Debug("a pull stopped", err)
		return compared
	}
	if reason == roles.Protocol || deferred {
		p.update(func() { p.schedule.Rest(int(time.Since(began) / link.BeatInterval)) })
	} else {
		p.update(func() { p.schedule.Done(mark) })
	}
	p.pulled()
	return compared
}

// within runs do as one of the link's tasks, with a context that also ends with the link.
func (p *Peer) within(ctx context.Context, do func(context.Context, *Peer) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.link.Tasks.Ctx, cancel)()
	err := rpc.ErrNoAnswer
	if p.link.AwaitReady(ctx) {
		p.link.Tasks.Run(func() { err = do(ctx, p) })
	}
	return err
}

// Serve answers one pull, all from one snapshot.
func (p *Peer) Serve(s *wire.Stream) {
	defer p.serving.Add(-1)
	if p.serving.Add(1) > maxServing {
		return
	}
	l, snap := p.link, p.syncer.store.Snapshot()
	defer snap.Release()
	l.Charge(link.Serving, streamCost)
	for start := time.Now(); time.Since(start) < maxPullAge; {
		var req reconcile.Request
		s.Within(wire.RoundTimeout)
		if l.Receive(s, link.Serving, wire.MaxRequest, &req) != nil || !l.Room.Welcome(l.Peer) {
			return
		}
		began := time.Now()
		r, err := reconcile.Answer(snap, req)
		l.Charge(link.Serving, link.RequestCost)
		l.ChargeSince(link.Serving, began)
		switch {
		case errors.Is(err, reconcile.ErrBadRequest): // a warning would let the member fill the log
			l.Debug("cannot answer a member's pull", err)
		case err != nil:
			l.Room.Log.Warn("cannot answer a member's pull", "peer", l.Peer.String(), "err", err)
		}
		if err != nil || s.Send(r) != nil {
			return
		}
	}
}
