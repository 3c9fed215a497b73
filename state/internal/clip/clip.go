// Package clip cuts convex polygons at the faces of a chunk.
//
// Results are the same, bit for bit, on every processor, and two polygons that
// share an edge are cut at the same point, so no crack opens between them.
package clip

import "slices"

// Point is a corner of a polygon.
type Point = [3]float64

// Side appends to dst the part of polygon whose coordinate on axis is at least
// at (above) or at most at (not above). Fewer than three points mean that no
// area is left.
func Side(dst, polygon []Point, axis int, at float64, above bool) []Point {
	sign := -1.0
	if above {
		sign = 1
	}
	for i, p := range polygon {
		q := polygon[(i+1)%len(polygon)]
		dp, dq := sign*(p[axis]-at), sign*(q[axis]-at)
		if dp >= 0 {
			dst = append(dst, p)
		}
		if (dp > 0 && dq < 0) || (dp < 0 && dq > 0) {
			dst = append(dst, crossing(p, q, axis, at))
		}
	}
	return dst
}

// Cube appends to dst the part of a triangle inside the cube from 0 to size.
func Cube(dst []Point, triangle [3]Point, size float64) []Point {
	var first, second [12]Point // each face adds at most one corner
	polygon := append(first[:0], triangle[:]...)
	for axis := range 3 {
		polygon = Side(first[:0], Side(second[:0], polygon, axis, 0, true), axis, size, false)
	}
	return append(dst, polygon...)
}

func crossing(p, q Point, axis int, at float64) (cut Point) {
	if slices.Compare(p[:], q[:]) > 0 {
		p, q = q, p
	}
	t := (at - p[axis]) / (q[axis] - p[axis])
	for i := range cut {
		// The conversion stops arm64 from fusing the product into the sum.
		cut[i] = min(max(p[i]+float64(t*(q[i]-p[i])), min(p[i], q[i])), max(p[i], q[i]))
	}
	cut[axis] = at
	return cut
}
