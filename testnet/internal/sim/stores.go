package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
)

// This file gives the voters commits. Their gossip is slow and lossy, and nothing repairs
// it but the fetches that the rules ask for, so a grant that comes early is soon found.

// store is a voter's commits, and those on their way to it. Each commit is known by its mark.
type store struct {
	tracker *causal.Tracker
	commits map[causal.Mark]bool
	gossip  []gossiped
	fetches []fetching
}

type gossiped struct {
	due    time.Duration
	from   *voter
	commit causal.Mark
}

type fetching struct {
	causal.Fetch
	due time.Duration
}

func newStore(id roles.Member, run uint64) store {
	return store{tracker: causal.NewTracker(id, run), commits: map[causal.Mark]bool{}}
}

// catchUpTime bounds a new authority's round of fetches, and its new simulator's after that.
func (h *hall) catchUpTime() time.Duration { return 2 * (2*h.latency + 2*instant) }

func (h *hall) writeUnder(v *voter, n election.Name) {
	v.tracker.Wrote(v.tracker.Written().Seq + 1)
	commit := v.tracker.Written()
	h.logf("%s writes commit %d under %v", v, commit.Seq, n)
	v.commits[commit] = true
	if h.whole {
		h.guarded[n] = append(h.guarded[n], commit)
	}
	for _, to := range h.running() {
		if h.linked(v, to) && h.chance(80) {
			to.gossip = append(to.gossip, gossiped{h.clock + h.upTo(4*h.latency), v, commit})
		}
	}
}

func (h *hall) linked(from, to *voter) bool {
	return from.rules != nil && to.in[from] != nil && !to.in[from].cut
}

func (h *hall) startFetches(v *voter) {
	for _, f := range v.tracker.Due() {
		v.fetches = append(v.fetches, fetching{f, h.clock + h.upTo(2*h.latency)})
	}
}

// takeCommits gives a voter the gossip and the fetches that have come due.
func (h *hall) takeCommits(v *voter) {
	for len(v.gossip) > 0 && v.gossip[0].due <= h.clock {
		if g := v.gossip[0]; h.linked(g.from, v) && g.from.tracker.Written().Run == g.commit.Run {
			v.commits[g.commit] = true
			v.tracker.Judged(g.from.id, causal.Span{Run: g.commit.Run, First: g.commit.Seq, Last: g.commit.Seq})
		}
		v.gossip = v.gossip[1:]
	}
	v.fetches = slices.DeleteFunc(v.fetches, func(f fetching) bool {
		from := h.voters[slices.IndexFunc(h.voters, func(other *voter) bool { return other.id == f.From })]
		linked := h.linked(from, v)
		if f.due > h.clock || linked && from.frozenUntil > h.clock {
			return false
		}
		if linked {
			maps.Copy(v.commits, from.commits)
		}
		v.tracker.Fetched(f.Fetch, linked)
		return true
	})
	v.rules.Recheck()
	h.step(v)
}
