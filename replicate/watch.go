package replicate

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
)

// dialGrace is how long a node that has just started holds back from elections
// for a connection to come about. Members that are offline never answer at all.
const dialGrace = 350 * time.Millisecond

// watchLoop gives the Replica's elections their ticks, and tells it how far
// this node has caught up. It sleeps while the node is alone.
func (m *Mesh) watchLoop() {
	ticker := time.NewTicker(election.TickInterval)
	defer ticker.Stop()
	starting, behind, ticking := true, false, true
	for first := true; ; first = false {
		isStarting := starting && time.Since(m.made) < startGrace && m.meeting()
		links := m.allLinks()
		isBehind := slices.ContainsFunc(links, (*link).behind)
		if first || isStarting != starting || isBehind != behind {
			starting, behind = isStarting, isBehind
			m.h.Election.Catching(starting, behind)
		}
		if !ticking && len(links) > 0 {
			ticking = true
			ticker.Reset(election.TickInterval)
		}
		select {
		case <-m.tasks.ctx.Done():
			return
		case <-m.watchNow:
		case <-ticker.C:
			links = m.allLinks()
			heard := make(map[roles.Member]bool, len(links))
			for _, l := range links {
				heard[l.peer] = l.stirred()
			}
			if ticking = m.h.Election.Tick(heard) || starting || len(links) > 0; !ticking {
				ticker.Stop()
			}
		}
	}
}

// meeting reports whether a member that seems to be in reach has yet to be heard.
func (m *Mesh) meeting() bool {
	grace := dialGrace
	if m.stance.Load().Dedicated { // no player is waiting at it, and the room has probably played on without it
		grace = startGrace
	}
	// In this order, because each stage leaves the next behind it.
	if time.Since(m.made) < grace && m.book.busy(m.unlinked) {
		return true
	}
	m.mu.Lock()
	calling := len(m.calling) > 0
	m.mu.Unlock()
	return calling || slices.ContainsFunc(m.allLinks(), func(l *link) bool { return !l.stood.Load() })
}

// stirred reports whether anything has come from the peer since it was last called.
func (l *link) stirred() bool {
	before := l.watched
	if l.watched = l.pipe.heard.Load(); l.postPipe.Load() != nil {
		l.watched += l.postPipe.Load().heard.Load()
	}
	return l.watched != before
}

// behind reports whether this node has yet to take what the peer had when they met.
func (l *link) behind() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lag.Behind()
}
