package state

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// Last-write-wins cannot tell a write that was replaced on purpose from one that lost a race. So each set
// carries its causal past, as a version vector. A node whose own write is beaten by a set that lacks it in
// that past notes the loss on disk, until its game has been told.

// seen is a set's version vector: for each other writer, that writer's part in the value which the set
// replaced, or else in the last one before that. A write that had already lost when it reached the set's
// writer is left out, because no game there ever saw it.
//
// An entry is the first bytes of a member's id, and then its part. The latest writers come first. A missing entry can only cause a false alarm.
//
// A checkpoint keeps no vectors. An entry with an id of zeros says that the past is unknown up to some version. A node then
// takes a write of its own from that time as seen, unless no other member had been given it.
type seen []byte

const (
	seenIDSize    = 4
	seenEntrySize = seenIDSize + 8 + 8
	maxSeen       = 32 * seenEntrySize
)

// part is one member's share in a value.
type part struct {
	marks uint64  // the sum of those of its commits: its set, and its tallies on that
	set   Version // of that set, or 0 if the set is another's
	// newest is the version of the last of those commits. A vector leaves it out.
	newest Version
}

// shortID returns as much of a member's id as a vector has.
func shortID(id []byte) (m roles.Member) {
	copy(m[:], id[:seenIDSize])
	return m
}

func (s seen) entries(yield func(roles.Member, part) bool) {
	for entry := range slices.Chunk(s, seenEntrySize) {
		if !yield(shortID(entry), part{marks: binary.BigEndian.Uint64(entry[seenIDSize:]), set: Version(binary.BigEndian.Uint64(entry[seenIDSize+8:]))}) {
			return
		}
	}
}

// of returns a member's part, or a zero one.
func (s seen) of(member roles.Member) part {
	for m, theirs := range s.entries {
		if m == shortID(member[:]) {
			return theirs
		}
	}
	return part{}
}

func (s seen) with(m roles.Member, p part) seen {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(s, m[:seenIDSize]...), p.marks), uint64(p.set))
}

func (s seen) withUnknown(upTo Version) seen { return s.with(roles.Member{}, part{set: upTo}) }

func (s seen) unknownUpTo() Version { return s.of(roles.Member{}).set }

// past returns a write's version vector.
func (w *set) past() seen {
	if w.restated {
		return seen(nil).withUnknown(w.version)
	}
	return w.seen
}

// losses is an update's rules for what a write had seen, and for which of the local members' have lost unseen.
type losses struct{ *Update }

func (u *Update) losses() losses { return losses{u} }

// hadSeen reports whether a write with some past is taken to have seen a local member's part.
func (ls losses) hadSeen(past seen, of roles.Member, mine part) bool {
	return past.of(of).covers(mine) || mine.newest <= min(past.unknownUpTo(), ls.ground.Shared)
}

// NoteShared notes that another member holds all that this one had written at some time.
func (u *Update) NoteShared(at time.Time) { u.reshape().Shared = clock(at) }

// covers reports whether a writer that had seen p had seen an earlier part of the same member's, or what that member replaced it with.
// A member can hear of a write that followed its own decision before it has stored that decision.
func (p part) covers(earlier part) bool {
	return p.marks == earlier.marks && p.set == earlier.set || p.set > earlier.newest
}

// parts returns the writers of a slot's value, and the part of each.
func (ls losses) parts(p place, s *slot) (writers []roles.Member, parts map[roles.Member]part) {
	parts = map[roles.Member]part{}
	w := s.winner()
	if w.version != 0 {
		writers, parts[w.writer] = append(writers, w.writer), part{w.mark(), w.version, w.version}
	}
	for _, t := range ls.counters().tallies(p, s) {
		if !t.countsOn(w.writerVersion) {
			continue
		}
		theirs, noted := parts[t.adder]
		if !noted {
			writers = append(writers, t.adder)
		}
		theirs.marks, theirs.newest = theirs.marks+markOf(t.commit), max(theirs.newest, t.version)
		parts[t.adder] = theirs
	}
	return writers, parts
}

