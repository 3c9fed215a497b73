package state

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/value"
)

// A counter is a PN-counter CRDT laid over a last-write-wins register. Its value is that of the winning
// set, its base, plus every tally on that base. A tally is one writer's running total in one run of its
// node, and is itself a last-write-wins register, so the log holds one commit for it however often it grows.
// It goes by the run because a writer whose folder has been restored may have lost its own latest total.
// Adds that are part of a batch go by the batch's counters too (runOffset).
//
// A tally on a set that has lost is kept, since a ban can void the winner. It is dropped with its base,
// when the base's writer sets the key again, or when a checkpoint restates a later set.
//
// The slot holds one tally. Any others have records of their own, and the slot then holds the
// sums of those that count. So an add costs the same however many runs have added before.

// base names the write that a tally lies on. The zero writer and version are those of a key which nobody has set.
type base struct {
	writer  roles.Member
	version Version
	// onNothing marks adds to a key that had no value. They count from 0, unless a later write has come. It does not matter to
	// them which erase or expiry took the value, so a newcomer can make and count them before it has the room's tombstones.
	onNothing bool
}

// tallyID tells apart the tallies of one key.
type tallyID struct {
	base
	run   uint64
	adder roles.Member
}

// tally is the newest running total under one tallyID.
type tally struct {
	tallyID
	writerVersion // of the add, whose writer and version hide those of the base
	total         int64
}

func (id tallyID) same(t tally) bool { return t.tallyID == id }

// tally returns what one of the commit's adds says.
func (h held) tally(w commitWrite) tally {
	return tally{decodeTallyID(w.Add, h.body.Writer), h.stamp(w), int64(binary.BigEndian.Uint64(w.Add[addIDSize:]))}
}

// countsOn reports whether tallies on the base count on a winning write: on its value, or once it has none.
func (b base) countsOn(winner writerVersion) bool {
	if b.onNothing {
		return b.version >= winner.version
	}
	return b.version == winner.version && b.writer == winner.writer
}

// beatenBy reports whether tallies on the base can count neither on a write nor on any that beats it.
func (b base) beatenBy(w writerVersion) bool {
	if b.onNothing || b.version != w.version {
		return b.version < w.version
	}
	expired := w.restated && markOf(w.commit) == 0 // a value's base is restated as a tombstone only then
	return b.writer.Compare(w.writer) < 0 || b.writer == w.writer && expired
}

// base returns what an add that is made now lies on.
func (s *slot) base() base {
	w := s.winner()
	if !w.absentAt(s.asOf) {
		return base{w.writer, w.version, false}
	}
	if unknown := s.under().unknown; unknown > w.version {
		return base{version: unknown, onNothing: true}
	}
	return base{w.writer, w.version, true}
}

// bears reports whether tallies on a base are part of the key's value now.
func (s *slot) bears(b base) bool {
	w := s.winner()
	return b.onNothing == w.absentAt(s.asOf) && b.countsOn(w.writerVersion)
}

// outdates reports whether a base is gone for good: its writer has set the key again since, or a checkpoint has a later write.
func (s *slot) outdates(b base) bool {
	at := s.indexOf(b.writer)
	return at >= 0 && s.versions[at].version > b.version || b.beatenBy(s.under().final)
}

func (s *slot) isCounter() bool {
	return s.inline != nil || s.spilled > 0 || len(s.under().tallies) > 0
}

// restatedTally returns a checkpoint's total, or a zero one.
func (s *slot) restatedTally(id tallyID) tally {
	if at := slices.IndexFunc(s.under().tallies, id.same); at >= 0 {
		return s.beneath.tallies[at]
	}
	return tally{}
}

// storedTallies returns the tallies that commits give a slot, on any base.
func (r *reader) storedTallies(p place, s *slot) (all []tally) {
	if s.inline != nil {
		all = append(all, *s.inline)
	}
	if s.spilled > 0 {
		r.fail(r.Scan(r.space.tallyPrefix(p), nil, func(key, record []byte) bool {
			_, t, err := decodeTally(key, record)
			r.fail(err)
			all = append(all, t)
			return true
		}))
	}
	return all
}

