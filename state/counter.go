package state

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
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
// when the base's writer sets the key again.
//
// Tallies have records of their own, and the slot holds only the sums of those on its winner. So an add
// costs the same however many runs have added before.

// base names the set that a tally lies on. The zero base is that of a key which nobody has set.
type base struct {
	writer  roles.Member
	version Version
}

// tallyID tells apart the tallies of one key.
type tallyID struct {
	base
	// afterExpiry marks adds that were made once the base's lifetime was over. They count from 0.
	afterExpiry bool
	run         uint64
	adder       roles.Member
}

// tally is the newest running total under one tallyID.
type tally struct {
	tallyID
	writerVersion // of the add, whose writer and version hide those of the base
	total         int64
}

// An add is written in a commit as its tallyID less the adder, and then its total.
const (
	addIDSize   = 32 + 8 + 1 + 8
	addSize     = addIDSize + 8
	tallyIDSize = addIDSize + len(roles.Member{})
)

func (id tallyID) appendTo(raw []byte) []byte {
	raw = binary.BigEndian.AppendUint64(append(raw, id.writer[:]...), uint64(id.version))
	return binary.BigEndian.AppendUint64(appendBool(raw, id.afterExpiry), id.run)
}

func (id tallyID) add(total int64) []byte {
	return binary.BigEndian.AppendUint64(id.appendTo(make([]byte, 0, addSize)), uint64(total))
}

func decodeTallyID(raw []byte, adder roles.Member) tallyID {
	return tallyID{base{roles.Member(raw[:32]), Version(binary.BigEndian.Uint64(raw[32:]))}, raw[40] != 0, binary.BigEndian.Uint64(raw[41:]), adder}
}

// tally returns what one of the commit's adds says.
func (h held) tally(w commitWrite) tally {
	return tally{decodeTallyID(w.Add, h.body.Writer), h.stamp(w), int64(binary.BigEndian.Uint64(w.Add[addIDSize:]))}
}

// tallyPrefix has the key's length in it, so that it covers the tallies of no longer key.
func (k keyspace) tallyPrefix(p place) []byte {
	prefix := slices.Grow(k.scoped(tableTallies, p.mapID, ""), 2+len(p.key)+tallyIDSize)
	return append(binary.BigEndian.AppendUint16(prefix, uint16(len(p.key))), p.key...)
}

func (k keyspace) tallyKey(p place, id tallyID) []byte {
	return append(id.appendTo(k.tallyPrefix(p)), id.adder[:]...)
}

func decodeTally(key, record []byte) (p place, t tally, err error) {
	mapID, rest := splitScoped(key)
	if len(rest) < 2+tallyIDSize || len(record) != writerVersionSize+8 {
		return p, t, errDamaged
	}
	t.writerVersion, t.total = decodeWriterVersion(record), int64(binary.BigEndian.Uint64(record[writerVersionSize:]))
	t.tallyID = decodeTallyID(key[len(key)-tallyIDSize:], t.writer)
	return place{mapID, rest[2 : len(rest)-tallyIDSize]}, t, nil
}

// tally returns a zero one if there is none.
func (u *Update) tally(p place, id tallyID) (t tally, found bool) {
	key := u.log.space.tallyKey(p, id)
	record := u.get(key)
	if record == nil {
		return t, false
	}
	_, t, err := decodeTally(key, record)
	u.fail(err)
	return t, err == nil
}

// tallyIn is tally for a caller that has the slot, which may show that there is none to look for.
func (u *Update) tallyIn(p place, s *slot, id tallyID) (t tally, found bool) {
	if s.tallies == 0 {
		return t, false
	}
	return u.tally(p, id)
}

// tallies returns all of a slot's tallies, on any base.
func (u *Update) tallies(p place, s slot) (all []tally) {
	if s.tallies == 0 {
		return nil
	}
	keys := slices.Clone(u.newTallies[p])
	u.fail(u.base.kv.Scan(u.log.space.tallyPrefix(p), nil, func(key, _ []byte) bool {
		keys = append(keys, string(key))
		return true
	}))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if record := u.get([]byte(key)); record != nil {
			_, t, err := decodeTally([]byte(key), record)
			u.fail(err)
			all = append(all, t)
		}
	}
	return all
}

