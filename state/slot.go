package state

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// Record is one write to one key.
type Record struct {
	Map, Key string
	Value    value.Value // nil for an erase, or for a key never written
	Version  Version     // 0 for a key never written
	Writer   roles.Member
	Channel  routes.Channel
}

// Change is a key's winning write on one channel, before and after.
type Change struct{ Before, After Record }

func (c Change) changed() bool {
	return c.Before.Version != c.After.Version || c.Before.Writer != c.After.Writer || !slices.Equal(c.Before.Value, c.After.Value)
}

// slot is the last-write-wins register of one (map, key). A plain register keeps only the
// winner. This one keeps each writer's newest valid write, because a ban can void the winner
// later, and every member must then fall back on the same write.
type slot struct {
	versions []writerVersion // the winner first
	value    []byte          // the winner's; nil for a tombstone
	// floor is the highest version that was set aside, which new writes must pass too.
	floor Version
	// stored is the size of the record that it was read from.
	stored int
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

const (
	slotHeadSize      = 8 + 4
	writerVersionSize = 8 + 32 + 32 + 8 + 1
)

// winnerFirst is the last-write-wins order: the highest version, with ties broken by writer and
// then by commit. It is total, so that every member picks the same winner.
func winnerFirst(a, b writerVersion) int {
	return cmp.Or(cmp.Compare(b.version, a.version), b.writer.Compare(a.writer), b.commit.Compare(a.commit))
}

func (s slot) indexOf(writer roles.Member) int {
	return slices.IndexFunc(s.versions, func(wv writerVersion) bool { return wv.writer == writer })
}

// top returns the version that a new write must pass.
func (s slot) top() Version {
	if len(s.versions) == 0 {
		return s.floor
	}
	return max(s.floor, s.versions[0].version)
}

func (s slot) record(mapID, key string) Record {
	r := Record{Map: mapID, Key: key, Channel: routes.Durable}
	if len(s.versions) > 0 {
		r.Value, r.Version, r.Writer = s.value, s.versions[0].version, s.versions[0].writer
	}
	return r
}

func (s slot) encode() []byte {
	raw := make([]byte, 0, slotHeadSize+len(s.versions)*writerVersionSize+len(s.value))
	raw = binary.BigEndian.AppendUint64(raw, uint64(s.floor))
	raw = binary.BigEndian.AppendUint32(raw, uint32(len(s.versions)))
	for _, wv := range s.versions {
		raw = binary.BigEndian.AppendUint64(raw, uint64(wv.version))
		raw = append(append(raw, wv.writer[:]...), wv.commit[:]...)
		raw = append(binary.BigEndian.AppendUint64(raw, uint64(wv.since)), 0)
		if wv.roomWide {
			raw[len(raw)-1] = 1
		}
	}
	return append(raw, s.value...)
}

// decodeSlot reads an absent record as an empty slot. The value points into raw.
func decodeSlot(raw []byte) (s slot, err error) {
	if raw == nil {
		return s, nil
	}
	if len(raw) < slotHeadSize || uint64(len(raw)-slotHeadSize)/writerVersionSize < uint64(binary.BigEndian.Uint32(raw[8:])) {
		return s, errDamaged
	}
	s.floor, s.stored = Version(binary.BigEndian.Uint64(raw)), len(raw)
	s.versions = make([]writerVersion, binary.BigEndian.Uint32(raw[8:]))
	raw = raw[slotHeadSize:]
	for i := range s.versions {
		s.versions[i] = writerVersion{
			version: Version(binary.BigEndian.Uint64(raw)), writer: roles.Member(raw[8:40]), commit: roles.ID(raw[40:72]),
			since: int64(binary.BigEndian.Uint64(raw[72:])), roomWide: raw[80] == 1,
		}
		raw = raw[writerVersionSize:]
	}
	if len(raw) > 0 {
		s.value = raw
	}
	return s, nil
}
