package replicate

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// A room pulls from one member at a time, so that it fetches nothing twice. But
// no pull keeps the next waiting for more than its turn, whatever its peer does.
const (
	pullTurn = 2 * time.Second
	// firstTurn is for the first sync, which is long, and loses a few replies at each change of member.
	firstTurn = 6 * time.Second
	// A pull that has been overtaken stops, and resumes later. One that has brought
	// no commit yet would have to start again, so it goes on for this long.
	pullSlice = 20 * time.Second
	// Half of a keep-list cannot be resumed, so a pull gets longer for that.
	keepListSlice = 15 * time.Minute
	// maxPullAge bounds how long a member keeps the store from reclaiming space.
	maxPullAge = 2 * keepListSlice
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
	running := map[*link]chan struct{}{} // the pulls that have outlasted their turns
	overtake := func() {}
	for {
		select {
		case <-m.tasks.ctx.Done():
			return
		case <-m.pullNow:
		}
		maps.DeleteFunc(running, func(_ *link, done chan struct{}) bool { return isClosed(done) })
		for _, l := range m.allLinks() {
			if running[l] != nil || !l.pullDue() {
				continue
			}
			overtaken, done, turn := make(chan struct{}), make(chan struct{}), pullTurn
			if _, caughtUp := m.replica.Standing(); !caughtUp {
				turn = firstTurn
			}
			if !l.tasks.start(func() {
				l.pull(overtaken)
				close(done)
				signal(m.pullNow)
			}) {
				continue
			}
			overtake()
			overtake = func() { close(overtaken) }
			select {
			case <-done:
			case <-time.After(turn):
				running[l] = done
			}
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (l *link) pull(overtaken <-chan struct{}) {
	mine := l.mesh.heartbeat(false)
	l.mu.Lock()
	mark := l.lag.begin(*mine)
	l.mu.Unlock()

	began := time.Now()
	// Only a member that has everything can tell us that we have.
	err := l.runPull(l.tasks.ctx, overtaken, !mine.CaughtUp && mark.theyCaughtUp)
	switch reason := roles.ReasonOf(err); {
	case err == nil:
	case reason == roles.DiskFull:
		l.mesh.log.Warn("cannot take what a member has", "peer", l.peer.String(), "err", err)
		l.queue(func() {
			l.lag.rest(int(time.Since(began) / beatInterval))
			l.lag.met, l.beat = true, true
		})
		return
	case reason == roles.Protocol || reason == roles.TooLarge:
		if !l.warned.Swap(true) { // or the member could fill the log
			l.mesh.log.Warn("cannot take what a member has", "peer", l.peer.String(), "err", err)
		}
	default:
		l.mesh.log.Debug("a pull stopped", "peer", l.peer.String(), "err", err)
		return
	}
	l.queue(func() { l.lag.pulled, l.lag.met, l.beat = mark, true, true })
}

// batch is one reply on its way to the disk.
type batch struct {
	commits  []*state.Commit
	progress *Progress // to report once it is stored
}

// runPull fetches and verifies one reply while the one before is being stored.
func (l *link) runPull(ctx context.Context, overtaken <-chan struct{}, report bool) error {
	p, err := l.open(forSync)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, p.abort)

	batches := make(chan batch, 1)
	var storing sync.WaitGroup
	var full error // the storing goroutine's, until it ends
	storing.Go(func() {
		for b := range batches {
			if ctx.Err() == nil && len(b.commits) > 0 {
				if err := l.mesh.replica.Store(ctx, nil, b.commits); errors.Is(err, state.ErrRoomFull) {
					full = err // the erases further on are still taken
				} else if err != nil {
					cancel(err)
				}
			}
			if ctx.Err() == nil && full == nil && b.progress != nil {
				l.mesh.replica.Pulling(*b.progress)
			}
		}
	})
	err = l.fetch(ctx, p, batches, overtaken, report)
	close(batches)
	storing.Wait()
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return cmp.Or(err, full)
}

func (l *link) fetch(ctx context.Context, p *pipe, batches chan<- batch, overtaken <-chan struct{}, report bool) error {
	m := l.mesh
	pull := NewPull(m.replica.Members())
	reported, slice := -1, pullSlice
	for start := time.Now(); ; {
		inUse, _ := m.replica.Standing()
		req, more := pull.Next(slices.Sorted(maps.Keys(inUse)))
		if !more {
			return nil
		}
		inKeepList := pull.entries != nil && pull.entries.partial != nil
		if ran := time.Since(start); isClosed(overtaken) && ran > slice && (!inKeepList || ran > keepListSlice) {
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

		if len(got.Entries) > 0 { // they come before any commit
			err = errors.Join(m.storeEntries(ctx, l.peer, got.Entries), err)
		}
		if err == nil {
			err = pull.entries.checkPages(m.replica.Members())
		}

		var b batch
		if err == nil {
			b.commits, err = state.VerifyCommits(got.Commits)
		}
		if len(b.commits) > 0 {
			slice = 0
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
	l.charge(serveLane, streamCost)
	for start := time.Now(); time.Since(start) < maxPullAge; {
		var req Request
		if p.within(roundTimeout); l.receive(p, serveLane, maxRequest, &req) != nil || !l.mesh.welcome(l.peer) {
			return
		}
		began := time.Now()
		r, err := Answer(snap, req)
		l.charge(serveLane, requestCost)
		if l.mesh.Charge(l.peer, serveLane, began); err != nil {
			level := slog.LevelWarn
			if errors.Is(err, errBadRequest) { // or the member could fill the log
				level = slog.LevelDebug
			}
			l.mesh.log.Log(l.tasks.ctx, level, "cannot answer a member's pull", "peer", l.peer.String(), "err", err)
			return
		}
		if p.send(r) != nil {
			return
		}
	}
}
