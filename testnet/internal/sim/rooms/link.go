package rooms

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// stream is one of a link's streams. Each keeps its own order, and may overtake the others.
type stream int

const (
	sessionStream stream = iota
	gossipStream
	rpcStream
	pullStream
	streams
)

// link is one node's end of a link.
type link struct {
	node, peer *node
	far        *link
	line       fanout.Line
	outlet     *fanout.Outlet
	due        [streams]time.Duration // when the last that was sent on each arrives
	broken     bool                   // nothing more arrives, and neither end has been told
	ended      bool

	live, hasState bool // the peer's first heartbeat has come, and its first election state
	heard          bool // since the last election tick
	silentBeats    int
	schedule       reconcile.Schedule
	pulling        bool
	awaited        []*func() // what fails if the link ends
}

// open sends the first heartbeat, which nothing overtakes.
func (l *link) open(line fanout.Line) {
	l.line, l.outlet = line, l.node.links.router.Attach(l.peer.member, line)
	l.node.links.byMachine[l.peer.index] = l
	l.sendHeartbeat(false)
	for s := range l.due {
		l.due[s] = l.due[sessionStream]
	}
}

// send has something happen at the far end, as an input there.
func (l *link) send(s stream, arrive func(far *link)) {
	w := l.node.world
	delay := w.network.latency
	if s == gossipStream { // so that whatever depends on a commit often overtakes it
		delay *= 4
	}
	l.due[s] = max(l.due[s], w.clock+w.upTo(delay))
	l.arriveAfter(l.due[s]-w.clock, arrive)
}

func (l *link) arriveAfter(d time.Duration, arrive func(far *link)) {
	w, far := l.node.world, l.far
	l.peer.after(d, func() {
		far.broken = far.broken || !w.network.reaches(l.node.machine, l.peer.machine)
		if !far.broken && !far.ended {
			far.heard, far.silentBeats = true, 0
			arrive(far)
		}
	})
}

// close ends the link, and tells the far end if it can.
func (l *link) close() {
	l.send(sessionStream, (*link).end)
	l.end()
}

func (l *link) end() {
	l.ended, l.node.links.byMachine[l.peer.index] = true, nil
	l.node.links.router.Detach(l.outlet)
	l.node.world.logf("%s's link to %s ends", l.node, l.peer)
	if l.live {
		l.node.Depart(l.peer.member)
	}
	for _, fail := range slices.Clone(l.awaited) {
		(*fail)()
	}
}

// await returns a function that reports whether it is the first to end some wait. The end of the link is another, and calls fail.
func (l *link) await(fail func()) (first func() bool) {
	var onEnd func()
	first = func() bool {
		i := slices.Index(l.awaited, &onEnd)
		if i >= 0 {
			l.awaited = slices.Delete(l.awaited, i, i+1)
		}
		return i >= 0
	}
	onEnd = func() {
		if first() {
			fail()
		}
	}
	l.awaited = append(l.awaited, &onEnd)
	return first
}

// follows reports whether the peer is known to listen to a scope's gossip.
func (l *link) follows(scope string) bool {
	_, follows := l.schedule.Theirs().Scopes[scope]
	return follows
}

func (l *link) sendHeartbeat(fresh bool) {
	beat, preferences := l.node.links.heartbeat(fresh), l.node.links.router.Preferences()
	l.send(sessionStream, func(far *link) {
		far.outlet.Hear(beat.Scopes, preferences)
		far.receiveHeartbeat(beat)
	})
}

func (l *link) receiveHeartbeat(beat reconcile.Heartbeat) {
	n := l.node
	subscribed := slices.ContainsFunc(slices.Collect(maps.Keys(beat.Scopes)), func(scope string) bool { return !l.follows(scope) })
	n.Announce(l.peer.member, beat.Scopes, beat.Fresh)
	own := n.links.heartbeat(false)
	n.Chores.Hear(beat, beat.Digest == own.Digest)
	l.schedule.Observe(beat, own)
	if !l.live {
		l.live = true
		l.sendState()
	}
	if subscribed {
		l.sendHeartbeat(true)
	}
	if !l.schedule.Due() || l.pulling {
		return
	}
	mine := n.links.heartbeat(false)
	mark := l.schedule.Begin(mine)
	l.pulling = true
	l.pull(pullOptions{report: !mine.CaughtUp && beat.CaughtUp}, func(err error) {
		l.pulling = false
		if err == nil {
			l.schedule.Done(mark)
			l.sendHeartbeat(false)
		}
	})
}

