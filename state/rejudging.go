package state

import (
	"cmp"
	"math"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// When the membership changes, the commits that it bears on are judged again. In a large room that is a chore, which goes round three stages:
//
//	find    reads the commits, and notes those whose standing differs from the index's
//	match   reads them again, for the valid writes that move up when the void ones leave their slots
//	apply   sets each void commit aside, and in the same slice puts those writes in its place
//
// So between two slices the index is that of a node which has heard only part of the news: every commit shows whole or not at all, and
// the digest is that of the commits which show. New commits are judged by the new membership at once. All that is stored is a mark that
// the chore is pending. After a kill it reads from the start again, and finds only what it had not applied.

const (
	// smallRoom is the bytes up to which a room is gone through within one update.
	smallRoom = 256 << 10
	// maxFindings bounds the keys and commits that one round holds in memory.
	maxFindings = 1 << 15

	// Work is counted in units of about a microsecond.
	sliceEffort  = 3000
	commitEffort = 14 // to judge a commit, and look up its standing
	readEffort   = 4  // to read a slot
	writeEffort  = 12
)

// pace lets a test take small rooms through many slices and rounds. A zero field stands for its constant.
type pace struct {
	smallRoom       int64
	slice, findings int
}

// rejudging is how far the chore has got.
type rejudging struct {
	by func(roles.Member) bool // the writers whose commits it covers

	stage       func(*rejudging, *Update)
	find, match cursor
	effort      int            // left in this slice
	timed       bool           // the slice also ends when the update's time is up
	lacking     []*roles.Entry // the checkpoints that count and are not in use, as of this slice

	void []roles.ID // current, and not valid
	due  []roles.ID // valid, and not where they belong
	// heirs has each key of the void commits, with the best valid write for each of the registers in its slot.
	heirs map[place][]heir
}

// cursor is a position in a scan of the commits.
type cursor struct {
	from roles.ID
	done bool
}

// heir is a writer's set, or an add to a tally.
type heir struct {
	writerVersion
	tally tallyID // zero for a set
}

func everyone(roles.Member) bool { return true }

func newRejudging(by func(roles.Member) bool) *rejudging {
	return &rejudging{by: by, stage: (*rejudging).findSome, heirs: map[place][]heir{}}
}

// Rejudging reports whether the index has yet to catch up with the membership.
func (s *Snapshot) Rejudging() bool { return s.ground.Rejudging }

func (u *Update) small() bool {
	return u.meta.Size+int64(u.meta.HistorySize) <= cmp.Or(u.log.pace.smallRoom, smallRoom)
}

// rejudger starts the chore, and carries it from one update to the next.
type rejudger struct{ *Update }

func (u *Update) rejudger() rejudger { return rejudger{u} }

// start begins to bring the index in line with the membership, for the commits of some writers. What an earlier start had found no longer holds.
func (rj rejudger) start(by func(roles.Member) bool) {
	covered := by
	if r := rj.log.rejudging; r != nil {
		earlier := r.by
		covered = func(m roles.Member) bool { return by(m) || earlier(m) }
	}
	rj.log.rejudging = newRejudging(covered)
	if rj.small() {
		rj.finish()
	}
}

// finish does all that is left within this update.
func (rj rejudger) finish() {
	for rj.log.rejudging != nil && rj.err == nil {
		rj.log.rejudging.slice(rj.Update, math.MaxInt)
	}
}

// slice does about so much of the chore. r is nil if the update has finished it already.
func (r *rejudging) slice(u *Update, effort int) {
	if r == nil {
		return
	}
	r.effort, r.timed = effort, effort != math.MaxInt
	r.stage(r, u)
	if r.find.done && len(r.void)+len(r.due) == 0 {
		u.log.rejudging = nil
	}
}

// checkTime comes after each commit.
func (r *rejudging) checkTime(u *Update) {
	if r.timed && u.Overtime() {
		r.effort = 0
	}
}

// endUpdate ends an update's part in the chore.
func (rj rejudger) endUpdate() {
	r := rj.log.rejudging
	if r != nil {
		r.matchFresh(rj.Update)
	}
	if pending := r != nil; pending != rj.ground.Rejudging {
		rj.reshape().Rejudging = pending
	}
}

// resume starts the chore again after a restart or a failed update. The mark does not say whose commits it covered.
func (rj rejudger) resume() {
	if rj.ground.Rejudging && rj.log.rejudging == nil {
		rj.log.rejudging = newRejudging(everyone)
	}
}

// needsHistory reports whether a commit in the history may have been chosen as an heir.
func (r *rejudging) needsHistory() bool { return r != nil && len(r.heirs) > 0 }

func (r *rejudging) findSome(u *Update) {
	full := func() bool { return len(r.heirs)+len(r.void)+len(r.due) >= cmp.Or(u.log.pace.findings, maxFindings) }
	r.lacking = u.ground.lacking(u.judged)
	r.scan(u, &r.find, func(record []byte) bool { return r.by(writerOfHeld(record)) }, func(h held) {
		r.examine(u, h)
		if full() {
			r.effort = 0
		}
	})
	switch {
	case !r.find.done && !full():
	case len(r.void) > 0:
		r.stage, r.match = (*rejudging).matchSome, cursor{}
	default:
		r.stage = (*rejudging).applySome
	}
}

// examine changes nothing that a view could see.
func (r *rejudging) examine(u *Update, h held) {
	refs, current := u.current().refCount(h.scope(), h.id)
	valid := u.judge(h.Commit) == nil
	if !current {
		r.effort -= readEffort * len(h.body.Writes)
	}
	switch {
	case valid:
		u.meta.Newest = max(u.meta.Newest, h.newest())
		if u.standing().misplaced(h, refs, current) {
			r.due = append(r.due, h.id)
		}
	case current && r.spares(u, h):
	case current:
		r.void = append(r.void, h.id)
		for _, w := range h.body.Writes {
			r.heirs[h.body.placeOf(w)] = nil
		}
	default:
		r.effort -= writeEffort * len(h.body.Writes)
		u.standing().setFloors(h.Commit)
	}
}

// spares reports whether a void commit is to stay current for now. Whoever has dropped a commit for a checkpoint leaves
// it off keep-lists, so it turns void though its writes stand. The sweep takes it then. Setting it aside ahead
// of the checkpoint would take its values away for a while, bring back what it has erased, and tell its writer of a loss.
func (r *rejudging) spares(u *Update, h held) bool {
	if h.newest() > horizon(u.now) {
		return false
	}
	if !slices.ContainsFunc(h.body.Writes, func(w commitWrite) bool {
		r.effort -= writeEffort
		return !u.covered(h.Commit, w)
	}) {
		return true
	}
	if !slices.ContainsFunc(r.lacking, func(e *roles.Entry) bool { return u.log.members.MayRestate(e.ID, h.summary()) }) {
		return false
	}
	u.reshape().Spared = true
	return true
}

// matchSome reads other writers' adds too, since their tallies come back with the set that they lie on.
func (r *rejudging) matchSome(u *Update) {
	r.scan(u, &r.match, func(record []byte) bool { return r.by(writerOfHeld(record)) || mayAdd(record) }, func(h held) { r.offer(u, h) })
	if r.match.done {
		r.stage = (*rejudging).applySome
	}
}

// matchFresh offers the commits that arrive behind the cursor.
func (r *rejudging) matchFresh(u *Update) {
	if r.match != (cursor{}) {
		for _, h := range u.fresh {
			r.offer(u, h)
		}
	}
}

func (r *rejudging) offer(u *Update, h held) {
	valid := false
	for _, w := range h.body.Writes {
		p := h.body.placeOf(w)
		heirs, wanted := r.heirs[p]
		if !wanted {
			continue
		}
		if valid = valid || u.judge(h.Commit) == nil; !valid {
			return
		}
		next := heir{writerVersion: h.stamp(w)}
		if w.Add != nil {
			next.tally = h.tally(w).tallyID
		}
		if at := slices.IndexFunc(heirs, func(other heir) bool { return other.writer == next.writer && other.tally == next.tally }); at < 0 {
			r.heirs[p] = append(heirs, next)
		} else if next.beats(heirs[at].writerVersion) {
			heirs[at] = next
		}
	}
}

// applySome tells views only of the net change to each key, and never of a value that it held within the slice.
func (r *rejudging) applySome(u *Update) {
	r.matchFresh(u)
	before := map[place]Record{}
	take := func(ids *[]roles.ID, apply func(held)) {
		id := (*ids)[0]
		*ids = (*ids)[1:]
		if u.holdsCommit(id) { // or it has left the history
			h, err := u.held(id)
			if u.fail(err); err == nil {
				r.effort -= commitEffort + writeEffort*(1+len(h.body.Writes))
				apply(h)
				r.checkTime(u)
			}
		}
	}
	// First take out what is no longer valid, so that older writes can then move back in.
	var heirs []roles.ID
	for len(r.void) > 0 && r.effort > 2*writeEffort*len(heirs) {
		take(&r.void, func(h held) {
			if _, current := u.current().refCount(h.scope(), h.id); current {
				u.standing().setAside(h.Commit, before)
			}
			u.standing().setFloors(h.Commit)
			for _, w := range h.body.Writes {
				for _, next := range r.heirs[h.body.placeOf(w)] {
					heirs = append(heirs, next.commit)
				}
			}
		})
	}
	slices.SortFunc(heirs, roles.ID.Compare)
	reinstate := func(h held) { u.standing().reinstate(h, before) }
	for heirs = slices.Compact(heirs); len(heirs) > 0; {
		take(&heirs, reinstate)
	}
	for len(r.void) == 0 && len(r.due) > 0 && r.effort > 0 {
		take(&r.due, reinstate)
	}
	if len(r.void)+len(r.due) == 0 {
		r.stage, r.match, r.heirs = (*rejudging).findSome, cursor{}, map[place][]heir{}
	}
	u.reportSince(before)
}

// scan visits the next commits whose stored bytes pass a filter, the update's own too, until the slice is used up.
func (r *rejudging) scan(u *Update, at *cursor, match func(record []byte) bool, visit func(held)) {
	from, next := at.from, cursor{done: true}
	u.fail(u.base.kv.ScanBounded(u.log.space.key(tableCommits), u.log.space.key(tableCommits, from[:]...), func(key, record []byte) bool {
		if r.effort <= 0 {
			next = cursor{from: idAtEnd(key)}
			return false
		}
		r.effort -= 2 + len(record)>>10
		if _, replaced := u.overlay[string(key)]; replaced || record == nil || !match(record) {
			return true
		}
		h, err := decodeHeld(idAtEnd(key), record)
		if u.fail(err); err == nil {
			r.effort -= commitEffort + len(h.body.Writes)/2
			visit(h)
			r.checkTime(u)
		}
		return err == nil
	}))
	for _, h := range u.fresh {
		if h.id.Compare(from) >= 0 && (next.done || h.id.Compare(next.from) < 0) && match(h.encode()) {
			visit(h)
		}
	}
	*at = next
}

// restsOnVoid reports whether a key's value comes from a commit that the chore has yet to set aside.
func (rj rejudger) restsOnVoid(p place) bool {
	r := rj.log.rejudging
	if r == nil {
		return false
	}
	s := rj.slot(p)
	parts := []writerVersion{s.winner().writerVersion}
	for _, t := range rj.counters().tallies(p, &s) {
		if s.bears(t.base) {
			parts = append(parts, t.writerVersion)
		}
	}
	return slices.ContainsFunc(parts, func(wv writerVersion) bool {
		if !r.by(wv.writer) || !rj.holdsCommit(wv.commit) {
			return false
		}
		h, err := rj.held(wv.commit)
		rj.fail(err)
		return err == nil && rj.judge(h.Commit) != nil
	})
}
