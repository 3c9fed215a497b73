package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// Record is one write to one key. That of a counter has the sum as its value, and the version and the writer of its newest add.
type Record struct {
	Map, Key string
	Value    value.Value // nil for an erase, for a key never written, and once it has expired
	Version  Version     // 0 for a key never written
	Writer   roles.Member
	Tag      Tag   // of a durable value
	Expires  int64 // when its lifetime ends, in Unix microseconds by the room's clock, or 0
	Expired  bool
	Channel  routes.Channel
}

// Change is a key's winning write on one channel, before and after.
type Change struct{ Before, After Record }

func (c Change) changed() bool {
	return c.Before.Version != c.After.Version || c.Before.Writer != c.After.Writer || c.Before.Tag != c.After.Tag || !slices.Equal(c.Before.Value, c.After.Value)
}

// slot is the last-write-wins register of one (map, key). A plain register keeps only the
// winner. This one keeps each writer's newest valid write, because a ban can void the winner
// later, and every member must then fall back on the same write.
type slot struct {
	versions []writerVersion // the winner first
	winning                  // the rest of the winner
	// floor is the highest version that was set aside, which new writes must pass too.
	floor Version

	tallies int      // how many the key has, on any base (counter.go)
	added   [2]added // the sums of those on the winner, before its expiry and after

	asOf int64 // the room's time at which it is read
	// The size and the expiry of the record that it was read from.
	stored        int
	storedExpires int64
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
	// since is when this node received the writer's first write to the key, as in
	// held. It tells undo whether a key is the writer's new creation.
	since int64
}

// winnerFirst is the last-write-wins order: the highest version, with ties broken by writer and
// then by commit. It is total, so that every member picks the same winner.
func winnerFirst(a, b writerVersion) int {
	return cmp.Or(cmp.Compare(b.version, a.version), b.writer.Compare(a.writer), b.commit.Compare(a.commit))
}

func (s *slot) indexOf(writer roles.Member) int {
	return slices.IndexFunc(s.versions, func(wv writerVersion) bool { return wv.writer == writer })
}

// top returns the version that a new set must pass.
func (s *slot) top() Version {
	if len(s.versions) == 0 {
		return s.floor
	}
	return max(s.floor, s.versions[0].version)
}

// newest is top, or the version of the newest add if that is later.
func (s *slot) newest() Version { return max(s.top(), s.added[0].newest, s.added[1].newest) }

// written reports whether the key has a valid write that counts.
func (s *slot) written() bool { return len(s.versions) > 0 || s.added[0].newest != 0 }

func (s *slot) expired() bool { return s.expires != 0 && s.expires <= s.asOf }

func (s *slot) record(mapID, key string) Record {
	r, mark := Record{Map: mapID, Key: key, Value: s.value, Expires: s.expires, Channel: routes.Durable}, uint64(0)
	if len(s.versions) > 0 {
		r.Version, r.Writer, mark = s.versions[0].version, s.versions[0].writer, markOf(s.versions[0].commit)
	}
	if s.expired() {
		r.Value, r.Expires, r.Expired = nil, 0, true
	}
	if a := &s.added[phase(r.Expired)]; a.newest != 0 {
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

// A stored slot is its floor, a count of versions, those, and then the winner's value. Each flag
// in the count's top bits puts one more part ahead of the value, in the order of the flags.
const (
	slotHeadSize      = 8 + 4
	writerVersionSize = 8 + 32 + 32 + 8 + 1
	talliesSize       = 4 + 2*(4*8+32)

	hasExpiry  = 1 << 31
	hasSeen    = 1 << 30
	hasTallies = 1 << 29
)

func (s *slot) encode() []byte {
	count := uint32(len(s.versions))
	size := slotHeadSize + len(s.versions)*writerVersionSize + len(s.value)
	if s.tallies > 0 {
		size += talliesSize
	}
	raw := make([]byte, slotHeadSize, size)
	for _, wv := range s.versions {
		raw = wv.appendTo(raw)
	}
	if s.expires != 0 {
		count, raw = count|hasExpiry, binary.BigEndian.AppendUint64(raw, uint64(s.expires))
	}
	if len(s.seen) > 0 {
		count, raw = count|hasSeen, append(append(raw, byte(len(s.seen)/seenEntrySize)), s.seen...)
	}
	if s.tallies > 0 {
		count, raw = count|hasTallies, binary.BigEndian.AppendUint32(raw, uint32(s.tallies))
		for _, a := range s.added {
			for _, word := range [...]uint64{a.sum.hi, a.sum.lo, a.mark, uint64(a.newest)} {
				raw = binary.BigEndian.AppendUint64(raw, word)
			}
			raw = append(raw, a.by[:]...)
		}
	}
	binary.BigEndian.PutUint64(raw, uint64(s.floor))
	binary.BigEndian.PutUint32(raw[8:], count)
	return append(raw, s.value...)
}

// decodeSlot reads an absent record as an empty slot. The slot points into raw.
func decodeSlot(raw []byte, asOf int64) (s slot, err error) {
	s.asOf, s.stored = asOf, len(raw)
	if raw == nil {
		return s, nil
	}
	r := bytes.NewBuffer(raw)
	take := func(n int) []byte {
		if r.Len() < n {
			err = errDamaged
			return make([]byte, n)
		}
		return r.Next(n)
	}
	word := func() uint64 { return binary.BigEndian.Uint64(take(8)) }
	s.floor = Version(word())
	count := binary.BigEndian.Uint32(take(4))
	versions := int(count % hasTallies)
	if versions > r.Len()/writerVersionSize {
		return s, errDamaged
	}
	s.versions = make([]writerVersion, versions)
	for i := range s.versions {
		s.versions[i] = decodeWriterVersion(take(writerVersionSize))
	}
	if count&hasExpiry != 0 {
		s.expires = int64(word())
		s.storedExpires = s.expires
	}
	if count&hasSeen != 0 {
		s.seen = take(int(take(1)[0]) * seenEntrySize)
	}
	if count&hasTallies != 0 {
		s.tallies = int(binary.BigEndian.Uint32(take(4)))
		for i := range s.added {
			s.added[i] = added{int128{word(), word()}, word(), Version(word()), roles.Member(take(32))}
		}
	}
	if r.Len() > 0 {
		s.value = r.Bytes()
	}
	return s, err
}

func (wv writerVersion) appendTo(raw []byte) []byte {
	raw = binary.BigEndian.AppendUint64(raw, uint64(wv.version))
	raw = append(append(raw, wv.writer[:]...), wv.commit[:]...)
	return appendBool(binary.BigEndian.AppendUint64(raw, uint64(wv.since)), wv.roomWide)
}

func decodeWriterVersion(raw []byte) writerVersion {
	return writerVersion{
		version: Version(binary.BigEndian.Uint64(raw)), writer: roles.Member(raw[8:40]), commit: roles.ID(raw[40:72]),
		since: int64(binary.BigEndian.Uint64(raw[72:])), roomWide: raw[80] == 1,
	}
}

func appendBool(raw []byte, b bool) []byte {
	if b {
		return append(raw, 1)
	}
	return append(raw, 0)
}