// newestTallies returns the newest total of each tally in two lists. It reuses the first.
func newestTallies(stored, restated []tally) []tally {
	if len(restated) == 0 {
		return stored
	}
	at := make(map[tallyID]int, len(stored))
	for i, t := range stored {
		at[t.tallyID] = i
	}
	for _, t := range restated {
		if i, both := at[t.tallyID]; !both {
			stored = append(stored, t)
		} else if t.beats(stored[i].writerVersion) {
			stored[i] = t
		}
	}
	return stored
}

// sumsKey changes with whatever a slot's sums depend on, other than the tallies that are stored for it.
func (g *ground) sumsKey(s *slot) uint64 {
	w := s.winner()
	return g.Epoch<<44 + uint64(w.version) + markOf(roles.ID(w.writer))
}

// sum works out a slot's sums afresh.
func (r *reader) sum(p place, s *slot) {
	s.added, s.counted = [2]added{}, r.sumsKey(s)
	for _, t := range newestTallies(r.storedTallies(p, s), s.under().tallies) {
		s.count(t, +1)
	}
}

// counters is an update's rules for tallies.
type counters struct{ *Update }

func (u *Update) counters() counters { return counters{u} }

func (cs counters) storedTallies(p place, s *slot) []tally {
	r := cs.reader()
	defer func() { cs.fail(r.err) }()
	return r.storedTallies(p, s)
}

// tallies returns the newest total of each of a slot's tallies, on any base.
func (cs counters) tallies(p place, s *slot) []tally {
	return newestTallies(cs.storedTallies(p, s), s.under().tallies)
}

// storedTally returns a zero one if no commit gives the slot that tally.
func (cs counters) storedTally(p place, s *slot, id tallyID) (t tally) {
	if s.inline != nil && s.inline.tallyID == id {
		return *s.inline
	}
	if s.spilled == 0 {
		return t
	}
	key := cs.log.space.tallyKey(p, id)
	if record := cs.get(key); record != nil {
		var err error
		_, t, err = decodeTally(key, record)
		cs.fail(err)
	}
	return t
}

// tally returns the newest total of a tally, or a zero one.
func (cs counters) tally(p place, s *slot, id tallyID) tally {
	return newer(cs.storedTally(p, s, id), s.restatedTally(id))
}

func newer(a, b tally) tally {
	if b.beats(a.writerVersion) {
		return b
	}
	return a
}

// mergeTally is merge for an add. It reports whether the slot has come to point at the add's commit.
func (cs counters) mergeTally(p place, s *slot, t tally) bool {
	stored := cs.storedTally(p, s, t.tallyID)
	old := newer(stored, s.restatedTally(t.tallyID))
	if s.outdates(t.base) || !t.beats(old.writerVersion) {
		return false
	}
	known := stored.adder == t.adder
	if known {
		cs.current().dropRef(p.mapID, stored.writerVersion)
	}
	if old.adder == t.adder {
		t.since = min(t.since, old.since)
		s.count(old, -1)
	}
	s.count(t, +1)
	s.counted = cs.ground.sumsKey(s)
	if s.inline == nil && !known || s.inline != nil && s.inline.tallyID == t.tallyID {
		s.inline = &t
		return true
	}
	key := cs.log.space.tallyKey(p, t.tallyID)
	if !known {
		prefix := string(key[:len(key)-tallyIDSize])
		cs.newTallies[prefix] = append(cs.newTallies[prefix], string(key))
		cs.meta.Size += tallyCost(p)
		s.spilled++
	}
	cs.put(key, t.appendRest(make([]byte, 0, tallySize)))
	return true
}

// removeTally takes a stored tally. It leaves the slot's sums, and the count of references to the tally's commit, to its caller.
func (cs counters) removeTally(p place, s *slot, t tally) {
	if s.inline != nil && s.inline.tallyID == t.tallyID {
		s.inline = nil
		return
	}
	cs.put(cs.log.space.tallyKey(p, t.tallyID), nil)
	cs.meta.Size -= tallyCost(p)
	s.spilled--
}

func tallyCost(p place) int64 { return slotCost(p.key, addSize+2*writerVersionSize) }

