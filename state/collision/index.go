package collision

import (
	"math"
	"math/bits"
	"slices"
)

// index is a tree of rounded bounding boxes over one chunk's shapes, which are
// sorted so that neighbours in space are mostly neighbours in order.
type index struct {
	// groups holds the levels one after another, starting with the bounds of the
	// shapes in order. Entry n of any other level bounds group n of the one before.
	groups []group
	starts [maxLevels]int // of each level in groups
	levels int
	order  []uint32 // shape numbers

	low, high vector  // bound every shape
	scale     float64 // ticks in a metre
	stride    float64 // how much of a path to look up at once, in metres
}

const (
	fanOut    = 8
	maxLevels = 7 // enough for maxShapes
)

type group [fanOut]region

// region is a box in ticks. Each word holds x, y and z in lanes of 20 bits with
// a spare bit above, so that one subtraction compares all three.
type region struct{ low, high uint64 }

const (
	laneBits = 21
	laneMask = 1<<(laneBits-1) - 1
	lanes    = 1 | 1<<laneBits | 1<<(2*laneBits)
	spare    = lanes << (laneBits - 1)
	lastTick = laneMask - 1
)

// nowhere meets no region.
var nowhere = region{low: laneMask * lanes}

// meets returns 1 if two regions overlap, and 0 if not.
func (r region) meets(other region) uint {
	if ((r.high|spare)-other.low)&((other.high|spare)-r.low)&spare == spare {
		return 1
	}
	return 0
}

func (r region) join(other region) (both region) {
	for axis := range 3 {
		lane := uint64(laneMask) << (axis * laneBits)
		both.low |= min(r.low&lane, other.low&lane)
		both.high |= max(r.high&lane, other.high&lane)
	}
	return both
}

// ticks rounds a point down to the nearest tick in the chunk.
func (x *index) ticks(v vector) uint64 {
	tick := func(v float64) uint64 { return uint64(min(max(int64(v*x.scale), 0), lastTick)) }
	return tick(v.x) | tick(v.y)<<laneBits | tick(v.z)<<(2*laneBits)
}

// zOrder interleaves the top ten bits of each coordinate of r's centre.
func (r region) zOrder() (key uint64) {
	for axis := range 3 {
		v := (r.low + r.high) >> (axis*laneBits + laneBits - 10) & 0x3ff
		v = (v | v<<16) & 0x30000ff
		v = (v | v<<8) & 0x300f00f
		v = (v | v<<4) & 0x30c30c3
		key |= ((v | v<<2) & 0x9249249) << axis
	}
	return key
}

func newIndex(s *shapes, size int) (x index) {
	count := s.count()
	if count == 0 {
		return x
	}
	// Shapes mostly form surfaces, so a stride passes over about three of them.
	x.scale, x.stride = lastTick/float64(size), float64(3*size)/math.Sqrt(float64(count))
	x.low, x.high = s.bounds(0)
	regions, keys := make([]region, count), make([]uint64, count)
	for i := range regions {
		low, high := s.bounds(i)
		x.low, x.high = x.low.lower(low), x.high.upper(high)
		regions[i] = region{x.ticks(low), x.ticks(high)}
		keys[i] = regions[i].zOrder()<<32 | uint64(i)
	}
	slices.Sort(keys)

	total := 0
	for n := count; n > 1 || x.levels == 0; x.levels++ {
		n = (n + fanOut - 1) / fanOut
		x.starts[x.levels], total = total, total+n
	}
	x.groups, x.order = make([]group, total), make([]uint32, count)
	for i := range total * fanOut {
		x.groups[i/fanOut][i%fanOut] = nowhere
	}
	for i, key := range keys {
		x.order[i] = uint32(key)
		x.groups[i/fanOut][i%fanOut] = regions[x.order[i]]
	}
	for level := 1; level < x.levels; level++ {
		for i, below := range x.groups[x.starts[level-1]:x.starts[level]] {
			above := &x.groups[x.starts[level]+i/fanOut][i%fanOut]
			for _, r := range below {
				*above = above.join(r)
			}
		}
	}
	return x
}

// search tries the shapes near p's path, a stride at a time, until the rest of
// the path is too late to matter.
func (f *Flat) search(p *probe) {
	first, last := p.span(f.low, f.high)
	if f.levels == 0 || first > last {
		return
	}
	time, end := timeOf(first), timeOf(last)
	step := (f.stride + p.radius + p.radius) / p.length // infinite if p stays still
	pad := p.pad.add(vector{p.seam, p.seam, p.seam})
	forward := p.move.upper(vector{})
	backward := p.move.sub(forward)
	for done := nowhere; time <= p.limit; {
		next := min(time+step, end)
		low := p.local.sub(pad).add(forward.scale(time)).add(backward.scale(next))
		high := p.local.add(pad).add(forward.scale(next)).add(backward.scale(time))
		near := region{f.ticks(low), f.ticks(high)}
		f.descend(p, f.levels-1, 0, near, done)
		if next == end {
			return
		}
		time, done = next, near
	}
}

// descend tries the shapes under group n of a level that meet near but not done.
func (f *Flat) descend(p *probe, level, n int, near, done region) {
	g := &f.groups[f.starts[level]+n]
	met := near.meets(g[0]) | near.meets(g[1])<<1 | near.meets(g[2])<<2 | near.meets(g[3])<<3 |
		near.meets(g[4])<<4 | near.meets(g[5])<<5 | near.meets(g[6])<<6 | near.meets(g[7])<<7
	for ; met != 0; met &= met - 1 {
		i := bits.TrailingZeros(met)
		if level > 0 {
			f.descend(p, level-1, n*fanOut+i, near, done)
		} else if done.meets(g[i]) == 0 {
			p.try(&f.shapes, int(f.order[n*fanOut+i]))
		}
	}
}
