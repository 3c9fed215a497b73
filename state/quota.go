package state

import (
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
)

// This file holds writers and their commits to an Allowance. Each check first tries the totals, and reads slots only near a mark.

// LinkAccount says who pays for the blobs that this node holds.
type LinkAccount interface {
	// Linked returns the bytes of each member's.
	Linked() map[roles.Member]int64
	// Change returns what a member's would gain or lose if its values had so many more links to each blob.
	Change(m roles.Member, links map[blob.ID]int) int64
}

// SetLinks is called after SetLimit, and before the log is shared.
func (l *Log) SetLinks(account LinkAccount) { l.links = account }

// weighed is a write as a quota sees it.
type weighed struct {
	place
	value   []byte
	add     bool
	version Version // 0 for one of this member's, which will beat all that the log holds
}

func (w weighed) takesAway(r Record) bool {
	return r.Value != nil && (w.version == 0 || w.version > r.Version)
}

// effect is what some writes of one member would do to the log.
type effect struct {
	freed    int64 // what the member would be given back
	growth   int   // of the values
	links    map[blob.ID]int
	replaces bool // one takes the place of a write of the member's
	erases   bool // all are erases
	clears   bool // and each takes a value away
	// pins means that they replace only part of a commit's dead writes. Done again and again, that keeps any number of commits current.
	pins bool
}

// quotas is an update's checks of what a member may store.
type quotas struct{ *Update }

func (u *Update) quotas() quotas { return quotas{u} }

func (q quotas) effectOf(writer roles.Member, writes []weighed) effect {
	e := effect{erases: true, links: map[blob.ID]int{}}
	cleared, dropped, pinned := 0, map[roles.ID]int{}, map[roles.ID]bool{}
	for _, w := range writes {
		s := q.slot(w.place)
		old, own := s.record(w.mapID, w.key), s.indexOf(writer)
		e.erases = e.erases && w.value == nil && !w.add
		if w.add {
			e.growth, e.replaces = e.growth+index(old.Value == nil), e.replaces || s.isCounter()
			continue
		}
		if own >= 0 && w.version != 0 && w.version <= s.versions[own].version { // it has been replaced itself
			continue
		}
		e.growth, e.replaces = e.growth+len(w.value)-len(old.Value), e.replaces || own >= 0 || s.isCounter()
		cleared += index(w.takesAway(old) || w.isPrefix() && q.takesAwayUnder(w))
		blob.Linked(w.value, func(id blob.ID) { e.links[id]++ })
		if old.Writer == writer {
			blob.Linked(old.Value, func(id blob.ID) { e.links[id]-- })
		}
		if own < 0 {
			if restated := s.under().restated; len(s.versions) == 0 && restated.writer == writer {
				e.freed += restatedBytes(w.place, restated)
			}
			continue
		}
		was := s.versions[own]
		dropped[was.commit]++
		if c, _ := q.current().currency(was.scope(w.mapID), was.commit); c.refs == dropped[was.commit] {
			e.freed += c.charge
			delete(pinned, was.commit)
		} else if own > 0 || old.Value == nil {
			pinned[was.commit] = true
		}
	}
	// The erase of a prefix names it twice, room-wide and in its map.
	e.clears, e.pins = e.erases && (cleared == len(writes) || cleared > 0 && writes[0].isPrefix()), len(pinned) > 0
	return e
}

// takesAwayUnder is takesAway for the first keys under a prefix.
func (q quotas) takesAwayUnder(prefix weighed) (found bool) {
	left := maxListed
	q.fail(q.base.walk(route{prefix: prefix.key}, func(p place, _ *slot) bool {
		found, left = prefix.takesAway(q.record(p)), left-1
		return !found && left > 0
	}))
	return found
}

// fitsAsWritten is the writer's rule: any writes may go up to a mark, and those that make nothing larger up to the margin.
func (e effect) fitsAsWritten(a Allowance, used Usage, more, mark int64) bool {
	after := used.Plus(more)
	return after.Within(mark) || e.growth <= 0 && after.Within(a.margin()) || e.clears || e.erases && more <= 0
}

