package state

import (
	"bytes"
	"encoding/binary"
	"slices"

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
}

// of returns a member's part, or a zero one.
func (s seen) of(m roles.Member) part {
	for entry := range slices.Chunk(s, seenEntrySize) {
		if bytes.HasPrefix(entry, m[:seenIDSize]) {
			return part{binary.BigEndian.Uint64(entry[seenIDSize:]), Version(binary.BigEndian.Uint64(entry[seenIDSize+8:]))}
		}
	}
	return part{}
}

func (s seen) with(m roles.Member, p part) seen {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(s, m[:seenIDSize]...), p.marks), uint64(p.set))
}

// covers reports whether a writer that had seen p had seen an earlier part of the same member's, or what that member replaced it with.
// A member can hear of a write that followed its own decision before it has stored that decision.
func (p part) covers(earlier part) bool {
	return p.marks == earlier.marks || earlier.set != 0 && p.set > earlier.set
}

// parts returns the writers of a slot's value, and the part of each.
func (u *Update) parts(p place, s *slot) (writers []roles.Member, parts map[roles.Member]part) {
	parts = map[roles.Member]part{}
	if len(s.versions) > 0 {
		set := s.versions[0]
		writers, parts[set.writer] = append(writers, set.writer), part{markOf(set.commit), set.version}
	}
	for _, t := range u.tallies(p, *s) {
		if t.base != s.base() {
			continue
		}
		theirs, noted := parts[t.adder]
		if !noted {
			writers = append(writers, t.adder)
		}
		theirs.marks += markOf(t.commit)
		parts[t.adder] = theirs
	}
	return writers, parts
}

// seenIn returns the version vector of a set that this member makes now, in at most limit bytes.
func (u *Update) seenIn(p place, s *slot, limit int) (vector seen) {
	self := u.log.self.Member()
	add := func(m roles.Member, theirs part) {
		if len(vector)+seenEntrySize <= limit && !bytes.HasPrefix(self[:], m[:seenIDSize]) && vector.of(m) == (part{}) {
			vector = vector.with(m, theirs)
		}
	}
	if s.written() {
		writers, parts := u.parts(p, s)
		for _, m := range writers {
			add(m, parts[m])
		}
	}
	for entry := range slices.Chunk(s.seen, seenEntrySize) {
		var m roles.Member
		copy(m[:], entry[:seenIDSize])
		add(m, entry.of(m))
	}
	return vector
}

// Overwrite is a value that this member had written, or added to, and that has lost to a write which had not seen it.
type Overwrite struct {
	Map, Key string
	Value    value.Value // nil for an erase
	By       roles.Member
}

// checkOverwrite is called before a set takes a slot from its winner.
func (u *Update) checkOverwrite(p place, s *slot, by held, w commitWrite) {
	self := u.log.self.Member()
	switch {
	case by.body.Writer == self || u.restoring || !s.written():
	case by.body.Format == 1 && by.received == 0: // it says nothing of its past, and is older than this node's copy of the room
	case s.tallies == 0 && s.versions[0].writer != self:
	default:
		_, parts := u.parts(p, s)
		if lost := s.record(p.mapID, p.key); parts[self] != (part{}) && !seen(w.Seen).of(self).covers(parts[self]) && !lost.Expired {
			u.NoteOverwrite(Overwrite{p.mapID, p.key, lost.Value, by.body.Writer})
		}
	}
}

// checkVoidBase is called before a void commit leaves a slot. If that is the winner, this member's adds on it go too.
func (u *Update) checkVoidBase(p place, s *slot, void *Commit) {
	self := u.log.self.Member()
	if s.tallies == 0 || len(s.versions) == 0 || s.versions[0].commit != void.id || void.body.Writer == self {
		return
	}
	_, parts := u.parts(p, s)
	if lost := s.record(p.mapID, p.key); parts[self] != (part{}) && !lost.Expired {
		u.NoteOverwrite(Overwrite{p.mapID, p.key, lost.Value, void.body.Writer})
	}
}

// NoteOverwrite records a loss, to be told to a game.
func (u *Update) NoteOverwrite(o Overwrite) {
	u.put(u.log.space.scoped(tableOverwritten, o.Map, o.Key), slices.Concat(o.By[:], o.Value))
	u.outcome.Overwritten = append(u.outcome.Overwritten, o)
}

// Overwritten returns up to limit of the losses that earlier updates have noted, and none has forgotten: the latest for each key.
func (u *Update) Overwritten(limit int) (untold []Overwrite) {
	u.fail(u.base.kv.Scan(u.log.space.key(tableOverwritten), nil, func(key, _ []byte) bool {
		const bySize = len(roles.Member{})
		if record := u.get(key); len(record) >= bySize {
			o := Overwrite{By: roles.Member(record[:bySize])}
			o.Map, o.Key = splitScoped(key)
			o.Value = append(o.Value, record[bySize:]...)
			untold = append(untold, o)
		}
		return len(untold) < limit
	}))
	return untold
}

// ForgetOverwrite drops a loss that a game has been told of, unless its key has had another since.
// It follows the telling, so a crash between the two repeats the news and does not lose it.
func (u *Update) ForgetOverwrite(o Overwrite) {
	if key := u.log.space.scoped(tableOverwritten, o.Map, o.Key); bytes.Equal(u.get(key), slices.Concat(o.By[:], o.Value)) {
		u.put(key, nil)
	}
}
