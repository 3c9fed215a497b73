package presence

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

const (
	// Gaps are samples. A node keeps so many for each writer that it has deferred and each member that it has heard from, and so many of either kind in all.
	maxGapsEach = 4
	maxGapsKept = 32
	// gapLife is how long a commit is missed once nobody offers it or speaks of it. Its writer may never return.
	gapLife = 30 * 24 * time.Hour
)

// Gaps is what a node knows to be missing from its copy of a room: commits that it has deferred, and
// those that a member has deferred and this node lacks too. The zero value is that of a whole room.
//
// The first kind ends with a pull that defers nothing, the second when the write arrives or the member no longer
// speaks of it. So a node is never made whole by agreeing with one that has copied its part of the room.
type Gaps struct {
	Own   []KnownGap `cbor:"1,keyasint,omitempty"`
	Heard []KnownGap `cbor:"2,keyasint,omitempty"`
}

// KnownGap is a gap, and how this node knows of it.
type KnownGap struct {
	_    struct{} `cbor:",toarray"`
	Gap  reconcile.Gap
	From roles.Member // who spoke of it, or zero
	At   int64        // when it was last offered or spoken of, in Unix seconds
}

// Empty reports whether nothing is known to be missing.
func (g *Gaps) Empty() bool { return len(g.Own)+len(g.Heard) == 0 }

// Clone returns a copy that shares nothing with g.
func (g *Gaps) Clone() Gaps { return Gaps{slices.Clone(g.Own), slices.Clone(g.Heard)} }

// Defer notes a commit that this node has not taken.
func (g *Gaps) Defer(now time.Time, gap state.Gap) {
	count := 0
	for i, k := range slices.Backward(g.Own) {
		if k.Gap.Writer != gap.Writer {
			continue
		}
		if count++; count >= maxGapsEach || k.Gap.Key == gap.Key && k.Gap.Map == gap.Map && k.Gap.Version <= gap.Version {
			g.Own = slices.Delete(g.Own, i, i+1)
		}
	}
	g.Own = append(g.Own[max(0, len(g.Own)+1-maxGapsKept):], KnownGap{Gap: reconcile.Gap{Gap: gap}, At: now.Unix()})
}

// Hear replaces what a member has said that it lacks, and reports whether anything has changed.
func (g *Gaps) Hear(now time.Time, from roles.Member, theirs []reconcile.Gap, local *state.Snapshot) (changed bool) {
	var before, after []reconcile.Gap
	g.Heard = slices.DeleteFunc(g.Heard, func(k KnownGap) bool {
		if k.From == from {
			before = append(before, k.Gap)
		}
		return k.From == from
	})
	for _, gap := range theirs {
		k := KnownGap{Gap: gap, From: from, At: now.Unix()}
		if len(after) < maxGapsEach && len(g.Heard) < maxGapsKept && !k.lapsed(now, local.Members) && !local.Holding(gap.Gap) {
			g.Heard, after = append(g.Heard, k), append(after, gap)
		}
	}
	return !slices.Equal(before, after)
}

// Level notes that this node has all that a member has, and reports whether that has closed a gap.
func (g *Gaps) Level(with roles.Member, local *state.Snapshot) (changed bool) {
	before := len(g.Own)
	g.Own = slices.DeleteFunc(g.Own, func(k KnownGap) bool { return k.Gap.Writer == with || local.Holding(k.Gap.Gap) })
	return len(g.Own) != before
}

// Review drops the gaps that no longer matter, has causeNow judge this node's own again, and reports whether anything has changed.
func (g *Gaps) Review(now time.Time, local *state.Snapshot, causeNow func(state.Gap) state.GapCause) (changed bool) {
	before := len(g.Own) + len(g.Heard)
	g.Heard = slices.DeleteFunc(g.Heard, func(k KnownGap) bool { return k.lapsed(now, local.Members) || local.Holding(k.Gap.Gap) })
	g.Own = slices.DeleteFunc(g.Own, func(k KnownGap) bool { return k.lapsed(now, local.Members) })
	for i := range g.Own {
		gap := &g.Own[i].Gap.Gap
		cause := causeNow(*gap)
		gap.Cause, changed = cause, changed || cause != gap.Cause
	}
	return changed || len(g.Own)+len(g.Heard) != before
}

