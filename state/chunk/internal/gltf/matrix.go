package gltf

import (
	"errors"
	"math"
)

// matrix is an affine transform: where it puts the x, y and z axes and the origin.
type matrix [4][3]float64

var identity = matrix{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}

func (m *matrix) turn(v [3]float64) (out [3]float64) {
	for i := range out {
		out[i] = m[0][i]*v[0] + m[1][i]*v[1] + m[2][i]*v[2]
	}
	return out
}

func (m *matrix) apply(p [3]float64) [3]float64 {
	v := m.turn(p)
	return [3]float64{v[0] + m[3][0], v[1] + m[3][1], v[2] + m[3][2]}
}

// times returns the transform that applies inner and then m.
func (m *matrix) times(inner matrix) matrix {
	return matrix{m.turn(inner[0]), m.turn(inner[1]), m.turn(inner[2]), m.apply(inner[3])}
}

// mirrors reports whether m turns triangles inside out.
func (m *matrix) mirrors() bool {
	x, y, z := m[0], m[1], m[2]
	return x[0]*(y[1]*z[2]-y[2]*z[1])+x[1]*(y[2]*z[0]-y[0]*z[2])+x[2]*(y[0]*z[1]-y[1]*z[0]) < 0
}

// yaw returns how far m turns the z axis about y, in degrees.
func (m *matrix) yaw() float64 { return math.Atan2(m[2][0], m[2][2]) * 180 / math.Pi }

// stretch returns how much m lengthens the axis that it lengthens most.
func (m *matrix) stretch() (most float64) {
	for _, axis := range m[:3] {
		most = max(most, math.Hypot(math.Hypot(axis[0], axis[1]), axis[2]))
	}
	return most
}

// fromColumns reads a matrix as glTF writes one: 16 numbers, column by column.
func fromColumns[F float32 | float64](numbers []F) (m matrix) {
	for column := range m {
		for row := range m[column] {
			m[column][row] = float64(numbers[4*column+row])
		}
	}
	return m
}

// columns is the reverse of fromColumns.
func (m *matrix) columns() (numbers [16]float64) {
	for column := range m {
		copy(numbers[4*column:], m[column][:])
	}
	numbers[15] = 1
	return numbers
}

// compose scales, rotates by a quaternion and translates. Each may be empty.
func compose[F float32 | float64](translation, rotation, scale []F) matrix {
	m := identity
	if len(rotation) > 0 {
		x, y, z, w := float64(rotation[0]), float64(rotation[1]), float64(rotation[2]), float64(rotation[3])
		if length := x*x + y*y + z*z + w*w; length != 0 {
			k := 2 / length // a rounded quaternion must not scale
			m[0] = [3]float64{1 - k*(y*y+z*z), k * (x*y + z*w), k * (x*z - y*w)}
			m[1] = [3]float64{k * (x*y - z*w), 1 - k*(x*x+z*z), k * (y*z + x*w)}
			m[2] = [3]float64{k * (x*z + y*w), k * (y*z - x*w), 1 - k*(x*x+y*y)}
		}
	}
	for axis, by := range scale {
		for i := range m[axis] {
			m[axis][i] *= float64(by)
		}
	}
	for i, by := range translation {
		m[3][i] = float64(by)
	}
	return m
}

func (n *node) transform() (matrix, error) {
	fits := func(numbers []float64, want int) bool { return len(numbers) == 0 || len(numbers) == want }
	if !fits(n.Matrix, 16) || !fits(n.Translation, 3) || !fits(n.Rotation, 4) || !fits(n.Scale, 3) {
		return matrix{}, errors.New("a matrix has 16 numbers, a rotation 4, and a translation or a scale 3")
	}
	if m := n.Matrix; len(m) > 0 {
		return fromColumns(m), nil
	}
	return compose(n.Translation, n.Rotation, n.Scale), nil
}
