package state

import (
	"bytes"
	"encoding/binary"

	"github.com/worldnode/worldnode/roles"
)

// A stored slot is its floor, a count of versions, those, and then the best one's value. Each flag
// in the count's top bits puts one more part ahead of the value, in the order of the flags.
const (
	slotHeadSize      = 8 + 4
	writerVersionSize = 8 + 32 + 32 + 8 + 1
	tallySize         = writerVersionSize + 8
	sumsSize          = 4 + 8 + 2*(4*8+32)

	hasExpiry  = 1 << 31
	hasSeen    = 1 << 30
	hasSpilled = 1 << 29
	hasInline  = 1 << 28
)

func (s *slot) encode() []byte {
	count := uint32(len(s.versions))
	size := slotHeadSize + len(s.versions)*writerVersionSize + len(s.value) + min(s.spilled, 1)*sumsSize + index(s.inline != nil)*(addIDSize+tallySize)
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
	if s.spilled > 0 {
		count, raw = count|hasSpilled, binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(raw, uint32(s.spilled)), s.counted)
		for _, a := range s.added {
			for _, word := range [...]uint64{a.sum.hi, a.sum.lo, a.mark, uint64(a.newest)} {
				raw = binary.BigEndian.AppendUint64(raw, word)
			}
			raw = append(raw, a.by[:]...)
		}
	}
	if s.inline != nil {
		count, raw = count|hasInline, s.inline.appendRest(s.inline.appendID(raw))
	}
	binary.BigEndian.PutUint64(raw, uint64(s.floor))
	binary.BigEndian.PutUint32(raw[8:], count)
	return append(raw, s.value...)
}

// decodeSlot reads an absent record as an empty slot. The slot points into raw.
func decodeSlot(raw []byte) (s slot, err error) {
	s.stored = len(raw)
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
	versions := int(count % hasInline)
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
	if count&hasSpilled != 0 {
		s.spilled, s.counted = int(binary.BigEndian.Uint32(take(4))), word()
		for i := range s.added {
			s.added[i] = added{int128{word(), word()}, word(), Version(word()), roles.Member(take(32))}
		}
	}
	if count&hasInline != 0 {
		s.inline = new(joinTally(take(addIDSize), take(tallySize)))
	}
	if r.Len() > 0 {
		s.value = r.Bytes()
	}
	return s, err
}

func (wv writerVersion) appendTo(raw []byte) []byte {
	raw = binary.BigEndian.AppendUint64(raw, uint64(wv.version))
	raw = append(append(raw, wv.writer[:]...), wv.commit[:]...)
	return append(binary.BigEndian.AppendUint64(raw, uint64(wv.since)), byte(index(wv.roomWide)))
}

func decodeWriterVersion(raw []byte) writerVersion {
	return writerVersion{
		version: Version(binary.BigEndian.Uint64(raw)), writer: roles.Member(raw[8:40]), commit: roles.ID(raw[40:72]),
		since: int64(binary.BigEndian.Uint64(raw[72:])), roomWide: raw[80] == 1,
	}
}

// An add is written in a commit as its tallyID less the adder, and then its total.
const (
	addIDSize   = 32 + 8 + 1 + 8
	addSize     = addIDSize + 8
	tallyIDSize = addIDSize + len(roles.Member{})
)

func (id tallyID) appendID(raw []byte) []byte {
	raw = binary.BigEndian.AppendUint64(append(raw, id.writer[:]...), uint64(id.version))
	return binary.BigEndian.AppendUint64(append(raw, byte(index(id.onNothing))), id.run)
}

func (id tallyID) add(total int64) []byte {
	return binary.BigEndian.AppendUint64(id.appendID(make([]byte, 0, addSize)), uint64(total))
}

func decodeTallyID(raw []byte, adder roles.Member) tallyID {
	return tallyID{base{roles.Member(raw[:32]), Version(binary.BigEndian.Uint64(raw[32:])), raw[40] != 0}, binary.BigEndian.Uint64(raw[41:]), adder}
}

func (t *tally) appendRest(raw []byte) []byte {
	return binary.BigEndian.AppendUint64(t.appendTo(raw), uint64(t.total))
}

// joinTally reads what appendID and appendRest have written.
func joinTally(id, rest []byte) tally {
	wv := decodeWriterVersion(rest)
	return tally{decodeTallyID(id, wv.writer), wv, int64(binary.BigEndian.Uint64(rest[writerVersionSize:]))}
}

// tallyPrefix has the key's length in it, so that it covers the tallies of no longer key.
func (k keyspace) tallyPrefix(p place) []byte {
	return append(binary.BigEndian.AppendUint16(k.scoped(tableTallies, p.mapID, ""), uint16(len(p.key))), p.key...)
}

func (k keyspace) tallyKey(p place, id tallyID) []byte {
	return append(id.appendID(k.tallyPrefix(p)), id.adder[:]...)
}

func decodeTally(key, record []byte) (p place, t tally, err error) {
	mapID, rest := splitScoped(key)
	if len(rest) < 2+tallyIDSize || len(record) != tallySize {
		return p, t, errDamaged
	}
	return place{mapID, rest[2 : len(rest)-tallyIDSize]}, joinTally(key[len(key)-tallyIDSize:], record), nil
}