// seenIn returns the version vector of a set that a local member makes now, in at most limit bytes.
func (ls losses) seenIn(self roles.Member, p place, s *slot, limit int) (vector seen) {
	add := func(m roles.Member, theirs part) {
		if len(vector)+seenEntrySize <= limit && !bytes.HasPrefix(self[:], m[:seenIDSize]) && vector.of(m) == (part{}) {
			vector = vector.with(m, theirs)
		}
	}
	if b := s.under(); s.table == 0 && b.restated.version == 0 && !s.isCounter() { // nothing is known of this key itself
		if upTo := max(b.prefix.version, b.unknown); upTo != 0 {
			add(roles.Member{}, part{set: upTo})
		}
		return vector
	}
	writers, parts := ls.parts(p, s)
	for _, m := range writers {
		add(m, parts[m])
	}
	w := s.winner()
	for m, theirs := range w.past().entries {
		add(m, theirs)
	}
	return vector
}

// Overwrite is a value that a local member had written, or added to, and that has lost to a write which had not seen it.
type Overwrite struct {
	Map, Key string
	Value    value.Value // nil for an erase
	Of, By   roles.Member
}

// checkOverwrite is called before a set takes a slot from its winner.
func (ls losses) checkOverwrite(p place, s *slot, by held, w commitWrite) {
	switch {
	case ls.restoring || !s.written() || p.isPrefix() || ls.IsLocal(by.body.Writer):
	case by.body.Format == 1 && by.received == 0: // it says nothing of its past, and is older than this node's copy of the room
	case !s.isCounter() && !ls.IsLocal(s.winner().writer):
	case s.table == 0 && s.under().restated.version == 0 && !s.isCounter(): // the key is new, under a prefix that this member has erased
	default:
		writers, parts := ls.parts(p, s)
		lost := s.record(p.mapID, p.key)
		for _, m := range writers {
			if ls.IsLocal(m) && !ls.hadSeen(w.Seen, m, parts[m]) && !lost.Expired {
				ls.NoteOverwrite(Overwrite{p.mapID, p.key, lost.Value, m, by.body.Writer})
			}
		}
	}
}

// checkBeaten finds the local writes that a checkpoint, or the erase of a prefix, has just taken from a slot.
func (ls losses) checkBeaten(p place, s *slot) {
	w := s.winner()
	if b := s.under(); s.table == tableSlots && b.restated.version != 0 && w.writerVersion == b.prefix.writerVersion {
		first := *s // the erase may have come before the sweep has found what the checkpoint took
		first.beneath = b.withoutPrefix()
		ls.checkBeaten(p, &first)
	}
	if w.writerVersion == s.best().writerVersion || ls.IsLocal(w.writer) || ls.restoring || p.isPrefix() || s.table == tableGraves && w.value == nil {
		return
	}
	// was is the slot as it would be without the winner.
	was, tallies := slot{versions: s.versions, winning: s.winning, asOf: s.asOf}, ls.counters().storedTallies(p, s)
	if !w.restated {
		was.beneath, tallies = s.beneath.withoutPrefix(), newestTallies(tallies, s.beneath.tallies)
	}
	var losers []roles.Member
	if old := was.winner(); ls.IsLocal(old.writer) && !ls.hadSeen(w.past(), old.writer, part{old.mark(), old.version, old.version}) {
		losers = append(losers, old.writer)
	}
	totals := map[roles.Member]int64{} // of a lost tally
	for _, t := range tallies {
		was.count(t, +1)
		if ls.IsLocal(t.adder) && !t.countsOn(w.writerVersion) && !ls.hadSeen(w.past(), t.adder, part{marks: markOf(t.commit), newest: t.version}) {
			if totals[t.adder] = t.total; !slices.Contains(losers, t.adder) {
				losers = append(losers, t.adder)
			}
		}
	}
	for _, m := range losers {
		rec := was.record(p.mapID, p.key)
		if total, added := totals[m]; rec.Value == nil && added { // its base went with an earlier checkpoint
			rec.Value = integer(total)
		}
		if !rec.Expired {
			ls.NoteOverwrite(Overwrite{p.mapID, p.key, slices.Clone(rec.Value), m, w.writer})
		}
	}
}

