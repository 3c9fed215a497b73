package roles

import (
	"math/bits"
	"slices"
)

// indexSet is an immutable bitset of positions in the log. The entries that an
// entry has seen are nearly always "everything up to here, and a few more",
// so the leading run of full words is only counted.
type indexSet struct {
	full  int // words that are all ones
	words []uint64
}

func (s indexSet) has(i int) bool { return s.word(i/64)&(1<<(i%64)) != 0 }

func (s indexSet) word(w int) uint64 {
	switch {
	case w < s.full:
		return ^uint64(0)
	case w < s.end():
		return s.words[w-s.full]
	}
	return 0
}

func (s indexSet) end() int { return s.full + len(s.words) }

func (s indexSet) len() int {
	n := 64 * s.full
	for _, w := range s.words {
		n += bits.OnesCount64(w)
	}
	return n
}

func (s indexSet) equal(o indexSet) bool { return s.full == o.full && slices.Equal(s.words, o.words) }

func (s indexSet) union(o indexSet) indexSet {
	u := indexSet{full: max(s.full, o.full)}
	for w := u.full; w < max(s.end(), o.end()); w++ {
		u.words = append(u.words, s.word(w)|o.word(w))
	}
	return u.trimmed()
}

func (s indexSet) with(i int) indexSet {
	if s.has(i) {
		return s
	}
	u := indexSet{full: s.full, words: make([]uint64, max(s.end(), i/64+1)-s.full)}
	copy(u.words, s.words)
	u.words[i/64-s.full] |= 1 << (i % 64)
	return u.trimmed()
}

func (s indexSet) trimmed() indexSet {
	for len(s.words) > 0 && s.words[0] == ^uint64(0) {
		s.full, s.words = s.full+1, s.words[1:]
	}
	return s
}
