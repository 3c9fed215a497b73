package replicate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// A room pulls from one member at a time, so that it fetches nothing twice. A
// pull that has run this long gives way if another is due, and resumes later.
const (
	pullSlice = 20 * time.Second
	// Half of a keep-list cannot be resumed, so a pull gets longer for that.
	keepListSlice = 15 * time.Minute
)

// maxServing bounds the pulls that one member can make at once: its regular
// one, those that its user asked for, and one whose end has yet to arrive.
const maxServing = 4

var errGaveWay = errors.New("another member's turn")

// compare takes the peer's heartbeat, and starts a pull if that calls for one.
func (l *link) compare(theirs heartbeat) {
	mine := l.mesh.heartbeat(false)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lag.observe(theirs, *mine); l.lag.due {
		signal(l.mesh.pullNow)
	}
}

func (l *link) pullDue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lag.due
}

func (m *Mesh) pullLoop() {
	for {
		select {
		case <-m.tasks.ctx.Done():
			return
		case <-m.pullNow:
		}
		for _, l := range m.allLinks() {
			if l.pullDue() {
				l.tasks.run(l.pull)
			}
		}
	}
}

func (l *link) pull() {
	mine := l.mesh.heartbeat(false)
	l.mu.Lock()
	mark := l.lag.begin(*mine)
	l.mu.Unlock()

	// Only a member that has everything can tell us that we have.
	err := l.runPull(l.tasks.ctx, !mine.CaughtUp && mark.theyCaughtUp)
	switch reason := roles.ReasonOf(err); {
	case err == nil:
	case reason == roles.DiskFull || reason == roles.Protocol:
		l.mesh.log.Warn("cannot take what a member has", "peer", l.peer.String(), "err", err)
	default:
		l.mesh.log.Debug("a pull stopped", "peer", l.peer.String(), "err", err)
		return
	}
	l.queue(func() { l.lag.pulled, l.lag.met, l.beat = mark, true, true })
}

// batch is one reply on its way to the disk.
type batch struct {
	entries  []*roles.Entry
	commits  []*state.Commit
	progress *Progress // to report once it is stored
}

// runPull fetches and verifies one reply while the one before is being stored.
func (l *link) runPull(ctx context.Context, report bool) error {
	p, err := l.open(forSync)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, p.abort)

	batches := make(chan batch, 1)
	var storing sync.WaitGroup
	storing.Go(func() {
		for b := range batches {
			if ctx.Err() == nil && len(b.entries)+len(b.commits) > 0 {
				if err := l.mesh.replica.Store(ctx, b.entries, b.commits); err != nil {
					cancel(err)
				}
			}
			if ctx.Err() == nil && b.progress != nil {
				l.mesh.replica.Pulling(*b.progress)
			}
		}
	})
	err = l.fetch(p, batches, report)
	close(batches)
	storing.Wait()
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

func (l *link) fetch(p *pipe, batches chan<- batch, report bool) error {
	m := l.mesh
	pull := NewPull(m.replica.Members())
	reported := -1
	for start := time.Now(); ; {
		inUse, _ := m.replica.Standing()
		req, more := pull.Next(slices.Sorted(maps.Keys(inUse)))
		if !more {
			return nil
		}
		slice := pullSlice
		if pull.entries != nil && pull.entries.partial != nil {
			slice = keepListSlice
		}
		if time.Since(start) > slice && slices.ContainsFunc(m.allLinks(), func(o *link) bool { return o != l && o.pullDue() }) {
			return errGaveWay
		}
		var r Reply
		p.within(roundTimeout)
		if err := errors.Join(p.send(req), p.receive(maxReply, &r)); err != nil {
			return err
		}
		l.pipe.heard.Add(1)
		local := m.replica.Snapshot()
		got, err := pull.Step(local, r)
		local.Release()

		b := batch{entries: got.Entries}
		if err == nil {
			b.commits, err = state.VerifyCommits(got.Commits)
		}
		if err == nil && report && len(pull.work) != reported {
			if b.progress = pull.progress(); b.progress != nil {
				reported = len(pull.work)
			}
		}
		if batches <- b; err != nil {
			return err
		}
	}
}

// serveSync answers one pull, all from one snapshot.
func (l *link) serveSync(p *pipe) {
	defer l.serving.Add(-1)
	if l.serving.Add(1) > maxServing {
		return
	}
	snap := l.mesh.replica.Snapshot()
	defer snap.Release()
	for {
		var req Request
		if p.within(roundTimeout); p.receive(maxRequest, &req) != nil || !l.mesh.welcome(l.peer) {
			return
		}
		r, err := Answer(snap, req)
		if err != nil {
			l.mesh.log.Warn("cannot answer a member's pull", "peer", l.peer.String(), "err", err)
			return
		}
		if p.send(r) != nil {
			return
		}
	}
}
