package collision

import "math"

// Vec is a point or a direction in world coordinates: metres, with y up.
type Vec = [3]float64

// vector is a Vec that the compiler keeps in registers.
type vector struct{ x, y, z float64 }

// mul multiplies and rounds. Without the conversion, arm64 would fuse the
// product into the next sum and round once where amd64 rounds twice.
func mul(a, b float64) float64 { return float64(a * b) }

func vectorOf(v Vec) vector     { return vector{v[0], v[1], v[2]} }
func widen(v [3]float32) vector { return vector{float64(v[0]), float64(v[1]), float64(v[2])} }

// vec and narrow add zero to turn -0 into 0.
func (a vector) vec() Vec { return Vec{a.x + 0, a.y + 0, a.z + 0} }
func (a vector) narrow() [3]float32 {
	return [3]float32{float32(a.x) + 0, float32(a.y) + 0, float32(a.z) + 0}
}

func (a vector) add(b vector) vector    { return vector{a.x + b.x, a.y + b.y, a.z + b.z} }
func (a vector) sub(b vector) vector    { return vector{a.x - b.x, a.y - b.y, a.z - b.z} }
func (a vector) scale(s float64) vector { return vector{mul(a.x, s), mul(a.y, s), mul(a.z, s)} }
func (a vector) over(s float64) vector  { return vector{a.x / s, a.y / s, a.z / s} }
func (a vector) dot(b vector) float64   { return mul(a.x, b.x) + mul(a.y, b.y) + mul(a.z, b.z) }
func (a vector) length() float64        { return math.Sqrt(a.dot(a)) }
func (a vector) unit() vector           { return a.over(a.length()) }

// level returns the part of a that is neither up nor down.
func (a vector) level() vector { return vector{x: a.x, z: a.z} }

func (a vector) lower(b vector) vector { return vector{min(a.x, b.x), min(a.y, b.y), min(a.z, b.z)} }
func (a vector) upper(b vector) vector { return vector{max(a.x, b.x), max(a.y, b.y), max(a.z, b.z)} }

func (a vector) cross(b vector) vector {
	return vector{mul(a.y, b.z) - mul(a.z, b.y), mul(a.z, b.x) - mul(a.x, b.z), mul(a.x, b.y) - mul(a.y, b.x)}
}

// before orders vectors by y, highest first, then by x and z.
func (a vector) before(b vector) bool {
	switch {
	case a.y != b.y:
		return a.y > b.y
	case a.x != b.x:
		return a.x < b.x
	}
	return a.z < b.z
}

func (a vector) snapped() vector {
	snap := func(v float64) float64 { return mul(math.RoundToEven(mul(v, 1/grain)), grain) }
	return vector{snap(a.x), snap(a.y), snap(a.z)}
}

func clamp(v, low, high float64) float64 {
	switch {
	case v < low:
		return low
	case v > high:
		return high
	}
	return v
}
