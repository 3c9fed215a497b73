package collision

// index is a tree of bounding boxes over one chunk's shapes.
type index struct {
	nodes []node   // the root comes first
	order []uint32 // shape numbers, leaf by leaf
}

// node is a leaf that holds order[first:first+count], or, with a count of zero,
// the parent of nodes[first] and nodes[first+1].
type node struct {
	box
	first, count uint32
}

const (
	leafSize = 4
	// Below fairDepth nodes are halved by count, not by space, so that no
	// arrangement of maxShapes shapes makes a tree deeper than maxDepth.
	fairDepth = 40
	maxDepth  = 64
)

type indexItem struct {
	box
	shape uint32
}

func newIndex(s *shapes) index {
	items := make([]indexItem, s.count())
	if len(items) == 0 {
		return index{}
	}
	for i := range items {
		items[i] = indexItem{s.bounds(i), uint32(i)}
	}
	x := index{nodes: make([]node, 1, len(items)), order: make([]uint32, len(items))}
	x.split(0, items, 0, 0)
	x.nodes = trimmed(x.nodes)
	return x
}

// split makes nodes[at] the tree of items, which go at order[first:].
func (x *index) split(at int, items []indexItem, first, depth int) {
	if len(items) <= leafSize {
		leaf := node{items[0].box, uint32(first), uint32(len(items))}
		for i := range items {
			leaf.include(&items[i].low, &items[i].high)
			x.order[first+i] = items[i].shape
		}
		x.nodes[at] = leaf
		return
	}
	cut := 0
	if depth < fairDepth {
		cut = partition(items)
	}
	if cut == 0 || cut == len(items) {
		cut = len(items) / 2
	}
	left := len(x.nodes)
	x.nodes = append(x.nodes, node{}, node{})
	x.split(left, items[:cut], first, depth+1)
	x.split(left+1, items[cut:], first+cut, depth+1)
	parent := node{box: x.nodes[left].box, first: uint32(left)}
	parent.include(&x.nodes[left+1].low, &x.nodes[left+1].high)
	x.nodes[at] = parent
}

// partition moves to the front the items whose centres lie in the lower half of
// the axis that the centres spread most along, and returns how many they are.
func partition(items []indexItem) (cut int) {
	var spread box // of the centres, doubled
	for i := range items {
		low, high := &items[i].low, &items[i].high
		centre := [3]float32{low[0] + high[0], low[1] + high[1], low[2] + high[2]}
		if i == 0 {
			spread = box{centre, centre}
		}
		spread.include(&centre, &centre)
	}
	axis := 0
	for other := 1; other < 3; other++ {
		if spread.high[other]-spread.low[other] > spread.high[axis]-spread.low[axis] {
			axis = other
		}
	}
	middle := (spread.low[axis] + spread.high[axis]) / 2
	for i := range items {
		if items[i].low[axis]+items[i].high[axis] < middle {
			items[i], items[cut] = items[cut], items[i]
			cut++
		}
	}
	return cut
}

// search tries the shapes that p reaches, nearer ones first.
func (f *Flat) search(p *probe) {
	if len(f.nodes) == 0 {
		return
	}
	var later [maxDepth]uint32
	waiting := 1 // the root
	for waiting > 0 {
		waiting--
		n := &f.nodes[later[waiting]]
		_, reached := p.reaches(&n.box)
		for reached && n.count == 0 {
			near, far := n.first, n.first+1
			nearTime, nearReached := p.reaches(&f.nodes[near].box)
			farTime, farReached := p.reaches(&f.nodes[far].box)
			if !nearReached || (farReached && farTime < nearTime) {
				near, far = far, near
			}
			if nearReached && farReached {
				later[waiting] = far
				waiting++
			}
			n, reached = &f.nodes[near], nearReached || farReached
		}
		if reached {
			for _, shape := range f.order[n.first : n.first+n.count] {
				p.try(&f.shapes, int(shape))
			}
		}
	}
}