// checkVoidBase is called before a void commit leaves a slot. If that is the winner, the local members' adds on it go too.
func (ls losses) checkVoidBase(p place, s *slot, void *Commit) {
	if w := s.winner(); !s.isCounter() || w.value == nil || w.commit != void.id {
		return
	}
	writers, _ := ls.parts(p, s)
	lost := s.record(p.mapID, p.key)
	for _, m := range writers {
		if m != void.body.Writer && ls.IsLocal(m) && !lost.Expired {
			ls.NoteOverwrite(Overwrite{p.mapID, p.key, lost.Value, m, void.body.Writer})
		}
	}
}

// guestLosses is no map's length, so the guests' losses sort after those of the log's own member.
const guestLosses = 0xff

// lossPrefix returns what comes before the position of each of a local member's losses.
func (ls losses) lossPrefix(of roles.Member) []byte {
	if of == ls.Self() {
		return ls.log.space.key(tableOverwritten)
	}
	return append(ls.log.space.key(tableOverwritten, guestLosses), of[:]...)
}

func (ls losses) keyOf(o Overwrite) []byte {
	return append(ls.lossPrefix(o.Of), place{o.Map, o.Key}.position()...)
}

// NoteOverwrite records a loss, to be told to a game.
func (u *Update) NoteOverwrite(o Overwrite) {
	key, record := u.losses().keyOf(o), slices.Concat(o.By[:], o.Value)
	if bytes.Equal(u.overlay[string(key)], record) { // this update has found it already
		return
	}
	u.put(key, record)
	u.outcome.Overwritten = append(u.outcome.Overwritten, o)
}

// Overwritten returns up to limit of some local members' losses that earlier updates have noted, and none has forgotten: the latest for each key.
func (u *Update) Overwritten(of []roles.Member, limit int) (untold []Overwrite) {
	for _, m := range of {
		prefix := u.losses().lossPrefix(m)
		u.fail(u.base.kv.Scan(prefix, nil, func(key, _ []byte) bool {
			const bySize = len(roles.Member{})
			if len(untold) >= limit || key[len(prefix)] == guestLosses {
				return false
			}
			if record := u.get(key); len(record) >= bySize {
				p := placeAt(string(key[len(prefix):]))
				untold = append(untold, Overwrite{p.mapID, p.key, append(value.Value(nil), record[bySize:]...), m, roles.Member(record[:bySize])})
			}
			return true
		}))
	}
	return untold
}

// ForgetOverwrite drops a loss that a game has been told of, unless its key has had another since.
// It follows the telling, so a crash between the two repeats the news and does not lose it.
func (u *Update) ForgetOverwrite(o Overwrite) {
	if key := u.losses().keyOf(o); bytes.Equal(u.get(key), slices.Concat(o.By[:], o.Value)) {
		u.put(key, nil)
	}
}

// checkOvertaken notes the writes of this member's decided commit that another write has beaten while it was away.
func (ls losses) checkOvertaken(c *Commit) {
	for _, w := range c.body.Writes {
		mapID := c.body.mapOf(w)
		s := ls.slot(place{mapID, w.Key})
		winner := s.winner()
		mine, lost := part{marks: markOf(c.id), newest: w.Version}, !ls.Decisions().wouldCount(c, w)
		if w.Add != nil {
			lost = !decodeTallyID(w.Add, c.body.Writer).countsOn(winner.writerVersion)
		} else if mine.set = w.Version; w.Value == nil {
			mine.marks = 0
		}
		if by := winner.writer; lost && by != c.body.Writer && !ls.hadSeen(winner.past(), c.body.Writer, mine) {
			ls.NoteOverwrite(Overwrite{mapID, w.Key, w.Value, c.body.Writer, by})
		}
	}
}
