package state

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// Accept applies a commit from a peer, if it is valid. One that is held already
// is no error. firstSync marks a commit that was there before this node was.
func (u *Update) Accept(c *Commit, firstSync bool) error {
	return u.accept(c, firstSync, u.Members().MemberQuota)
}

func (u *Update) accept(c *Commit, firstSync bool, quota int64) error {
	u.settle()
	if u.holdsCommit(c.id) {
		return nil
	}
	err := u.acceptable(c)
	if err == nil {
		err = u.checkQuota(c, quota)
	}
	if err != nil {
		u.noteGap(c, err)
		return err
	}
	h := held{Commit: c}
	if !firstSync {
		h.received = u.now.UnixMilli()
	}
	u.expectSlots(c.body.Map, c.body.Writes)
	u.store(h, nil)
	return nil
}

func (u *Update) holdsCommit(id roles.ID) bool {
	return u.get(u.log.space.key(tableCommits, id[:]...)) != nil
}

// HoldsRaw reports whether the log holds the commit that has some signed bytes.
func (u *Update) HoldsRaw(raw []byte) bool { return u.holdsCommit(roles.Hash(raw)) }

// acceptable returns nil if a commit is valid, and there is room for it.
func (u *Update) acceptable(c *Commit) error {
	if c.body.Room != u.judged.Room {
		return roles.Invalid.Errorf("commit %s belongs to another room", c.id)
	}
	if err := u.judge(c); err != nil {
		return err
	}
	return u.fits(len(c.body.Writes), func(i int) (string, string, []byte) {
		w := c.body.Writes[i]
		if w.Add != nil {
			w.Value = integer(held{Commit: c}.tally(w).total)
		}
		return c.body.mapOf(w), w.Key, w.Value
	})
}

var errTooFarAhead = roles.Invalid.Errorf("the write is dated over a century ahead of this machine's clock; check the date on the machine that made it, and on this one")

// judge returns nil if c is valid now.
func (u *Update) judge(c *Commit) error {
	if c.newest() > horizon(u.now) {
		return errTooFarAhead
	}
	if slices.ContainsFunc(c.body.Writes, func(w commitWrite) bool { return w.Version == 0 }) {
		return roles.Invalid.Errorf("commit %s has a write without a version", c.id)
	}
	// An erase passes the newest add, and must thereby pass its base too, or nothing could take the counter away.
	if slices.ContainsFunc(c.body.Writes, func(w commitWrite) bool {
		return w.Add != nil && decodeTallyID(w.Add, c.body.Writer).version >= w.Version
	}) {
		return roles.Invalid.Errorf("commit %s has an add that is no later than the write that it adds to", c.id)
	}
	return u.log.members.Judge(c.summary())
}

// store keeps a new, valid commit. slots holds its writes' slots if the caller has read them.
func (u *Update) store(h held, slots []slot) {
	u.put(u.log.space.key(tableCommits, h.id[:]...), h.encode())
	u.fresh, u.meta.Size = append(u.fresh, h), u.meta.Size+h.cost()
	refs, changes := u.merge(h, slots)
	if refs > 0 || u.pinned(h.Commit) {
		u.addCurrent(h.Commit, refs)
	} else {
		u.retire(h.scope(), h.id)
	}
	u.report(changes)
}

// pinned reports whether a commit is current with no slot pointing at it: it is on a keep-list, and has a write that a checkpoint does not beat.
func (u *Update) pinned(c *Commit) bool {
	return u.log.members.Keeps(c.body.Writer, c.id) && slices.ContainsFunc(c.body.Writes, func(w commitWrite) bool { return !u.covered(c, w) })
}

// covered reports whether a checkpoint has a write of a commit, or a later one in its place.
func (u *Update) covered(c *Commit, w commitWrite) bool {
	if len(u.ground.layers) == 0 {
		return false
	}
	s, h := u.slot(c.body.placeOf(w)), held{Commit: c}
	if w.Add == nil {
		return s.under().final.beats(h.stamp(w))
	}
	t := h.tally(w)
	return t.beatenBy(s.under().final) || s.restatedTally(t.tallyID).beats(t.writerVersion)
}

// merge is the registers' merge function. It puts each write of a valid commit in its slot, if it
// beats what its writer has there, and so is commutative and idempotent. It returns how many slots
// have come to point at the commit, and the keys whose value has changed.
func (u *Update) merge(c held, slots []slot) (refs int, changes []Change) {
	u.meta.Newest = max(u.meta.Newest, c.newest())
	u.log.compaction.leaveAlone(c.id)
	roomWide, changes := c.scope() == "", make([]Change, 0, len(c.body.Writes))
	for i, w := range c.body.Writes {
		p := c.body.placeOf(w)
		var s slot
		if slots != nil {
			s = slots[i]
		} else {
			s = u.slot(p)
		}
		before := s.record(p.mapID, p.key)
		var merged bool
		if w.Add != nil {
			t := c.tally(w)
			t.roomWide = roomWide
			merged = u.mergeTally(p, &s, t)
		} else {
			merged = u.mergeSet(p, &s, c, w, roomWide)
		}
		if !merged {
			continue
		}
		if change := (Change{before, s.record(p.mapID, p.key)}); change.changed() && !p.isPrefix() {
			changes = append(changes, change)
		}
		// A tombstone that has yet to arrive may beat an old write. But a lone value with a lifetime is old only because no checkpoint restates those.
		if w.Version <= s.under().unknown && (len(c.body.Writes) > 1 || w.Expires == 0) && !u.ground.Doubtful {
			u.reshape().Doubtful = true
		}
		u.putSlot(p, s)
		refs++
	}
	return refs, changes
}

