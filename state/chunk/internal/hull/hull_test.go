package hull

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func normalOf(t [3]Point) (n Point) {
	for i := range n {
		j, k := (i+1)%3, (i+2)%3
		n[i] = (t[1][j]-t[0][j])*(t[2][k]-t[0][k]) - (t[1][k]-t[0][k])*(t[2][j]-t[0][j])
	}
	return n
}

// Points of a coarse lattice repeat, and lie in lines and planes, which is the hard case.
func TestAHullIsClosedAndHoldsEveryPoint(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		side := 1 << r.IntN(5)
		points := []Point{{}, {float64(side), 0, 0}, {0, float64(side), 0}, {0, 0, float64(side)}}
		for range r.IntN(200) {
			points = append(points, Point{float64(r.IntN(side + 1)), float64(r.IntN(side + 1)), float64(r.IntN(side + 1))})
		}
		r.Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
		surface, err := Triangles(points, t.Context().Err)
		if err != nil || len(surface) < 4 {
			t.Fatalf("seed %d: %d triangles, %v", seed, len(surface), err)
		}
		edges := map[[2]Point]int{}
		for _, f := range surface {
			n := normalOf(f)
			for _, p := range points {
				if n == (Point{}) || n[0]*(p[0]-f[0][0])+n[1]*(p[1]-f[0][1])+n[2]*(p[2]-f[0][2]) > 0 {
					t.Fatalf("seed %d: %v is outside %v", seed, p, f)
				}
			}
			for i := range f {
				edges[[2]Point{f[i], f[(i+1)%3]}]++
			}
		}
		for e, n := range edges {
			if n != 1 || edges[[2]Point{e[1], e[0]}] != 1 {
				t.Fatalf("seed %d: the edge %v does not join two faces", seed, e)
			}
		}
	}
}

func TestFlatPointsGiveTheirOutlineOnce(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		var points []Point
		var flat [][2]float64
		for range 1 + r.IntN(30) {
			x, z := float64(r.IntN(9)), float64(r.IntN(9))
			points, flat = append(points, Point{x, 3, z}), append(flat, [2]float64{x, z})
		}
		var got, want float64
		surface, _ := Triangles(points, t.Context().Err)
		for _, f := range surface {
			got += math.Abs(normalOf(f)[1])
		}
		outline := Outline(flat)
		for i, p := range outline {
			q := outline[(i+1)%len(outline)]
			want += p[0]*q[1] - q[0]*p[1]
		}
		if math.Abs(got-want) > 1e-9 {
			t.Fatalf("seed %d: the triangles cover %v, and the outline %v", seed, got/2, want/2)
		}
	}
	if got := Outline([][2]float64{{1, 1}, {0, 0}, {2, 0}, {1, 0}, {2, 2}, {0, 2}, {0, 0}}); !slices.Equal(got, [][2]float64{{0, 0}, {2, 0}, {2, 2}, {0, 2}}) {
		t.Errorf("a square's outline is %v", got)
	}
}

func TestAHullStopsWhenAsked(t *testing.T) {
	cube := []Point{{}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {1, 1, 1}, {1, 1, 0}}
	if _, err := Triangles(cube, func() error { return context.Canceled }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
