package state

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// slot is the last-write-wins register of one (map, key). A plain register keeps only the
// winner. This one keeps each writer's newest valid write, because a ban can void the winner
// later, and every member must then fall back on the same write.
//
// Only the writes of commits are stored in it. What a checkpoint or an erase of a prefix says of the key is laid beneath those as it is read.
type slot struct {
	versions []writerVersion // the best first
	winning                  // the rest of that one
	// floor is the highest version that was set aside, which new writes must pass too.
	floor Version

	// A counter's first tally is in the slot, and the others have records of their own (counter.go).
	inline  *tally
	spilled int
	added   [2]added // the sums of those that count on the winner: on its value, and on nothing
	counted uint64   // what those sums were worked out for; see sumsKey

	beneath *beneath // nil if there is nothing

	asOf int64 // the room's time at which it is read
	// The table, the size and the expiry of the record that it was read from.
	table         byte
	stored        int
	storedExpires int64
}

// beneath is what lies under a slot's own writes. A set whose version is 0 stands for none.
type beneath struct {
	restated set     // by a checkpoint
	tallies  []tally // restated too
	prefix   set     // the newest erase of a prefix of the key
	// final is the best write that a checkpoint has restated, of the key or of a prefix. It cannot
	// turn void, so no write that it beats will ever be needed.
	final writerVersion
	// unknown is the highest version in the pages that should cover the key, and have yet to arrive.
	unknown Version
}

var nothingBeneath beneath

func (b *beneath) withoutPrefix() *beneath { return &beneath{restated: b.restated, tallies: b.tallies} }

// set is a set or an erase.
type set struct {
	writerVersion
	winning
}

type winning struct {
	value   []byte // nil for a tombstone
	expires int64
	seen    seen
}

// writerVersion is one writer's newest write to a key. The value is in its commit.
type writerVersion struct {
	version  Version
	writer   roles.Member
	commit   roles.ID
	roomWide bool // the commit's scope is "" and not the slot's map
	restated bool // it is a checkpoint's, and commit holds only the mark of the original's
	// since is when this node received the writer's first write to the key, as in
	// held. It tells undo whether a key is the writer's new creation.
	since int64
}

// winnerFirst is the last-write-wins order: the highest version, with ties broken by writer and then by
// commit. A restatement beats its original. It is total, so that every member picks the same winner.
func winnerFirst(a, b writerVersion) int {
	if a.version != b.version {
		return cmp.Compare(b.version, a.version)
	}
	return cmp.Or(b.writer.Compare(a.writer), cmp.Compare(index(b.restated), index(a.restated)), b.commit.Compare(a.commit))
}

func (wv writerVersion) beats(other writerVersion) bool { return winnerFirst(wv, other) < 0 }

func better(a, b set) set {
	if b.beats(a.writerVersion) {
		return b
	}
	return a
}

func index(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (s *slot) under() *beneath { return cmp.Or(s.beneath, &nothingBeneath) }

// best returns the best of the slot's own writes.
func (s *slot) best() set {
	if len(s.versions) == 0 {
		return set{}
	}
	return set{s.versions[0], s.winning}
}

// winner returns the set or the erase that holds the key.
func (s *slot) winner() set {
	if s.beneath == nil {
		return s.best()
	}
	return better(s.best(), better(s.beneath.restated, s.beneath.prefix))
}

func (s *slot) indexOf(writer roles.Member) int {
	return slices.IndexFunc(s.versions, func(wv writerVersion) bool { return wv.writer == writer })
}

// top returns the version that a new set must pass.
func (s *slot) top() Version { return max(s.floor, s.winner().version, s.under().unknown) }

// newest is top, or the version of the newest add if that is later.
func (s *slot) newest() Version { return max(s.top(), s.added[0].newest, s.added[1].newest) }

// written reports whether the key has a valid write that counts.
func (s *slot) written() bool { return s.winner().version != 0 || s.added[1].newest != 0 }

// empty reports whether there is nothing to store.
func (s *slot) empty() bool {
	return s.floor == 0 && len(s.versions) == 0 && s.inline == nil && s.spilled == 0
}

// absentAt reports whether a write gives its key no value at some time.
func (w *winning) absentAt(asOf int64) bool {
	return w.value == nil || w.expires != 0 && w.expires <= asOf
}

// mark is the write's share in a Tag.
func (w *set) mark() uint64 {
	if w.value == nil {
		return 0
	}
	return markOf(w.commit)
}

func (s *slot) record(mapID, key string) Record {
	w := s.winner()
	r, mark := Record{Map: mapID, Key: key, Value: w.value, Version: w.version, Writer: w.writer, Expires: w.expires, Channel: routes.Durable}, w.mark()
	if w.value != nil && w.absentAt(s.asOf) {
		r.Value, r.Expires, r.Expired, mark = nil, 0, true, 0
	}
	if a := &s.added[index(r.Value == nil)]; a.newest != 0 {
		if n, ok := s.number(); ok { // only a modified node adds to anything else
			sum, _ := n.narrow()
			r.Value, r.Version, r.Writer, r.Expired, mark = integer(sum), max(r.Version, a.newest), a.by, false, mark+a.mark
		}
	}
	if r.Value != nil {
		r.Tag = Tag(max(mark, 1))
	}
	return r
}