func (k KnownGap) lapsed(now time.Time, members *roles.State) bool {
	heard := k.From != roles.Member{}
	return members.Role(k.Gap.Writer) < k.Gap.Role || heard && members.Role(k.From) == routes.None ||
		(heard || k.Gap.Cause != state.NoSpace) && now.Sub(time.Unix(k.At, 0)) > gapLife
}

// bySeriousness returns this node's own gaps and then the others, each by their cause.
func (g *Gaps) bySeriousness() []KnownGap {
	all := slices.Concat(g.Own, g.Heard)
	for _, part := range [...][]KnownGap{all[:len(g.Own)], all[len(g.Own):]} {
		slices.SortStableFunc(part, func(a, b KnownGap) int { return cmp.Compare(a.Gap.Cause, b.Gap.Cause) })
	}
	return all
}

// Told returns the gaps for this node's heartbeat. What it has heard is passed on once, so that members cannot keep a rumour alive between them.
func (g *Gaps) Told() (told []reconcile.Gap) {
	for _, k := range g.bySeriousness() {
		if !k.Gap.Heard && len(told) < reconcile.MaxGaps {
			told = append(told, reconcile.Gap{Gap: k.Gap.Gap, Heard: k.From != roles.Member{}})
		}
	}
	return told
}

// Problem says what is missing, and how that is mended, or returns nil.
func (g *Gaps) Problem(members *roles.State) error {
	if g.Empty() {
		return nil
	}
	return g.bySeriousness()[0].explain(members)
}

// NoSpace is Problem if this node has no space for part of the room, and otherwise nil.
func (g *Gaps) NoSpace(members *roles.State) error {
	return explainFirst(g.Own, members, func(k KnownGap) bool { return k.Gap.Blocks() })
}

// SourceLacks returns why a member that is online cannot give this node the whole room, or nil.
func (p *Presence) SourceLacks() error {
	return explainFirst(p.Gaps.Heard, p.Members(), func(k KnownGap) bool { return k.Gap.Blocks() && p.Online(k.From) })
}

func explainFirst(gaps []KnownGap, members *roles.State, match func(KnownGap) bool) error {
	if at := slices.IndexFunc(gaps, match); at >= 0 {
		return gaps[at].explain(members)
	}
	return nil
}

func (k KnownGap) explain(members *roles.State) error {
	what := fmt.Sprintf("writes by %s (one is to %.80q)", members.Describe(k.Gap.Writer), k.Gap.Key)
	if k.Gap.Checkpoint != (roles.ID{}) {
		what = "the keys that the owner has compacted"
	}
	if k.From == (roles.Member{}) {
		switch k.Gap.Cause {
		case state.NoSpace:
			return roles.DiskFull.Errorf("this node lacks part of the room: it has no space for %s; free some of its disk, raise --room-limit or erase keys, and the rest arrives", what)
		case state.OverQuota:
			return roles.TooLarge.Errorf("this node lacks part of the room: %s are over the room's quota; they arrive once an admin raises member_quota or that member erases keys, and a ban drops them", what)
		}
		return roles.NotReady.Errorf("this node lacks part of the room: %s were deferred; there is room for them now, and they arrive when a member that holds them is online", what)
	}
	why := "they arrive when a member that holds them is online"
	switch {
	case k.Gap.Blocks():
		why = "its disk is full, or the room is at its --room-limit; they arrive when a member that holds them is online"
	case k.Gap.Cause == state.OverQuota:
		why = "they are over the room's quota, and arrive once an admin raises member_quota or their writer erases keys"
	}
	return roles.NotReady.Errorf("this node lacks part of the room, and so does %s, which is missing %s: %s", members.Describe(k.From), what, why)
}
