package replicate

import (
	"errors"
	"log/slog"
	"maps"
	"time"

	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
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
func (l *link) compare(theirs reconcile.Heartbeat) {
	mine := l.mesh.heartbeat(false)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lag.Observe(theirs, *mine); l.lag.Due() {
		signal(l.mesh.pullNow)
	}
}

func (l *link) pullDue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lag.Due()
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
			if _, caughtUp := m.h.Session.Standing(); !caughtUp {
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
	mark, theirs := l.lag.Begin(*mine), l.lag.Theirs()
	l.mu.Unlock()

	began := time.Now()
	// Only a member that has everything can tell us that we have.
	err := l.runPull(l.tasks.ctx, pullOptions{overtaken: overtaken, report: !mine.CaughtUp && theirs.CaughtUp})
	switch reason := roles.ReasonOf(err); {
	case err == nil:
	case reason == roles.DiskFull || reason == roles.Protocol:
		if reason == roles.Protocol {
			l.mesh.h.Session.Refused(l.peer, err, nil)
		} else {
			l.mesh.log.Warn("cannot take what a member has", "peer", l.peer.String(), "err", err)
		}
		l.queue(func() {
			l.lag.Rest(int(time.Since(began) / beatInterval))
			l.beat = true
		})
		return
	case reason == roles.TooLarge:
		if !l.warned.Swap(true) { // or the member could fill the log
			l.mesh.log.Warn("cannot take what a member has", "peer", l.peer.String(), "err", err)
		}
	default:
		l.mesh.log.Debug("a pull stopped", "peer", l.peer.String(), "err", err)
		return
	}
	l.queue(func() { l.lag.Done(mark); l.beat = true })
}

// serveSync answers one pull, all from one snapshot.
func (l *link) serveSync(p *pipe) {
	defer l.serving.Add(-1)
	if l.serving.Add(1) > maxServing {
		return
	}
	snap := l.mesh.h.Sync.Snapshot()
	defer snap.Release()
	l.charge(serveLane, streamCost)
	for start := time.Now(); time.Since(start) < maxPullAge; {
		var req reconcile.Request
		if p.within(roundTimeout); l.receive(p, serveLane, maxRequest, &req) != nil || !l.mesh.welcome(l.peer) {
			return
		}
		began := time.Now()
		r, err := reconcile.Answer(snap, req)
		l.charge(serveLane, requestCost)
		if l.mesh.Charge(l.peer, serveLane, began); err != nil {
			level := slog.LevelWarn
			if errors.Is(err, reconcile.ErrBadRequest) { // or the member could fill the log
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
