package assemble

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/internal/clip"
)

// spawnReach is how many square metres around the middle are searched.
const spawnReach = 1 << 18

// spot is a point (x, z).
type spot [2]float64

func (s spot) distance(to spot) float64 { return math.Hypot(s[0]-to[0], s[1]-to[1]) }

// nearest keeps the spot that is closest to its target.
type nearest struct {
	target, best spot
	found        bool
}

func (n *nearest) offer(s spot) {
	if !n.found || s.distance(n.target) < n.best.distance(n.target) {
		n.best, n.found = s, true
	}
}

// chooseSpawn finds a place near the middle: in a flat world a free cell, one
// with a tile if it can, and otherwise the highest surface.
func (w *World) chooseSpawn(placed []Placed, b chunk.Bounds) ([3]float64, error) {
	middle := spot{(b.Min[0] + b.Max[0]) / 2, (b.Min[2] + b.Max[2]) / 2}
	bare := nearest{target: middle}
	offerBare := func(s spot) {
		if s[0] > b.Min[0] && s[0] < b.Max[0] && s[1] > b.Min[2] && s[1] < b.Max[2] {
			bare.offer(s)
		}
	}
	for _, stack := range w.stacksNear(placed, middle) {
		if w.Flat {
			w.offerUnwritten(placed, stack[0].Coord, middle, offerBare)
		}
		origin := stack[0].Coord.Origin(w.size)
		local := spot{middle[0] - origin[0], middle[1] - origin[2]}
		floor := nearest{target: local}
		for _, p := range slices.Backward(stack) {
			c, err := chunk.Decode(p.Data)
			if err = cmp.Or(err, w.job.Err()); err != nil {
				return [3]float64{}, err
			}
			if !w.Flat {
				if s, y, ok := summit(c, local); ok {
					return [3]float64{origin[0] + s[0], p.Coord.Origin(w.size)[1] + y, origin[2] + s[1]}, nil
				}
				continue
			}
			for s, tiled := range freeCells(c) {
				if tiled {
					floor.offer(s)
				} else {
					offerBare(spot{origin[0] + s[0], origin[2] + s[1]})
				}
			}
		}
		if floor.found {
			return [3]float64{origin[0] + floor.best[0], 0, origin[2] + floor.best[1]}, nil
		}
	}
	if bare.found {
		return [3]float64{bare.best[0], 0, bare.best[1]}, nil
	}
	return [3]float64{middle[0], b.Max[1], middle[1]}, nil
}

// offerUnwritten offers, of each empty chunk beside c, the cell nearest to middle.
func (w *World) offerUnwritten(placed []Placed, c chunk.Coord, middle spot, offer func(spot)) {
	for _, beside := range [...]chunk.Coord{{c[0] - 1, 0, c[2]}, {c[0] + 1, 0, c[2]}, {c[0], 0, c[2] - 1}, {c[0], 0, c[2] + 1}} {
		if _, written := slices.BinarySearchFunc(placed, beside, func(p Placed, c chunk.Coord) int { return p.Coord.Compare(c) }); !written {
			origin := beside.Origin(w.size)
			cell := func(x, from float64) float64 { return min(max(math.Floor(x), from), from+float64(w.size-1)) + 0.5 }
			offer(spot{cell(middle[0], origin[0]), cell(middle[1], origin[2])})
		}
	}
}

// stacksNear groups chunks that share x and z, lowest first, and returns the
// groups nearest to middle.
func (w *World) stacksNear(placed []Placed, middle spot) (stacks [][]Placed) {
	index := map[[2]int32]int{}
	for _, p := range placed {
		key := [2]int32{p.Coord[0], p.Coord[2]}
		if _, ok := index[key]; !ok {
			index[key], stacks = len(stacks), append(stacks, nil)
		}
		stacks[index[key]] = append(stacks[index[key]], p)
	}
	distance := func(stack []Placed) float64 {
		origin, half := stack[0].Coord.Origin(w.size), float64(w.size)/2
		return middle.distance(spot{origin[0] + half, origin[2] + half})
	}
	slices.SortStableFunc(stacks, func(a, b []Placed) int { return cmp.Compare(distance(a), distance(b)) })
	return stacks[:min(len(stacks), max(4, spawnReach/w.size/w.size))]
}

// cellsOf yields each filled cell and its tile.
func cellsOf(c *chunk.Chunk) iter.Seq2[[3]int, *chunk.Tile] {
	return func(yield func([3]int, *chunk.Tile) bool) {
		for _, l := range c.Layers {
			for i, n := range l.Cells {
				if n != 0 && !yield([3]int{l.Min[0] + i%l.Dim[0], l.Min[1] + i/l.Dim[0]/l.Dim[2], l.Min[2] + i/l.Dim[0]%l.Dim[2]}, &l.Palette[n-1]) {
					return
				}
			}
		}
	}
}