// recount follows a change to a slot's sets. It drops the tallies that can never count again, and sums those that do now.
func (cs counters) recount(p place, s *slot) {
	s.added, s.counted = [2]added{}, cs.ground.sumsKey(s)
	if !s.isCounter() {
		return
	}
	left := slices.DeleteFunc(cs.storedTallies(p, s), func(t tally) bool {
		gone := s.outdates(t.base) || s.restatedTally(t.tallyID).beats(t.writerVersion)
		if gone {
			cs.removeTally(p, s, t)
			cs.current().dropRef(p.mapID, t.writerVersion)
		}
		return gone
	})
	for _, t := range newestTallies(left, s.under().tallies) {
		s.count(t, +1)
	}
}

// added is the sum of some tallies.
type added struct {
	sum    int128
	mark   uint64  // the sum of their commits' marks
	newest Version // 0 if there are none
	by     roles.Member
}

// count adds a tally to the slot's sums if it counts on the winner, or with -1 takes out one that is about to be replaced.
func (s *slot) count(t tally, sign int) {
	if !t.countsOn(s.winner().writerVersion) {
		return
	}
	a := &s.added[index(t.onNothing)]
	if sign < 0 {
		a.sum, a.mark = a.sum.minus(wide(t.total)), a.mark-markOf(t.commit)
		return
	}
	a.sum, a.mark = a.sum.plus(wide(t.total)), a.mark+markOf(t.commit)
	if cmp.Or(cmp.Compare(t.version, a.newest), t.adder.Compare(a.by)) > 0 {
		a.newest, a.by = t.version, t.adder
	}
}

// number returns the slot's value as a counter, unless it holds something else.
func (s *slot) number() (n int128, ok bool) {
	w := s.winner()
	if w.absentAt(s.asOf) {
		return s.added[1].sum, true
	}
	start, ok := integerIn(w.value)
	return wide(start).plus(s.added[0].sum), ok
}

// integerIn reads no value as 0.
func integerIn(v value.Value) (n int64, ok bool) {
	if v == nil {
		return 0, true
	}
	if h := cborhead.Read(v); h.IsInt() {
		return h.Int(), true
	}
	return 0, false
}

func integer(n int64) value.Value { return cborhead.OfInt(n).Append(nil) }

// sumAfter returns what an add makes of a counter, or why it is refused.
func sumAfter(key string, n int128, amount, least, most int64) (int64, error) {
	sum, fits := n.plus(wide(amount)).narrow()
	if now, _ := n.narrow(); !fits || sum < least || sum > most {
		return 0, roles.OutOfRange.Errorf("%q holds %d, and adding %d would take it outside %d to %d; nothing was changed", key, now, amount, least, most)
	}
	return sum, nil
}

func errNoCounter(key string) error {
	return roles.Invalid.Errorf("%q holds something that is not an integer, so nothing can be added to it; set it to an integer, or erase it, first", key)
}

// ownAdd is an add by this member that has yet to be signed.
type ownAdd struct {
	id         tallyID
	total, sum int64 // of the tally and of the counter, with the add
}

// runOffset gives the batches that add to one set of counters tallies of their own. A running total includes the earlier adds
// to its tally. If it were shared with a transfer to another counter, a node that had only the later commit would hold one side of the
// earlier transfer without the other. A batch's sets are left out, or each purchase of a new item would have a tally for ever.
func runOffset(mapID string, batch []Write) (offset uint64) {
	for _, w := range batch {
		if w.Add != nil {
			offset += markOf(roles.Hash([]byte(mapID + "\x00" + w.Key)))
		}
	}
	return offset
}

// planAdd works out the tally that an add raises: that of a run or, if its total would overflow, of one of the next.
func (cs counters) planAdd(p place, amount int64, run uint64) (a ownAdd, err error) {
	s := cs.slot(p)
	n, ok := s.number()
	if !ok {
		return a, errNoCounter(p.key)
	}
	if a.sum, err = sumAfter(p.key, n, amount, math.MinInt64, math.MaxInt64); err != nil {
		return a, err
	}
	for a.id = (tallyID{s.base(), run, cs.Writer()}); ; a.id.run++ {
		old := cs.tally(p, &s, a.id)
		if a.total, ok = wide(old.total).plus(wide(amount)).narrow(); ok {
			return a, nil
		}
	}
}