// mergeTally is merge for an add. It reports whether the slot has come to point at the add's commit.
func (u *Update) mergeTally(p place, s *slot, t tally) bool {
	old, found := u.tallyIn(p, s, t.tallyID)
	if s.outdates(t.base) || found && winnerFirst(t.writerVersion, old.writerVersion) >= 0 {
		return false
	}
	key := u.log.space.tallyKey(p, t.tallyID)
	if found {
		t.since = min(t.since, old.since)
		u.dropRef(p.mapID, old.writerVersion)
		s.count(old, -1)
	} else {
		u.newTallies[p] = append(u.newTallies[p], string(key))
		u.meta.Size += tallyCost(p)
		s.tallies++
	}
	u.put(key, binary.BigEndian.AppendUint64(t.writerVersion.appendTo(make([]byte, 0, writerVersionSize+8)), uint64(t.total)))
	s.count(t, +1)
	return true
}

// removeTally leaves the slot's sums, and the count of references to the tally's commit, to its caller.
func (u *Update) removeTally(p place, s *slot, t tally) {
	u.put(u.log.space.tallyKey(p, t.tallyID), nil)
	u.meta.Size -= tallyCost(p)
	s.tallies--
}

func tallyCost(p place) int64 { return slotCost(p.key, addSize+2*writerVersionSize) }

// recount follows a change to a slot's sets. It drops the tallies whose base is gone for good, and sums those on the winner.
func (u *Update) recount(p place, s *slot) {
	s.added = [2]added{}
	for _, t := range u.tallies(p, *s) {
		if s.outdates(t.base) {
			u.removeTally(p, s, t)
			u.dropRef(p.mapID, t.writerVersion)
		} else {
			s.count(t, +1)
		}
	}
}

// base returns the winning set.
func (s *slot) base() base {
	if len(s.versions) == 0 {
		return base{}
	}
	return base{s.versions[0].writer, s.versions[0].version}
}

// outdates reports whether a base's writer has set the key again since.
func (s *slot) outdates(b base) bool {
	at := s.indexOf(b.writer)
	return at >= 0 && s.versions[at].version > b.version
}

// added is the sum of some tallies.
type added struct {
	sum    int128
	mark   uint64  // the sum of their commits' marks
	newest Version // 0 if there are none
	by     roles.Member
}

// count adds a tally to the slot's sums if it lies on the winner, or with -1 takes out one that is about to be replaced.
func (s *slot) count(t tally, sign int) {
	if t.base != s.base() {
		return
	}
	a := &s.added[phase(t.afterExpiry)]
	if sign < 0 {
		a.sum, a.mark = a.sum.minus(wide(t.total)), a.mark-markOf(t.commit)
		return
	}
	a.sum, a.mark = a.sum.plus(wide(t.total)), a.mark+markOf(t.commit)
	if cmp.Or(cmp.Compare(t.version, a.newest), t.adder.Compare(a.by)) > 0 {
		a.newest, a.by = t.version, t.adder
	}
}

func phase(afterExpiry bool) int {
	if afterExpiry {
		return 1
	}
	return 0
}

// number returns the slot's value as a counter, unless it holds something else.
func (s *slot) number() (n int128, ok bool) {
	if s.expired() {
		return s.added[1].sum, true
	}
	start, ok := integerIn(s.value)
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
func (u *Update) planAdd(p place, amount int64, run uint64) (a ownAdd, err error) {
	s := u.slot(p.mapID, p.key)
	n, ok := s.number()
	if !ok {
		return a, errNoCounter(p.key)
	}
	if a.sum, err = sumAfter(p.key, n, amount, math.MinInt64, math.MaxInt64); err != nil {
		return a, err
	}
	for a.id = (tallyID{s.base(), s.expired(), run, u.log.self.Member()}); ; a.id.run++ {
		old, _ := u.tallyIn(p, &s, a.id)
		if a.total, ok = wide(old.total).plus(wide(amount)).narrow(); ok {
			return a, nil
		}
	}
}

// int128 holds any sum of tallies, which adds that did not know of each other can take past an int64.
type int128 struct{ hi, lo uint64 }

func wide(n int64) int128 { return int128{uint64(n >> 63), uint64(n)} }

func (a int128) plus(b int128) int128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return int128{a.hi + b.hi + carry, lo}
}

func (a int128) minus(b int128) int128 {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	return int128{a.hi - b.hi - borrow, lo}
}

// narrow returns the nearest int64, and whether that is exact.
func (a int128) narrow() (n int64, exact bool) {
	switch {
	case a == wide(int64(a.lo)):
		return int64(a.lo), true
	case int64(a.hi) < 0:
		return math.MinInt64, false
	}
	return math.MaxInt64, false
}
