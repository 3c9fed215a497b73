package collision

import (
	"math"
	"testing"

	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/testnet/testenv"
)

// walk slides a capsule 1.8 m tall.
func (m *testMap) walk(from, move vector) Answer {
	return m.ask(Query{Kind: Slide, From: from.vec(), To: from.add(move).vec(), Radius: 0.4, Height: 1.8})
}

// floors are level at centre.y, and reach 8 m from centre, in chunks of 4 m.
func floors(t *testing.T, centre vector) map[string]*testMap {
	low, high := centre.sub(vector{8, 1, 8}), centre.add(vector{8, 0, 8})
	boxes, prisms := newMap(4), newMap(4)
	for i := range 256 {
		corner := low.add(vector{x: float64(i % 16), z: float64(i / 16)})
		boxes.box(corner, corner.add(vector{1, 1, 1}))
	}
	rim := [][2]float32{{-9, -8}, {0.3, -9.7}, {8, -9}, {9.1, 1}, {9, 8}, {1.7, 9}, {-8, 9}, {-9.3, -2}}
	for i := range rim {
		prisms.object(centre, 10, upright(chunk.Prism, -1, 0, [2]float32{}, rim[i], rim[(i+1)%len(rim)]))
	}
	return map[string]*testMap{
		"cells":     newMap(4).cells(low, high).build(t),
		"boxes":     boxes.build(t),
		"prisms":    prisms.build(t),
		"triangles": newMap(4).sheet(low.add(vector{y: 1}), vector{x: 16}, vector{z: 16}, 13).build(t),
		"ground":    newMap(4).ground(low.add(vector{y: 1}), high, func(_, _ float64) float64 { return centre.y }).build(t),
	}
}

var places = []vector{{}, {-101, -3, 50}, {4e6, -4e6, -4e6}}

func TestSlidingOverAFloorLosesNoSpeed(t *testing.T) {
	t.Parallel()
	for _, centre := range places {
		for name, m := range floors(t, centre) {
			d, at := newDice(1), centre.add(vector{y: 0.9})
			for range 1000 {
				goal := centre.add(d.awkwardIn(-7, 7))
				move := goal.sub(at).scale([...]float64{1, 0.02}[d.IntN(2)])
				move.y = [...]float64{0, -0.0001, -0.003, -0.5, -20}[d.IntN(5)]
				got, want := m.walk(at, move), at.add(vector{x: move.x, z: move.z})
				if !near(got.Position, want.vec(), 1e-8) || !got.OnFloor || got.OnWall || got.OnCeiling {
					t.Fatalf("%s at %v: from %v by %v gave %+v", name, centre, at, move, got)
				}
				rounded := centre.add(widen(at.sub(centre).narrow()))
				if got := m.ask(Query{Kind: Sweep, From: rounded.vec(), To: want.vec(), Radius: 0.4, Height: 1.8}); got.Hit {
					t.Fatalf("%s at %v: a sweep from %v to %v snags: %+v", name, centre, rounded, want, got)
				}
				at = vectorOf(got.Position)
			}
		}
	}
}

func TestSlideMeetsWallsCornersAndCeilings(t *testing.T) {
	m := newMap(4).cells(vector{-8, -1, -8}, vector{8, 0, 8}).
		cells(vector{4, 0, -8}, vector{5, 3, 8}).cells(vector{-8, 0, 4}, vector{8, 3, 5}).cells(vector{0, 3, 0}, vector{4, 4, 4}).
		box(vector{-7, 0, -3}, vector{-4, 0.1, -1}).box(vector{-7, 0, 0}, vector{-4, 0.5, 2}).
		box(vector{0, 0, -8}, vector{1, 3, -4}).box(vector{1.5, 0, -8}, vector{2, 3, -4}).build(t)
	const floor, wall, ceiling = 1, 2, 4
	for _, c := range []struct {
		name            string
		from, move, end vector
		on              int
	}{
		{"free", vector{0, 1.5, 0}, vector{1, 0.25, 1}, vector{1, 1.75, 1}, 0},
		{"standing", vector{0, 0.9, 0}, vector{}, vector{0, 0.9, 0}, floor},
		{"landing", vector{-2, 5, 0}, vector{1, -60, 0}, vector{-1, 0.9, 0}, floor},
		{"jumping", vector{0, 0.9, 0}, vector{0.1, 0.1, 0}, vector{0.1, 1, 0}, 0},
		{"along a wall", vector{3, 0.9, -6}, vector{2, -0.1, 7}, vector{3.6, 0.9, 1}, floor | wall},
		{"down a wall", vector{3.6, 2, 0}, vector{1, -0.5, 0}, vector{3.6, 1.5, 0}, wall},
		{"into a corner", vector{1, 0.9, 2}, vector{9, -1, 7}, vector{3.6, 0.9, 3.6}, floor | wall},
		{"into a top corner", vector{2, 1, 2}, vector{9, 8, 7}, vector{3.6, 2.1, 3.6}, wall | ceiling},
		{"under a ceiling", vector{1, 1, 1}, vector{1, 5, 0}, vector{2, 2.1, 1}, ceiling},
		{"off a ledge", vector{-7, 0.9, -6}, vector{-2, -0.5, 0}, vector{-9, 0.4, -6}, 0},
		{"at a high step", vector{-3, 0.9, 1}, vector{-2, -0.1, 0}, vector{-3.6, 0.9, 1}, floor | wall},
		{"onto a low step", vector{-3, 0.9, -2}, vector{-3, -2, 0}, vector{math.NaN(), 1, -2}, floor},
		{"out of the floor", vector{0, 0.7, 0}, vector{1, 0, 0}, vector{1, 0.9, 0}, floor},
		{"out of a corner", vector{3.9, 0.6, 3.7}, vector{}, vector{3.6, 0.9, 3.6}, floor | wall},
		{"along a gap too narrow", vector{1.25, 0.9, -6}, vector{0, -0.1, 1}, vector{1.25, 0.9, -5}, floor | wall},
		{"out of a wall", vector{4.4, 1, 0}, vector{-3, 0, 0}, vector{0.6, 1, 0}, wall},
	} {
		got, want := m.walk(c.from, c.move), c.end.vec()
		for axis := range want {
			if math.IsNaN(want[axis]) {
				want[axis] = got.Position[axis]
			}
		}
		if !near(got.Position, want, 1e-8) || got.OnFloor != (c.on&floor != 0) || got.OnWall != (c.on&wall != 0) || got.OnCeiling != (c.on&ceiling != 0) {
			t.Errorf("%s: got %+v, want to end at %v", c.name, got, want)
		}
	}
}

