package clip

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// normal is as long as the polygon's area, and shows its winding.
func normal(polygon []Point) (n Point) {
	for i, p := range polygon {
		q := polygon[(i+1)%len(polygon)]
		for k := range n {
			n[k] += (p[(k+1)%3]*q[(k+2)%3] - p[(k+2)%3]*q[(k+1)%3]) / 2
		}
	}
	return n
}

// point lies from -4 to 8, and often on a face of the cubes of size 4.
func point(r *rand.Rand) (p Point) {
	for i := range p {
		if p[i] = 12*r.Float64() - 4; r.IntN(4) == 0 {
			p[i] = 4 * math.Round(p[i]/4)
		}
	}
	return p
}

func TestSideKeepsThePartOfAPolygonOnOneSideOfAPlane(t *testing.T) {
	triangle := []Point{{0, 0, 0}, {4, 0, 0}, {0, 4, 0}}
	for _, test := range []struct {
		axis  int
		at    float64
		above bool
		want  []Point
	}{
		{0, 1, true, []Point{{1, 0, 0}, {4, 0, 0}, {1, 3, 0}}},
		{0, 1, false, []Point{{0, 0, 0}, {1, 0, 0}, {1, 3, 0}, {0, 4, 0}}},
		{0, 4, true, []Point{{4, 0, 0}}},
		{1, 5, true, nil},
		{2, 0, true, triangle},
		{2, 0, false, triangle},
	} {
		if got := Side(nil, triangle, test.axis, test.at, test.above); !slices.Equal(got, test.want) {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestThePiecesInEachCubeMakeUpTheTriangle(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		triangle := [3]Point{point(r), point(r), point(r)}
		if a, b, c := triangle[0], triangle[1], triangle[2]; (a[0] == b[0] && b[0] == c[0]) || (a[1] == b[1] && b[1] == c[1]) || (a[2] == b[2] && b[2] == c[2]) {
			continue // it lies in a face, and so in two cubes
		}
		rest := normal(triangle[:])
		for cube := range 27 {
			local := triangle
			for i := range local {
				for k, step := range [3]int{cube % 3, cube / 3 % 3, cube / 9} {
					local[i][k] -= float64(4 * (step - 1))
				}
			}
			piece := Cube(nil, local, 4)
			for _, p := range piece {
				if slices.Min(p[:]) < 0 || slices.Max(p[:]) > 4 {
					t.Fatalf("seed %d: %v is outside the cube", seed, p)
				}
			}
			for k, part := range normal(piece) {
				rest[k] -= part
			}
		}
		if slices.Min(rest[:]) < -1e-9 || slices.Max(rest[:]) > 1e-9 {
			t.Fatalf("seed %d: the pieces differ from %v by an area of %v", seed, triangle, rest)
		}
	}
}

func TestNeighboursAreCutAtTheSamePoint(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		p, q := point(r), point(r)
		p[0], q[0] = -r.Float64(), 1+r.Float64()
		// Each walks the shared edge first, in opposite directions.
		one := Side(nil, []Point{p, q, point(r)}, 0, 0.3, true)[0]
		other := Side(nil, []Point{q, p, point(r)}, 0, 0.3, false)[0]
		if one != other || one[0] != 0.3 {
			t.Fatalf("seed %d: the edge is cut at %v and at %v", seed, one, other)
		}
	}
}