func (l *link) sendSnapshot(scope string) {
	from, f := l.node.member, replicate.ScopedFrame{Scope: scope, Frame: l.node.Realtime.Snapshot(scope)}
	l.send(sessionStream, func(far *link) { far.node.ReceiveSnapshot(from, f) })
}

func (l *link) sendState() {
	from, s, clock := l.node.member, l.node.links.state, l.node.Clock.Now()
	l.send(rpcStream, func(far *link) {
		far.node.Hear(from, carry(&l.node.world.network, *s), clock)
		far.hasState = true
		far.node.links.review()
	})
}

func (l *link) call(req rpc.Request, timeout time.Duration, done func(rpc.Response, error)) {
	fail := func() { done(rpc.Response{}, rpc.ErrNoAnswer) }
	first, from, net := l.await(fail), l.node.member, &l.node.world.network
	req = carry(net, req)
	l.node.after(timeout, func() {
		if first() {
			fail()
		}
	})
	l.send(rpcStream, func(far *link) {
		respond := func(response rpc.Response, err error) {
			far.send(rpcStream, func(*link) {
				if first() {
					done(carry(net, response), err)
				}
			})
		}
		switch {
		case req.Ping:
			respond(rpc.Response{Time: far.node.Clock.Now()}, nil)
		case req.Decision != nil:
			far.node.Decisions.Serve(from, *req.Decision, respond)
		case req.Digest:
			far.node.Digest(from, respond)
		default:
			far.node.Messages.Receive(from, *req.Message, respond)
		}
	})
}

type pullOptions struct {
	report   bool // it is the first sync, and the engine hears of its progress
	openOnly bool // it leaves out the maps that the node does not follow
}

// pull runs a reconciliation, one round trip and one group of commits at a time.
func (l *link) pull(opts pullOptions, done func(error)) {
	n, first := l.node, l.await(func() { done(rpc.ErrNoAnswer) })
	pull := reconcile.NewPull(n.Presence.Members())
	pull.FirstSync = !n.Presence.FirstSync.Done()
	var theirs *state.Snapshot // a snapshot in memory needs no releasing
	var held reconcile.HoldBack
	var ask func()
	stored := func(err error) {
		// Another checkpoint was being taken in, the peer is a newcomer too, or the node is exiting.
		if errors.Is(err, roles.NotReady) || errors.Is(err, reconcile.ErrPageMissing) || err != nil && n.Presence.Closed {
			if first() {
				done(err)
			}
			return
		}
		sim.Must(0, err)
		next := func(error) { n.after(0, ask) }
		if progress := pull.Progress(); opts.report && progress != nil {
			n.after(0, func() { n.Pulling(*progress, next) })
		} else {
			next(nil)
		}
	}
	ask = func() {
		req, more := pull.Next(slices.Sorted(maps.Keys(n.Realtime.Positions())))
		if !more || opts.openOnly && !n.Realtime.IsOpen(pull.Scope()) {
			if commits := held.Take(); commits != nil {
				n.Store(nil, commits, stored)
			} else if first() {
				done(nil)
			}
			return
		}
		l.send(pullStream, func(far *link) {
			if theirs == nil {
				theirs = far.node.Commits.Snapshot()
			}
			reply := sim.Must(reconcile.Answer(theirs, req))
			far.send(pullStream, func(*link) {
				got, err := pull.Step(n.Commits.Snapshot(), reply)
				switch {
				case err != nil:
					stored(err)
				case got.Delivery != nil:
					n.Chores.Deliver(context.Background(), got.Delivery, stored)
				case got.Entries == nil && got.Commits == nil:
					stored(nil)
				case got.Entries != nil || opts.report:
					n.Store(got.Entries, n.world.network.verify(got.Commits), stored)
				default:
					n.StoreReady(n.world.network.verify(got.Commits), func(premature []*state.Commit, err error) {
						if overflow := held.Add(premature); overflow != nil {
							n.after(0, func() { n.Store(nil, overflow, stored) })
						} else {
							stored(err)
						}
					})
				}
			})
		})
	}
	ask()
}
