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

// slot is the index of one (map, key): each writer's newest valid write, so
// that when one writer's is taken away another's is there to fall back on.
type slot struct {
	stakes []stake // the winner first
	value  []byte  // the winner's; nil for a tombstone
	// floor is the highest version that was set aside, which new writes must pass too.
	floor Version
	// stored is the size of the record that it was read from.
	stored int
}

type stake struct {
	version  Version
	writer   roles.Member
	commit   roles.ID
	roomWide bool // the commit's scope is "" and not the slot's map
	// since is when this node received the writer's first write to the key, as in
	// held. It tells undo whether a key is the writer's new creation.
	since int64
}

const (
	slotHeadSize = 8 + 4
	stakeSize    = 8 + 32 + 32 + 8 + 1
)

// compareStakes orders the winner first.
func compareStakes(a, b stake) int {
	return cmp.Or(cmp.Compare(b.version, a.version), b.writer.Compare(a.writer), b.commit.Compare(a.commit))
}

func (s slot) stakeOf(writer roles.Member) int {
	return slices.IndexFunc(s.stakes, func(st stake) bool { return st.writer == writer })
}

// top returns the version that a new write must pass.
func (s slot) top() Version {
	if len(s.stakes) == 0 {
		return s.floor
	}
	return max(s.floor, s.stakes[0].version)
}

func (s slot) record(mapID, key string) Record {
	r := Record{Map: mapID, Key: key, Channel: routes.Durable}
	if len(s.stakes) > 0 {
		r.Value, r.Version, r.Writer = s.value, s.stakes[0].version, s.stakes[0].writer
	}
	return r
}

func (s slot) encode() []byte {
	raw := make([]byte, 0, slotHeadSize+len(s.stakes)*stakeSize+len(s.value))
	raw = binary.BigEndian.AppendUint64(raw, uint64(s.floor))
	raw = binary.BigEndian.AppendUint32(raw, uint32(len(s.stakes)))
	for _, st := range s.stakes {
		raw = binary.BigEndian.AppendUint64(raw, uint64(st.version))
		raw = append(append(raw, st.writer[:]...), st.commit[:]...)
		raw = append(binary.BigEndian.AppendUint64(raw, uint64(st.since)), 0)
		if st.roomWide {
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
	if len(raw) < slotHeadSize || uint64(len(raw)-slotHeadSize)/stakeSize < uint64(binary.BigEndian.Uint32(raw[8:])) {
		return s, errDamaged
	}
	s.floor, s.stored = Version(binary.BigEndian.Uint64(raw)), len(raw)
	s.stakes = make([]stake, binary.BigEndian.Uint32(raw[8:]))
	raw = raw[slotHeadSize:]
	for i := range s.stakes {
		s.stakes[i] = stake{
			version: Version(binary.BigEndian.Uint64(raw)), writer: roles.Member(raw[8:40]), commit: roles.ID(raw[40:72]),
			since: int64(binary.BigEndian.Uint64(raw[72:])), roomWide: raw[80] == 1,
		}
		raw = raw[stakeSize:]
	}
	if len(raw) > 0 {
		s.value = raw
	}
	return s, nil
}