// freeCells yields the middle of each column in which nothing collides, and
// whether it has a tile.
func freeCells(c *chunk.Chunk) iter.Seq2[spot, bool] {
	edge := c.Size + 1
	tiled := make([]bool, edge*edge)
	// Each obstacle marks only its corners. Running sums then count those over a column.
	over := make([]int32, edge*edge)
	block := func(x0, z0, x1, z1 int) {
		over[x0+edge*z0]++
		over[x1+edge*z0]--
		over[x0+edge*z1]--
		over[x1+edge*z1]++
	}
	for at, tile := range cellsOf(c) {
		tiled[at[0]+edge*at[2]] = true
		if tile.Solid || len(tile.Shapes) > 0 {
			block(at[0], at[2], at[0]+1, at[2]+1)
		}
	}
	inside := func(x float64) int { return int(min(max(x, 0), float64(c.Size))) }
	for _, o := range c.Objects {
		for _, s := range o.Shapes {
			low, high := reach(s, [3]float64{float64(o.Position[0]), 0, float64(o.Position[2])})
			if !o.Walkable {
				block(inside(low[0]), inside(low[2]), inside(math.Ceil(high[0])), inside(math.Ceil(high[2])))
			}
		}
	}
	return func(yield func(spot, bool) bool) {
		above := make([]int32, c.Size)
		for z := range c.Size {
			row := int32(0)
			for x := range c.Size {
				row += over[x+edge*z]
				above[x] += row
				if above[x] == 0 && !yield(spot{float64(x) + 0.5, float64(z) + 0.5}, tiled[x+edge*z]) {
					return
				}
			}
		}
	}
}

// summit returns a spot on what collides in c, at target or near it, and the
// height of the highest surface there.
func summit(c *chunk.Chunk, target spot) (s spot, y float64, ok bool) {
	near := nearest{target: target}
	for at := range cellsOf(c) {
		near.offer(spot{float64(at[0]) + 0.5, float64(at[2]) + 0.5})
	}
	for t := range trianglesOf(c) {
		centre := spot{(t[0][0] + t[1][0] + t[2][0]) / 3, (t[0][2] + t[1][2] + t[2][2]) / 3}
		for _, s := range [...]spot{target, centre} {
			if _, over := heightOn(t, s); over {
				near.offer(s)
			}
		}
	}
	for at := range cellsOf(c) {
		if at[0] == int(near.best[0]) && at[2] == int(near.best[1]) {
			y = max(y, float64(at[1]+1))
		}
	}
	for t := range trianglesOf(c) {
		if height, over := heightOn(t, near.best); over {
			y = max(y, height)
		}
	}
	return near.best, y, near.found
}

// trianglesOf yields the triangles of c's meshes, and of the tops of its solid objects.
func trianglesOf(c *chunk.Chunk) iter.Seq[[3][3]float64] {
	return func(yield func([3][3]float64) bool) {
		for i := range c.Objects {
			for _, s := range c.Objects[i].Shapes {
				top := topOf(&c.Objects[i], s, float64(c.Size))
				for k := 2; k < len(top); k++ {
					if !yield([3][3]float64{top[0], top[k-1], top[k]}) {
						return
					}
				}
			}
		}
		for _, m := range c.Meshes {
			for corners := range slices.Chunk(m.Indices, 3) {
				var t [3][3]float64
				for i, index := range corners {
					v := m.Vertices[index]
					t[i] = [3]float64{float64(v[0]), float64(v[1]), float64(v[2])}
				}
				if !yield(t) {
					return
				}
			}
		}
	}
}

// topOf returns the part of a convex shape's top that lies in a chunk, if it can be stood on.
func topOf(o *chunk.Object, s chunk.Shape, size float64) (top []clip.Point) {
	if o.Walkable {
		return nil
	}
	outline := s.Outline
	if s.Kind == chunk.Box {
		outline = [][2]float32{{s.Min[0], s.Min[2]}, {s.Min[0], s.Max[2]}, {s.Max[0], s.Max[2]}, {s.Max[0], s.Min[2]}}
	}
	for _, p := range outline {
		top = append(top, clip.Point{float64(o.Position[0] + p[0]), float64(o.Position[1] + s.Max[1]), float64(o.Position[2] + p[1])})
	}
	for _, axis := range [...]int{0, 2} {
		top = clip.Side(nil, clip.Side(nil, top, axis, 0, true), axis, size, false)
	}
	return top
}

// heightOn returns where the upright line through s meets t, if it does.
func heightOn(t [3][3]float64, s spot) (y float64, over bool) {
	var weights [3]float64
	for i := range t {
		p, q := t[(i+1)%3], t[(i+2)%3]
		weights[i] = (p[0]-s[0])*(q[2]-s[1]) - (q[0]-s[0])*(p[2]-s[1])
	}
	area := weights[0] + weights[1] + weights[2]
	if math.Abs(area) < 1e-9 || min(weights[0]/area, weights[1]/area, weights[2]/area) < 0 {
		return 0, false
	}
	return t[0][1] + (weights[1]*(t[1][1]-t[0][1])+weights[2]*(t[2][1]-t[0][1]))/area, true
}
