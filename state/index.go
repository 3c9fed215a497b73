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
		err = u.quotas().checkReceived(c, quota)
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
	if refs > 0 || u.current().pinned(h.Commit) {
		u.current().add(h.Commit, refs)
	} else {
		u.history().retire(h.scope(), h.id)
	}
	u.report(changes)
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
			merged = u.counters().mergeTally(p, &s, t)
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
			u.losses().checkBeaten(p, s)
		}
		if mine.beats(s.winner().writerVersion) {
			u.losses().checkOverwrite(p, s, c, w)
		}
		s.winning = w.winning()
	}
	if len(s.versions) == 0 {
		u.usage.hide(p, s.under().restated)
	}
	if own >= 0 {
		old := s.versions[own]
		s.versions, mine.since = slices.Delete(s.versions, own, own+1), min(mine.since, old.since)
		u.current().dropRef(p.mapID, old)
	}
	at, _ := slices.BinarySearchFunc(s.versions, mine, winnerFirst)
	s.versions = slices.Insert(s.versions, at, mine)
	u.counters().recount(p, s)
	return true
}
