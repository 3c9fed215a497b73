package node

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/state"
)

const (
	tickInterval = 500 * time.Millisecond
	tidyTicks    = 120 // between updates that only trim the history
	recentTicks  = 6   // for which a write may not have reached anyone yet
)

// writer is the one goroutine that changes a room's log. It takes whatever is
// waiting, with no timer, into one disk sync.
type writer struct {
	room            *Room
	jobs            chan *job
	callers, chores *semaphore.Weighted
	quit, done      chan struct{}

	gate    sync.RWMutex // held to send a job, so that none is sent after stop
	stopped bool

	// The goroutine's own.
	ticks, wroteAt int
	untold         bool
}

func startWriter(r *Room) *writer {
	w := &writer{
		room: r, jobs: make(chan *job, maxJobs), callers: semaphore.NewWeighted(jobBudget), chores: semaphore.NewWeighted(jobBudget),
		quit: make(chan struct{}), done: make(chan struct{}), wroteAt: -recentTicks, untold: true,
	}
	go w.run()
	return w
}

// drain waits for the jobs queued so far, and reports whether this node has written lately.
func (w *writer) drain() (wroteLately bool) {
	_ = w.do(context.Background(), func(*state.Update) error { return nil }) // their callers hear of any error
	// A job of its own, because wroteAt changes only after the group that the first was in.
	_ = w.do(context.Background(), func(*state.Update) error {
		wroteLately = w.ticks-w.wroteAt < recentTicks
		return nil
	})
	return wroteLately
}

// stop finishes the queued jobs, and refuses later ones.
func (w *writer) stop() {
	w.gate.Lock()
	w.stopped = true
	w.gate.Unlock()
	close(w.quit)
	<-w.done
}

func (w *writer) run() {
	defer close(w.done)
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case j := <-w.jobs:
			w.write(j)
		case <-ticker.C:
			w.room.tick()
			if w.ticks++; w.ticks%tidyTicks == 0 {
				w.offer(0, &job{apply: func(*state.Update) error { return nil }})
			}
			w.tell()
			w.storeStranded()
		case <-w.quit:
			for len(w.jobs) > 0 {
				w.write(<-w.jobs)
			}
			return
		}
	}
}

func (w *writer) write(first *job) {
	r := w.room
	r.mu.Lock()
	r.pinned = r.durable.Snapshot()
	r.mu.Unlock()

	group, sent := []*job{first}, 0
	out, failure := r.durable.Update(r.node.now(), func(u *state.Update) {
		first.err = first.apply(u)
		for len(w.jobs) > 0 && !u.Full() { // the budgets bound the group
			j := <-w.jobs
			group, j.err = append(group, j), j.apply(u)
		}
		// The commits leave now, so that the members' disks sync while this one does.
		// Those of a job with a second half wait, to arrive with it.
		if !slices.ContainsFunc(group, func(j *job) bool { return j.then != nil }) {
			sent = r.gossipEarly(u.Sign())
		}
	})

	r.mu.Lock()
	before := r.pinned
	r.pinned = nil
	if failure == nil {
		r.setMembers(r.durable.Members())
		for _, j := range group {
			if j.err == nil && j.then != nil {
				j.err = j.then()
			}
		}
		r.publish(out)
		r.gossip(out.Written[sent:])
		r.causes.Wrote(r.causes.numbered)
		for _, j := range group {
			if j.err == nil && j.shown != nil {
				j.shown()
			}
		}
	}
	r.mu.Unlock()
	if len(out.Written) > 0 || before.Members != r.durable.Members() {
		w.wroteAt = w.ticks
	}
	if before.Members != r.durable.Members() {
		w.storeStranded()
	}
	before.Release()

	for _, j := range group {
		if j.err == nil {
			j.err = failure
		}
		j.finish(j.err)
	}
	if out.SetAside {
		w.untold = true
		w.tell()
	}
}

// tell lets this node's games know of its writes that were set aside. If none
// is attached, that waits on disk until one is.
func (w *writer) tell() {
	const perJob = 1024
	r := w.room
	if !w.untold || !r.hasGame() {
		return
	}
	var untold []state.Refused
	w.offer(0, &job{
		apply: func(u *state.Update) error {
			untold = u.TakeUntold(perJob)
			return nil
		},
		then: func() error {
			w.untold = len(untold) >= perJob
			for _, refused := range untold {
				r.noteRefusal(refused.Map, refused.Key, r.node.id, refused.Why)
				r.tellGames(event.Rejected{Map: refused.Map, Key: refused.Key, Err: refused.Why})
			}
			return nil
		},
	})
}
