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
// An entry is the first bytes of a member's id, and then the sum of the marks of that member's commits: its
// set, and its tallies on that. The latest writers come first. A missing entry can only cause a false alarm.
type seen []byte

const (
	seenIDSize    = 4
	seenEntrySize = seenIDSize + 8
	maxSeen       = 32 * seenEntrySize
)

// of returns the sum for a member, or 0.
func (s seen) of(m roles.Member) uint64 {
	for entry := range slices.Chunk(s, seenEntrySize) {
		if bytes.HasPrefix(entry, m[:seenIDSize]) {
			return binary.BigEndian.Uint64(entry[seenIDSize:])
		}
	}
	return 0
}

func (s seen) with(m roles.Member, mark uint64) seen {
	return binary.BigEndian.AppendUint64(append(s, m[:seenIDSize]...), mark)
}

// parts returns the writers of a slot's value, and for each the sum of the marks of its commits.
func (u *Update) parts(p place, s *slot) (writers []roles.Member, marks map[roles.Member]uint64) {
	marks = map[roles.Member]uint64{}
	note := func(wv writerVersion) {
		if _, noted := marks[wv.writer]; !noted {
			writers = append(writers, wv.writer)
		}
		marks[wv.writer] += markOf(wv.commit)
	}
	if len(s.versions) > 0 {
		note(s.versions[0])
	}
	for _, t := range u.tallies(p, *s) {
		if t.base == s.base() {
			note(t.writerVersion)
		}
	}
	return writers, marks
}

// seenIn returns the version vector of a set that this member makes now, in at most limit bytes.
func (u *Update) seenIn(p place, s *slot, limit int) (vector seen) {
	self := u.log.self.Member()
	add := func(m roles.Member, mark uint64) {
		if len(vector)+seenEntrySize <= limit && !bytes.HasPrefix(self[:], m[:seenIDSize]) && vector.of(m) == 0 {
			vector = vector.with(m, mark)
		}
	}
	if s.written() {
		writers, marks := u.parts(p, s)
		for _, m := range writers {
			add(m, marks[m])
		}
	}
	for entry := range slices.Chunk(s.seen, seenEntrySize) {
		var m roles.Member
		copy(m[:], entry[:seenIDSize])
		add(m, binary.BigEndian.Uint64(entry[seenIDSize:]))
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
		_, marks := u.parts(p, s)
		if lost := s.record(p.mapID, p.key); marks[self] != 0 && marks[self] != seen(w.Seen).of(self) && !lost.Expired {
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
	_, marks := u.parts(p, s)
	if lost := s.record(p.mapID, p.key); marks[self] != 0 && !lost.Expired {
		u.NoteOverwrite(Overwrite{p.mapID, p.key, lost.Value, void.body.Writer})
	}
}

// NoteOverwrite records a loss, to be told to a game.
func (u *Update) NoteOverwrite(o Overwrite) {
	u.put(u.log.space.scoped(tableOverwritten, o.Map, o.Key), slices.Concat(o.By[:], o.Value))
	u.outcome.Overwritten = append(u.outcome.Overwritten, o)
}

// TakeOverwritten returns up to limit of the losses that earlier updates have noted and no call has returned: the latest for each key.
func (u *Update) TakeOverwritten(limit int) (untold []Overwrite) {
	u.fail(u.base.kv.Scan(u.log.space.key(tableOverwritten), nil, func(key, _ []byte) bool {
		const bySize = len(roles.Member{})
		if record := u.get(key); len(record) >= bySize {
			o := Overwrite{By: roles.Member(record[:bySize])}
			o.Map, o.Key = splitScoped(key)
			o.Value = append(o.Value, record[bySize:]...)
			untold = append(untold, o)
			u.put(key, nil)
		}
		return len(untold) < limit
	}))
	return untold
}
