package tiled

import (
	"math"
	"slices"

	"github.com/worldnode/worldnode/state/chunk"
)

// figure is a shape in pixels, with y down, or on the ground, where its y is the map's z.
type figure struct {
	open   bool // a line, and not the area within it
	points []point
}

// figureOf returns o's shape measured from its position, before it is turned. A
// point, a text or a shape of no size has none. cell is a cell's size.
func figureOf(o *object, cell point) (f figure, ok bool) {
	w, h := o.Width, o.Height
	switch {
	case bool(o.Point) || o.Text != nil:
	case o.Polygon != nil:
		f.points = ring(slices.Clone(*o.Polygon))
	case o.Polyline != nil:
		f = figure{open: true, points: slices.Compact(slices.Clone(*o.Polyline))}
	case w == 0 || h == 0:
		f.points = slices.Compact([]point{{}, {w, h}})
	case bool(o.Ellipse):
		f.points = rounded(w, h, point{w / 2, h / 2}, cell)
	case bool(o.Capsule):
		radius := min(math.Abs(w), math.Abs(h)) / 2
		f.points = rounded(w, h, point{math.Copysign(radius, w), math.Copysign(radius, h)}, cell)
	default:
		f.points = []point{{}, {w, 0}, {w, h}, {0, h}}
	}
	f.open = f.open || len(f.points) == 2
	return f, len(f.points) >= 2
}

// rounded returns points on a rectangle whose corners are quarters of an ellipse.
// There are enough to keep the sides within about 2 cm of the curve, up to 256.
func rounded(w, h float64, radius, cell point) (points []point) {
	steps := 4
	for reach := 1.0; reach < max(math.Abs(radius.X/cell.X), math.Abs(radius.Y/cell.Y)) && steps < 64; reach *= 4 {
		steps *= 2
	}
	centres := [...]point{{w - radius.X, h - radius.Y}, {radius.X, h - radius.Y}, radius, {w - radius.X, radius.Y}}
	for quarter, centre := range centres {
		for step := range steps + 1 {
			sin, cos := sincos(90 * (float64(quarter) + float64(step)/float64(steps)))
			points = append(points, point{centre.X + radius.X*cos, centre.Y + radius.Y*sin})
		}
	}
	return ring(points)
}

// ring removes, in place, each point that repeats the one before it, and a last one that repeats the first.
func ring(points []point) []point {
	if points = slices.Compact(points); len(points) > 1 && points[0] == points[len(points)-1] {
		return points[:len(points)-1]
	}
	return points
}

// sincos is exact at right angles, so that a turned box stays a box.
func sincos(degrees float64) (sin, cos float64) {
	sin, cos = math.Sincos(math.Mod(degrees, 360) * math.Pi / 180)
	if math.Mod(degrees, 90) == 0 {
		return math.Round(sin), math.Round(cos)
	}
	return sin, cos
}

// turn returns a function that turns a point clockwise on the screen.
func turn(degrees *float64) func(point) point {
	if degrees == nil {
		return func(p point) point { return p }
	}
	sin, cos := sincos(*degrees)
	return func(p point) point { return point{p.X*cos - p.Y*sin, p.X*sin + p.Y*cos} }
}

// moved returns a copy of f with each point where move puts it.
func (f figure) moved(move func(point) point) figure {
	points := make([]point, len(f.points))
	for i, p := range f.points {
		points[i] = move(p)
	}
	return figure{f.open, points}
}

// shape stands a figure of the ground upright, one metre high.
func (f figure) shape() chunk.Shape {
	s := chunk.Shape{Kind: chunk.Prism, Max: [3]float32{0, 1, 0}}
	for _, p := range f.points {
		s.Outline = append(s.Outline, [2]float32{float32(p.X), float32(p.Y)})
	}
	if f.open {
		s.Kind = chunk.Wall
	} else if len(s.Outline) == 4 {
		a, b, c, d := s.Outline[0], s.Outline[1], s.Outline[2], s.Outline[3]
		if p, q := [2]float32{a[0], c[1]}, [2]float32{c[0], a[1]}; (b == p && d == q) || (b == q && d == p) {
			return chunk.Shape{Kind: chunk.Box, Min: [3]float32{min(a[0], c[0]), 0, min(a[1], c[1])}, Max: [3]float32{max(a[0], c[0]), 1, max(a[1], c[1])}}
		}
	}
	return s
}