func TestBodyFitsATunnelOfItsOwnSize(t *testing.T) {
	m := newMap(4).cells(vector{-9, -1, -1}, vector{9, 0, 2}).cells(vector{-9, 2, -1}, vector{9, 3, 2}).
		cells(vector{-9, 0, -1}, vector{9, 2, 0}).cells(vector{-9, 0, 1}, vector{9, 2, 2}).build(t)
	got := m.ask(Query{Kind: Slide, From: Vec{-8, 1, 0.5}, To: Vec{8, 0.5, 0.75}, Radius: 0.5, Height: 2})
	if got.Position != (Vec{8, 1, 0.5}) || !got.OnFloor {
		t.Errorf("got %+v", got)
	}
}

func TestSlideSettlesInASharpCorner(t *testing.T) {
	m := newMap(4).cells(vector{-9, -1, -9}, vector{9, 0, 9}).
		object(vector{}, 9, upright(chunk.Wall, 0, 3, [2]float32{-8, -2}, [2]float32{4, 0}, [2]float32{-8, 2})).build(t)
	at, want := vector{-6, 0.9, 1}, Vec{4 - 0.4*math.Hypot(12, 2)/2, 0.9, 0}
	for frame := range 200 {
		got := m.walk(at, vector{0.1, -0.01, 0.005})
		if at = vectorOf(got.Position); frame > 100 && !near(got.Position, want, 1e-5) {
			t.Fatalf("frame %d: got %+v, want to rest at %v", frame, got, want)
		}
	}
}

func TestABodyWalksUpGentleSlopesAndNotSteepOnes(t *testing.T) {
	for _, rise := range []float64{0.1, 0.577, 1, 1.2, 3} {
		height := func(x, _ float64) float64 { return max(0, x) * rise }
		for name, m := range map[string]*testMap{
			"ground": newMap(4).ground(vector{-4, -4, -4}, vector{11, 36, 11}, height).build(t),
			"mesh": newMap(4).sheet(vector{-4, 0, -4}, vector{x: 4}, vector{z: 16}, 3).
				sheet(vector{0, 0, -4}, vector{12, 12 * rise, 0}, vector{z: 16}, 11).build(t),
		} {
			at, steep := vector{-1, 0.9, 0}, rise > 1
			run := func(frames int, move vector) vector {
				start := at
				for range frames {
					got := m.walk(at, move)
					if at = vectorOf(got.Position); !got.OnFloor || (got.OnWall && !steep) {
						t.Fatalf("%s rising %v: moving by %v gave %+v", name, rise, move, got)
					}
				}
				return at.sub(start)
			}
			up := run(100, vector{0.08, -0.003, 0.02})
			if steep {
				if math.Abs(up.y) > 1e-6 || math.Abs(up.z-2) > 1e-3 {
					t.Errorf("%s rising %v: walking into it moved by %v", name, rise, up)
				}
				if got := m.walk(vector{2, 2*rise + 2, 0}, vector{y: -30}); got.Position[0] > 0 || !got.OnFloor || !got.OnWall {
					t.Errorf("%s rising %v: a fall onto it gave %+v", name, rise, got)
				}
				continue
			}
			if up.x < 4 || up.y < 3*rise || math.Abs(up.z-2) > 1e-3 {
				t.Errorf("%s rising %v: walking up moved by %v", name, rise, up)
			}
			if still := run(100, vector{y: -0.1}); still.length() > 1e-6 {
				t.Errorf("%s rising %v: standing moved by %v", name, rise, still)
			}
			if down := run(30, vector{-0.08, -0.1, 0}); !near(down.vec(), Vec{-2.4, -2.4 * rise, 0}, 1e-4) {
				t.Errorf("%s rising %v: walking down moved by %v", name, rise, down)
			}
		}
	}
}

