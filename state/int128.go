package state

import (
	"math"
	"math/bits"
)

// int128 holds any sum of tallies, which adds that did not know of each other can take past an int64.
type int128 struct{ hi, lo uint64 }

func wide(n int64) int128 { return int128{uint64(n >> 63), uint64(n)} }

func (a int128) plus(b int128) int128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return int128{a.hi + b.hi + carry, lo}
}

func (a int128) minus(b int128) int128 {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	return int128{a.hi - b.hi - borrow, lo}
}

// narrow returns the nearest int64, and whether that is exact.
func (a int128) narrow() (n int64, exact bool) {
	switch {
	case a == wide(int64(a.lo)):
		return int64(a.lo), true
	case int64(a.hi) < 0:
		return math.MinInt64, false
	}
	return math.MaxInt64, false
}