// checkOwn returns ErrOverQuota unless this member may make some writes, whose keys placeOf places.
func (q quotas) checkOwn(writes []Write, placeOf func(i int) place) error {
	self := q.Writer()
	a, bound := AllowanceOf(q.Members(), self)
	if !bound || q.restoring {
		return nil
	}
	size := 0
	for _, w := range writes {
		size += w.size() + len(w.Key)
	}
	cost, blobs := chargeFor(len(writes), size), int64(0)
	if q.log.links != nil {
		blobs = q.log.limit.Blobs()
	}
	most := cost + blobs
	if q.draft != nil {
		most += chargeFor(len(q.draft.writes), 2*q.draft.size)
	}
	if q.usage.storedByAll()+most <= a.Quota || a.Usage(q.usage.stored).Plus(most).Within(a.Quota) {
		return nil
	}

	q.seal()
	placed := make([]weighed, len(writes))
	for i, w := range writes {
		placed[i] = weighed{place: placeOf(i), value: w.Value, add: w.Add != nil}
	}
	e, stored := q.effectOf(self, placed), q.usage.stored
	if blobs > 0 { // the account has yet to hear of the links that this update has made
		links := q.newLinks()
		linked, earlier := q.log.links.Linked(), q.log.links.Change(self, links)
		for id, count := range links {
			e.links[id] += count
		}
		more := q.log.links.Change(self, e.links) - earlier
		cost, e.growth = cost+more, e.growth+int(more)
		stored = func(m roles.Member) int64 { return q.usage.stored(m) + linked[m] + earlier*int64(index(m == self)) }
	}
	used := a.Usage(stored)
	if e.fitsAsWritten(a, used, cost-e.freed, a.Quota) {
		return nil
	}
	return a.Refuse(q.Members(), used, cost-e.freed)
}

// newLinks returns how many more links to each blob this member's values have than before the update.
func (q quotas) newLinks() map[blob.ID]int {
	links := map[blob.ID]int{}
	for _, changes := range q.outcome.Changes {
		for _, c := range changes {
			blob.Linked(c.After.Value, func(id blob.ID) { links[id] += index(c.After.Writer == q.Writer()) })
			blob.Linked(c.Before.Value, func(id blob.ID) { links[id] -= index(c.Before.Writer == q.Writer()) })
		}
	}
	return links
}

// usageNear returns what a commit's writer stores, and false if the commit is sure to stay within a mark.
func (q quotas) usageNear(a Allowance, c *Commit, mark int64) (used Usage, near bool) {
	if q.usage.storedByAll()+c.charge() <= mark {
		return used, false
	}
	used = a.Usage(q.usage.stored)
	return used, !used.Plus(c.charge()).Within(mark)
}

func (q quotas) effectOfCommit(c *Commit) effect {
	writes := make([]weighed, len(c.body.Writes))
	for i, w := range c.body.Writes {
		writes[i] = weighed{c.body.placeOf(w), w.Value, w.Add != nil, w.Version}
	}
	return q.effectOf(c.body.Writer, writes)
}

// checkReceived is the receiver's rule, for a valid commit and a quota. It counts no blobs: those give way to commits, whichever came first.
func (q quotas) checkReceived(c *Commit, quota int64) error {
	writer := c.body.Writer
	a, bound := AllowanceOf(q.judged, writer)
	if a.Quota = quota; !bound || quota == 0 || Vouches(q.judged, c.source, writer) {
		return nil
	}
	used, near := q.usageNear(a, c, a.Slack())
	if !near || q.Decisions().Supersedes(c) || q.log.members.Keeps(writer, c.id) { // a mod has vouched for those that it keeps
		return nil
	}
	e := q.effectOfCommit(c)
	more := c.charge() - e.freed
	switch after := used.Plus(more); {
	case after.Within(a.Slack()), (e.replaces || e.erases) && after.Within(a.turnover()):
	case e.erases && more <= 0, e.clears && !e.pins && c.isLean():
	default:
		return a.Refuse(q.judged, used, more)
	}
	return nil
}

// isLean reports whether a commit of erases has no more heads and version vectors than is usual. Such commits
// pass every mark, so this bounds how much larger they are than the values that they take away.
func (c *Commit) isLean() bool {
	spare := 512
	for _, w := range c.body.Writes {
		spare += len(w.Key) + 128
	}
	return len(c.raw) <= spare+len(c.body.Map)
}

// reserveFor is the rule of the authority, which refuses a batch where a receiver would defer it. The rest of the update counts the batch as stored.
func (q quotas) reserveFor(c *Commit) error {
	a, bound := AllowanceOf(q.judged, c.body.Writer)
	if !bound {
		return nil
	}
	more := c.charge()
	if used, near := q.usageNear(a, c, a.margin()); near {
		e := q.effectOfCommit(c)
		if more -= e.freed; !e.fitsAsWritten(a, used, more, a.margin()) {
			return a.Refuse(q.judged, used, more)
		}
	}
	q.usage.reserve(c.body.Writer, max(more, 0))
	return nil
}

// forDecided is what a commit that has been decided is held to. No honest authority comes near it, whichever quota it had heard of.
func (q quotas) forDecided() int64 { return 2 * q.Members().HighestQuota() }
