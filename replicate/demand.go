package replicate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// This file has what a room asks of its members when its user needs it, and
// not when heartbeats call for it. Each call does what it can until ctx ends.

const (
	// startGrace is how long a mesh that has just started may need to reach its members.
	startGrace = 2 * time.Second
	// farewellTimeout is how long a member has to confirm this node's last letters.
	farewellTimeout = time.Second
	// digestTimeout is how long a member has to say what it holds.
	digestTimeout = 3 * time.Second
	// maxAside bounds the bytes of set-aside commits taken from all members in one call.
	maxAside = 64 << 20
)

// Sync pulls from every member that can be reached, all at once.
func (m *Mesh) Sync(ctx context.Context) {
	m.onEveryLink(ctx, func(ctx context.Context, l *link) error { return l.runPull(ctx, pullOptions{}) })
}

// SyncWith returns once this node has all that a member holds now. With openOnly it
// leaves out the maps that are not open here. If the two agree, it takes one round trip.
func (m *Mesh) SyncWith(ctx context.Context, from roles.Member, openOnly bool) error {
	type answer struct {
		digest state.Fingerprint
		err    error
	}
	answered := make(chan answer, 1)
	if err := m.Call(from, rpc.Request{Digest: true}, digestTimeout, func(r rpc.Response, err error) { answered <- answer{r.Digest, err} }); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case theirs := <-answered:
		if theirs.err != nil || theirs.digest == m.heartbeat(false).Digest {
			return theirs.err
		}
	}
	l := m.linkTo(from)
	if l == nil {
		return rpc.ErrNoAnswer
	}
	return l.within(ctx, func(ctx context.Context, l *link) error { return l.runPull(ctx, pullOptions{openOnly: openOnly}) })
}

// SetAside returns the commits that the members who can be reached have set
// aside. Their signatures are checked, and nothing else.
func (m *Mesh) SetAside(ctx context.Context) (all []*state.Commit) {
	var mu sync.Mutex
	m.onEveryLink(ctx, func(ctx context.Context, l *link) error {
		p, err := l.open(forSync)
		if err != nil {
			return err
		}
		defer p.abort()
		defer context.AfterFunc(ctx, p.abort)()
		share := maxAside / max(len(m.allLinks()), 1) // so that no member crowds out another
		for req := (reconcile.AsideRequest{}); share > 0; {
			var r reconcile.Reply
			if err := errors.Join(p.send(reconcile.Request{Aside: &req}), p.receive(maxReply, &r)); err != nil {
				return err
			}
			commits, err := state.VerifyCommits(r.Records)
			mu.Lock()
			all = append(all, commits...)
			mu.Unlock()
			if req.After = r.After; err != nil || r.After == nil {
				return err
			}
			for _, c := range commits {
				share -= c.Size()
			}
			if len(commits) == 0 {
				return reconcile.ErrBadReply
			}
		}
		return nil
	})
	return all
}

func (m *Mesh) onEveryLink(ctx context.Context, do func(context.Context, *link) error) {
	m.awaitMeeting(ctx)
	var asking sync.WaitGroup
	for _, l := range m.allLinks() {
		asking.Go(func() {
			if err := l.within(ctx, do); err != nil {
				m.log.Debug("a member did not answer in full", "peer", l.peer.String(), "err", err)
			}
		})
	}
	asking.Wait()
}

// within runs do as one of the link's tasks, with a context that also ends with the link.
func (l *link) within(ctx context.Context, do func(context.Context, *link) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.tasks.ctx, cancel)()
	err := rpc.ErrNoAnswer
	select {
	case <-ctx.Done():
	case <-l.attached:
		l.tasks.run(func() { err = do(ctx, l) })
	}
	return err
}

// Settle waits until some member has reported the same digest as this node's,
// or none is left to. It lets last writes leave before a Close.
func (m *Mesh) Settle(ctx context.Context) {
	pollUntil(ctx, func() bool {
		mine, links := m.heartbeat(false).Digest, m.allLinks()
		return len(links) == 0 || slices.ContainsFunc(links, func(l *link) bool {
			l.mu.Lock()
			defer l.mu.Unlock()
			return l.lag.Theirs().Digest == mine
		})
	})
}

// Farewell waits until each member has this node's last stance and letters, and
// then its realtime keys, so that the kept ones are carried on with their last
// values. Close must follow.
func (m *Mesh) Farewell(ctx context.Context) {
	m.leaving.Store(true)
	mine, _ := m.h.Session.Standing()
	links := m.allLinks()
	for _, l := range links {
		last := func(rpc.Response, error) {
			l.queue(func() {
				for scope := range mine {
					if _, shared := l.lag.Theirs().Scopes[scope]; shared {
						l.owed[scope] = true
					}
				}
				l.last = true
			})
		}
		if err := m.Call(l.peer, rpc.Request{Ping: true}, farewellTimeout, last); err != nil {
			last(rpc.Response{}, err)
		}
	}
	for _, l := range links {
		select {
		case <-l.done:
		case <-ctx.Done():
		}
	}
}

// awaitMeeting gives a mesh that has just started the time to reach its members.
// With no link at all, it waits for as long as the first calls take.
func (m *Mesh) awaitMeeting(ctx context.Context) {
	pollUntil(ctx, func() bool {
		return time.Since(m.made) > startGrace && len(m.allLinks()) > 0 || !m.book.busy(m.unlinked)
	})
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func pollUntil(ctx context.Context, done func() bool) {
	poll := time.NewTicker(beatInterval / 25)
	defer poll.Stop()
	for !done() {
		select {
		case <-ctx.Done():
			return
		case <-poll.C:
		}
	}
}
