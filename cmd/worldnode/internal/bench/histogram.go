package bench

import (
	"math"
	"math/bits"
	"time"
)

const (
	// Each doubling of a duration is cut into 2^fineBits buckets.
	fineBits = 6
	// A duration over 2^topBits microseconds, which is 71 minutes, counts as that long.
	topBits = 32
)

// histogram counts durations in fixed memory. The zero value is empty.
type histogram struct {
	buckets [(topBits - fineBits + 1) << fineBits]uint64
	count   uint64
	longest time.Duration
}

func bucketOf(d time.Duration) int {
	micros := uint64(min(max(d.Microseconds(), 0), 1<<topBits-1))
	shift := max(bits.Len64(micros)-fineBits-1, 0)
	return shift<<fineBits + int(micros>>shift)
}

// ceilingOf returns the shortest duration that is too long for a bucket.
func ceilingOf(bucket int) time.Duration {
	shift := max(bucket>>fineBits-1, 0)
	return time.Duration(bucket-shift<<fineBits+1) << shift * time.Microsecond
}

func (h *histogram) add(d time.Duration) {
	h.buckets[bucketOf(d)]++
	h.count++
	h.longest = max(h.longest, d)
}

func (h *histogram) merge(other *histogram) {
	for i, n := range other.buckets {
		h.buckets[i] += n
	}
	h.count += other.count
	h.longest = max(h.longest, other.longest)
}

// percentile returns the duration that p percent of the samples are within, or 0 if there
// are none. It is never too low, and too high by at most 1/64 or a microsecond.
func (h *histogram) percentile(p float64) time.Duration {
	rank, seen := max(uint64(math.Ceil(p*float64(h.count)/100)), 1), uint64(0)
	for i, n := range h.buckets[:len(h.buckets)-1] {
		seen += n
		if seen >= rank {
			return min(ceilingOf(i), h.longest)
		}
	}
	return h.longest
}