func TestWalkingOverHillsNeverSnags(t *testing.T) {
	m := newMap(4).ground(vector{-20, -4, -20}, vector{19, 3, 19}, func(x, z float64) float64 {
		return math.Sin(x/2) * math.Cos(z/3)
	}).build(t)
	d := newDice(4)
	at := vectorOf(m.walk(vector{y: 3}, vector{y: -9}).Position)
	for range 50 {
		heading := vector{d.awkward(-12, 12) - at.x, 0, d.awkward(-12, 12) - at.z}.unit()
		for range 50 {
			got := m.walk(at, heading.scale(0.1).sub(vector{y: 0.1}))
			if !got.OnFloor || got.OnWall || vectorOf(got.Position).sub(at).dot(heading) < 0.07 {
				t.Fatalf("from %v towards %v: got %+v", at, heading, got)
			}
			at = vectorOf(got.Position)
		}
	}
}

// rooms are closed, and hold the cube within 5 m of centre.
func rooms(centre vector) map[string]*testMap {
	cells, mesh, mixed := newMap(4), newMap(4), newMap(4)
	axes, low := [...]vector{{x: 1}, {y: 1}, {z: 1}}, centre.sub(vector{5, 5, 5})
	for i, out := range axes {
		u, v := axes[(i+1)%3].scale(10), axes[(i+2)%3].scale(10)
		cells.cells(low.sub(out), low.add(u).add(v)).cells(low.add(out.scale(10)), low.add(u).add(v).add(out.scale(11)))
		mesh.sheet(low, u, v, 3).sheet(low.add(out.scale(10)), u, v, 4)
	}
	mixed.object(centre, 6, upright(chunk.Wall, -6, 5, [][2]float32{{-5, -5}, {5, -4}, {3, 0.3}, {5, 5}, {-4.1, 4.3}, {-5, -5}}...)).
		object(centre, 7, upright(chunk.Prism, 5, 5.01, [][2]float32{{-6, -7}, {7, -6}, {6, 7}, {-7, 6}}...)).
		ground(low.sub(vector{1, 1, 1}), centre.add(vector{6, 0, 6}), func(x, z float64) float64 {
			return centre.y - 3.7 + math.Sin(x-centre.x)*math.Cos(1.3*(z-centre.z))
		})
	return map[string]*testMap{"cells": cells, "mesh": mesh, "mixed": mixed}
}

func TestNoWalkLeavesAClosedRoom(t *testing.T) {
	t.Parallel()
	for seed, centre := range places {
		for name, m := range rooms(centre) {
			d := newDice(uint64(seed))
			for range 8 {
				at := centre.add(d.awkwardIn(-5, 5))
				at.x = centre.x + math.Copysign(d.awkward(3.2, 5), at.x-centre.x)
				m.object(at, 2, d.shape(-2, 2))
				m.triangle(at, at.add(d.in(-2, 2)), at.add(d.in(-2, 2)))
			}
			m.build(t)
			for _, b := range []Query{{Radius: 0.4, Height: 1.8}, {Radius: 0.5}, {Radius: minRadius}} {
				at, heading, travelled := centre, vector{}, 0.0
				for step := range testenv.Size(1000, 3000) {
					if step%10 == 0 {
						heading = d.awkwardIn(-1, 1).scale([...]float64{0.1, 0.5, 3, 30}[d.IntN(4)])
					}
					b.Kind, b.From, b.To = Slide, at.vec(), at.add(heading).vec()
					got := m.ask(b)
					at, travelled = vectorOf(got.Position), travelled+got.Distance
					end := Query{Kind: Overlap, From: got.Position, Radius: b.Radius + slop - 1e-6, Height: b.Height + 2*(slop-1e-6)}
					if off := at.sub(centre); !(max(math.Abs(off.x), math.Abs(off.y), math.Abs(off.z)) < 5) || m.ask(end).Hit {
						t.Fatalf("seed %d, %s: %+v ended in or beyond a wall: %+v", seed, name, b, got)
					}
					// Only a body that falls can be turned back, by a slope that it lands on.
					if heading.y > 0 && at.sub(vectorOf(b.From)).dot(heading) < -1e-6 {
						t.Fatalf("seed %d, %s: %+v went backwards: %+v", seed, name, b, got)
					}
				}
				if travelled < 300 {
					t.Errorf("seed %d, %s: %+v got stuck after %v m", seed, name, b, travelled)
				}
			}
		}
	}
}
