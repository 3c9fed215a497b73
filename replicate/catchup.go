package replicate

import (
	"cmp"
	"context"
	"time"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/pause"
)

// This file has the waits that span several protocols: for the members after a start,
// for what they hold, and for their taking this node's last writes. Each lasts until ctx ends at most.

const (
	// startGrace is how long a mesh that has just started may need to reach its members.
	startGrace = 2 * time.Second
	// dialGrace is how long it holds back from elections for a connection to
	// come about. Members that are offline never answer at all.
	dialGrace = 350 * time.Millisecond
	// farewellTimeout is how long a member has to confirm this node's last calls.
	farewellTimeout = time.Second
	// digestTimeout is how long a member has to say what it holds.
	digestTimeout = 3 * time.Second
	pollInterval  = 20 * time.Millisecond
)

// Sync pulls from every member that can be reached, all at once.
func (m *Mesh) Sync(ctx context.Context) {
	m.awaitLinks(ctx)
	m.sync.PullFromAll(ctx)
}

// SyncWith returns once this node has all that a member holds now. With openOnly it
// leaves out the maps that are not open here. If the two agree, it takes one round trip.
func (m *Mesh) SyncWith(ctx context.Context, from roles.Member, openOnly bool) error {
	running := m.sync.Running(from)
	theirs, err := m.calls.Await(ctx, from, rpc.Request{Digest: true}, digestTimeout)
	if err != nil || theirs.Digest == m.sync.Heartbeat().Digest {
		return err
	}
	// Members that have just met are pulling already, and a second pull would fetch the same again.
	// A first sync is not waited for, because its other maps may take much longer than the open ones.
	if !openOnly && (cmp.Or(m.sync.Running(from), running).Brings(ctx, theirs.Digest) || theirs.Digest == m.sync.Heartbeat().Digest) {
		return nil
	}
	return m.sync.PullFrom(ctx, from, openOnly)
}

// SetAside returns the commits that the members who can be reached have set
// aside. Their signatures are checked, and nothing else.
func (m *Mesh) SetAside(ctx context.Context) []*state.Commit {
	m.awaitLinks(ctx)
	return m.sync.SetAside(ctx)
}

// Settle waits until some member has reported the same digest as this node's,
// or none is left to. It lets last writes leave before a Close.
func (m *Mesh) Settle(ctx context.Context) {
	for len(m.sessions.All()) > 0 && len(m.sync.Agreeing()) == 0 && pause.For(ctx, pollInterval) == nil {
	}
}

// Farewell waits until each member has this node's last election state and calls, and
// then its realtime keys, so that the kept ones are carried on with their last
// values. Close must follow.
func (m *Mesh) Farewell(ctx context.Context) {
	m.sessions.Leave()
	scopes, _ := m.h.Session.Standing()
	all := m.sessions.All()
	for _, s := range all {
		if m.Call(s.Link.Peer, rpc.Request{Ping: true}, farewellTimeout, func(rpc.Response, error) { s.Farewell(scopes) }) != nil {
			s.Farewell(scopes)
		}
	}
	for _, s := range all {
		select {
		case <-s.Done:
		case <-ctx.Done():
		}
	}
}

// awaitLinks gives a mesh that has just started the time to reach its members.
// With no link at all, it waits for as long as the first dials take.
func (m *Mesh) awaitLinks(ctx context.Context) {
	for (time.Since(m.room.Started) <= startGrace || len(m.sessions.All()) == 0) && m.sessions.FirstDials() && pause.For(ctx, pollInterval) == nil {
	}
}

// electionLoop gives the room's elections their ticks, and tells them how far
// this node has caught up. It sleeps while the node is alone.
func (m *Mesh) electionLoop() {
	ticker := pause.NewTicker(election.TickInterval)
	defer ticker.Stop()
	starting, behind, ticking := true, false, true
	for first := true; ; first = false {
		isStarting := starting && time.Since(m.room.Started) < startGrace && m.expectsCandidate()
		if isBehind := m.sync.Behind(); first || isStarting != starting || isBehind != behind {
			starting, behind = isStarting, isBehind
			m.h.Election.Catching(starting, behind)
		}
		if !ticking && len(m.sessions.All()) > 0 {
			ticking = true
			ticker.Again()
		}
		select {
		case <-m.room.Tasks.Ctx.Done():
			return
		case <-m.electNow:
		case <-ticker.C:
			heard := m.calls.Heard()
			if ticking = m.h.Election.Tick(heard) || starting || len(heard) > 0; ticking {
				ticker.Again()
			}
		}
	}
}

// expectsCandidate reports whether a member that seems to be in reach has yet to give its election state.
func (m *Mesh) expectsCandidate() bool {
	grace := dialGrace
	if m.calls.Declared().Dedicated { // no player is waiting at it, and the room has probably played on without it
		grace = startGrace
	}
	// In this order, because a member passes from each stage to the next.
	return time.Since(m.room.Started) < grace && m.sessions.FirstDials() || m.sessions.Calling() || m.calls.AwaitsState()
}