// mergeSet reports whether the slot has come to point at the set's commit.
func (u *Update) mergeSet(p place, s *slot, c held, w commitWrite, roomWide bool) bool {
	mine, own := c.stamp(w), s.indexOf(c.body.Writer)
	mine.roomWide = roomWide
	if own >= 0 && !mine.beats(s.versions[own]) || !mine.beats(s.under().final) {
		return false
	}
	if mine.beats(s.best().writerVersion) {
		if s.table != 0 {
			u.checkBeaten(p, s)
		}
		if mine.beats(s.winner().writerVersion) {
			u.checkOverwrite(p, s, c, w)
		}
		s.winning = w.winning()
	}
	if len(s.versions) == 0 {
		u.hide(p, s.under().restated)
	}
	if own >= 0 {
		old := s.versions[own]
		s.versions, mine.since = slices.Delete(s.versions, own, own+1), min(mine.since, old.since)
		u.dropRef(p.mapID, old)
	}
	at, _ := slices.BinarySearchFunc(s.versions, mine, winnerFirst)
	s.versions = slices.Insert(s.versions, at, mine)
	u.recount(p, s)
	return true
}

// dropRef counts one slot fewer for a commit, and retires it with its last.
func (u *Update) dropRef(mapID string, old writerVersion) {
	scope := old.scope(mapID)
	was, current := u.currency(scope, old.commit)
	switch {
	case !current || was.refs == 0:
		u.fail(errDamaged)
	case was.refs > 1:
		u.put(u.currentKey(scope, old.commit), currency{was.refs - 1, was.charge}.encode())
		return
	case u.log.members.Keeps(old.writer, old.commit) && (u.sweeping || u.stillPinned(old.commit)): // a sweep asks in its next stage
		u.put(u.currentKey(scope, old.commit), currency{}.encode())
	default:
		u.dropCurrent(scope, old.commit)
		u.retire(scope, old.commit)
	}
	u.charge(old.writer, -was.charge)
}

// scope returns that of the commit, given the slot's map.
func (wv writerVersion) scope(mapID string) string {
	if wv.roomWide {
		return ""
	}
	return mapID
}

// stillPinned is pinned for a stored commit that is on a keep-list.
func (u *Update) stillPinned(id roles.ID) bool {
	if len(u.ground.layers) == 0 {
		return true
	}
	h, err := u.held(id)
	u.fail(err)
	return err == nil && u.pinned(h.Commit)
}

func (u *Update) currentKey(scope string, id roles.ID) []byte {
	return u.log.space.scoped(tableCurrent, scope, string(id[:]))
}

// refCount returns how many slots point at a commit, and whether it is current.
func (u *Update) refCount(scope string, id roles.ID) (n int, current bool) {
	c, current := u.currency(scope, id)
	return c.refs, current
}

func (u *Update) currency(scope string, id roles.ID) (c currency, current bool) {
	raw := u.get(u.currentKey(scope, id))
	return decodeCurrency(raw), raw != nil
}

// setRefCount is for a commit that is current.
func (u *Update) setRefCount(c *Commit, refs int) {
	was, _ := u.currency(c.scope(), c.id)
	u.charge(c.body.Writer, -was.charge)
	u.putCurrent(c, refs)
}

func (u *Update) putCurrent(c *Commit, refs int) {
	now := currency{refs: refs}
	if refs > 0 {
		now.charge = c.charge()
	}
	u.charge(c.body.Writer, now.charge)
	u.put(u.currentKey(c.scope(), c.id), now.encode())
}

// addCurrent adds a commit to the reconciled set.
func (u *Update) addCurrent(c *Commit, refs int) {
	u.putCurrent(c, refs)
	u.count(c.scope(), c.id, sumOf(c.id))
}

// removeCurrent takes a commit out of the reconciled set.
func (u *Update) removeCurrent(c *Commit) {
	was, _ := u.currency(c.scope(), c.id)
	u.charge(c.body.Writer, -was.charge)
	u.dropCurrent(c.scope(), c.id)
}

// dropCurrent is removeCurrent for a commit that has no charge, or whose caller gives that back.
func (u *Update) dropCurrent(scope string, id roles.ID) {
	u.put(u.currentKey(scope, id), nil)
	u.count(scope, id, sumOf(id).negated())
}

func (u *Update) count(scope string, id roles.ID, delta Sum) {
	u.meta.Commits = u.meta.Commits.plus(delta)
	for _, key := range [...][]byte{u.log.space.scoped(tableScopes, scope, ""), u.log.space.scoped(tableBuckets, scope, string(id[:1]))} {
		u.sums[string(key)] = u.sums[string(key)].plus(delta)
	}
}
