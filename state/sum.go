package state

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"

	"github.com/worldnode/worldnode/roles"
)

// Sum is an incremental hash of a set of IDs: their count and their sum modulo 2²⁵⁶. It does
// not depend on order, and an ID can be taken out again.
type Sum struct {
	Count uint64
	Words [4]uint64
}

// Fingerprint is equal for equal sets.
type Fingerprint [16]byte

const sumSize = 40

// Fingerprint returns the short form of s that peers compare.
func (s Sum) Fingerprint() Fingerprint {
	hash := sha256.Sum256(s.encode())
	return Fingerprint(hash[:16])
}

func sumOf(id roles.ID) Sum {
	s := Sum{Count: 1}
	for i := range s.Words {
		s.Words[i] = binary.LittleEndian.Uint64(id[8*i:])
	}
	return s
}

func (s Sum) plus(o Sum) Sum {
	var carry uint64
	for i := range s.Words {
		s.Words[i], carry = bits.Add64(s.Words[i], o.Words[i], carry)
	}
	s.Count += o.Count
	return s
}

func (s Sum) negated() (n Sum) {
	var borrow uint64
	for i := range s.Words {
		n.Words[i], borrow = bits.Sub64(0, s.Words[i], borrow)
	}
	n.Count = -s.Count
	return n
}

func (s Sum) encode() []byte {
	raw := binary.BigEndian.AppendUint64(make([]byte, 0, sumSize), s.Count)
	for _, w := range s.Words {
		raw = binary.BigEndian.AppendUint64(raw, w)
	}
	return raw
}

// decodeSum reads an absent record as the empty set.
func decodeSum(raw []byte) (s Sum) {
	if len(raw) == sumSize {
		s.Count = binary.BigEndian.Uint64(raw)
		for i := range s.Words {
			s.Words[i] = binary.BigEndian.Uint64(raw[8+8*i:])
		}
	}
	return s
}
