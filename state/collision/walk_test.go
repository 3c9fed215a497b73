package collision

import (
	"fmt"
	"math"
	"testing"

	"github.com/worldnode/worldnode/state/chunk"
)

// walker is a game's body: it asks for one slide a frame, and keeps the position.
type walker struct {
	*testMap
	Query
	at vector
}

func (m *testMap) stand(feet vector, radius, height float64, step *float64) *walker {
	return &walker{m, Query{Kind: Slide, Radius: radius, Height: height, Step: step}, feet.add(vector{y: max(height/2, radius)})}
}

func (w *walker) slide(move vector) Answer {
	w.From, w.To = w.at.vec(), w.at.add(move).vec()
	got := w.ask(w.Query)
	w.at = vectorOf(got.Position)
	return got
}

func (w *walker) feet() float64 { return w.at.y - max(w.Height/2, w.Radius) }

func (w *walker) String() string {
	return fmt.Sprintf("a body of %v by %v with a step of %v, from %v to %v", w.Radius, w.Height, w.step(), w.From, w.To)
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// flight is stairs 8 m wide that climb along forward from foot, with 4 m of level floor at each end.
type flight struct {
	foot, forward vector
	rise, tread   float64
	count         int
}

func (f flight) place(along, up, across float64) vector {
	return f.foot.add(f.forward.scale(along)).add(vector{-f.forward.z * across, up, f.forward.x * across})
}

// materials are what a flight can be made of. The first two must run along an axis.
var materials = []string{"boxes", "open boxes", "prisms", "triangles", "slanted triangles"}

func (f flight) madeOf(material string) *testMap {
	m := newMap(4)
	for i := range f.count + 1 {
		top, from, to := float64(i)*f.rise, float64(i-1)*f.tread, float64(i)*f.tread
		switch i {
		case 0:
			from = -4
		case f.count:
			to += 4
		}
		switch material {
		case "boxes", "open boxes":
			a, b := f.place(from, -0.5, -4), f.place(to, top, 4)
			if material == "open boxes" {
				a.y = b.y - 0.03
			}
			m.box(a.lower(b), a.upper(b))
		case "prisms":
			var outline [][2]float32
			for _, p := range []vector{f.place(from, 0, -4), f.place(to, 0, -4), f.place(to, 0, 4), f.place(from, 0, 4)} {
				outline = append(outline, [2]float32{float32(p.x - f.foot.x), float32(p.z - f.foot.z)})
			}
			m.object(f.foot, 8+float64(f.count)*f.tread, upright(chunk.Prism, -0.5, float32(top), outline...))
		default:
			lean, across := 0.0, f.place(0, 0, 8).sub(f.foot)
			if material == "slanted triangles" && i > 0 {
				lean = min(f.rise, f.tread, 0.4) / 3
			}
			m.sheet(f.place(from+lean, top, -4), f.forward.scale(to-from-lean), across, 1)
			if i > 0 {
				m.sheet(f.place(from, top-f.rise, -4), f.forward.scale(lean).add(vector{y: f.rise}), across, 1)
			}
		}
	}
	return m
}

// flight picks a place that crosses the borders of chunks, and a direction that suits the material.
func (d dice) flight(material string, rise, tread float64, count int) flight {
	f := flight{pick(d, places...).add(d.awkwardIn(-2, 2)), pick(d, axes[1:5]...), rise, tread, count}
	if material != "boxes" && material != "open boxes" {
		f.forward = d.in(-1, 1).level().unit()
	}
	return f
}

// upAndDown walks over a flight and back, and wants the body to stand on it throughout.
func (f flight) upAndDown(t *testing.T, w *walker, speed, drift, fall float64) {
	t.Helper()
	length := float64(f.count-1)*f.tread + 3
	frames := int(math.Ceil(length / speed))
	for _, way := range []float64{1, -1} {
		move := f.place(way*length/float64(frames), -fall, way*drift/float64(frames)).sub(f.foot)
		// Rolling over an edge costs a little of a frame's move.
		for frame := 0; way*w.at.sub(f.place(length/2-1.5, 0, 0)).dot(f.forward) < length/2-0.3; frame++ {
			if got := w.slide(move); !got.OnFloor || got.OnWall || got.OnCeiling || frame > frames*3/2 {
				t.Fatalf("%+v, frame %d of %d: %v gave %+v", f, frame, frames, w, got)
			}
			if frame%16 == 15 {
				if got := w.slide(vector{y: -0.5}); !got.OnFloor || got.Distance > 2*footing {
					t.Fatalf("%+v: standing still, %v gave %+v", f, w, got)
				}
			}
			if frames == 1 { // one move has done nearly all of it
				move, frames = move.scale(0.1), 10
			}
		}
		if want := f.foot.y + max(way, 0)*f.rise*float64(f.count); math.Abs(w.feet()-want) > 2*footing {
			t.Fatalf("%+v: %v ends with its feet at %v, want %v", f, w, w.feet(), want)
		}
	}
}

func TestStairsUpAndDown(t *testing.T) {
	t.Parallel()
	for seed := range uint64(100) {
		d, material := newDice(seed), materials[int(seed)%len(materials)]
		t.Run(fmt.Sprint(seed, " ", material), func(t *testing.T) {
			body := Query{Kind: Slide, Radius: pick(d, 0.4, 0.3, 0.25, d.between(0.15, 0.7)), Height: 1.8, Step: pick(d, nil, nil, new(0.1), new(0.6))}
			rise := body.step() * pick(d, 1, d.between(0.2, 1))
			f := d.flight(material, rise, max(rise*0.8, d.between(0.2, 0.5)), 5)
			w := f.madeOf(material).build(t).stand(f.place(-1.5, 0, 0), body.Radius, body.Height, body.Step)
			f.upAndDown(t, w, pick(d, 0.01, 0.07, 0.07, 0.3, 10), pick(d, 0, d.between(-2, 2)), pick(d, 0, 0.0001, 0.02, 1))
		})
	}
}

func TestStairsOfVoxels(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		d, m := newDice(seed), newMap(4)
		f := flight{pick(d, places...).add(vector{1, 2, 1}), pick(d, axes[1:5]...), 1, pick(d, 1.0, 2), 4}
		for i := range f.count + 1 {
			a, b := f.place(float64(i-1)*f.tread, -1, -4), f.place(12, float64(i), 4)
			if i == 0 {
				a = f.place(-4, -1, -4)
			}
			m.cells(a.lower(b), a.upper(b))
		}
		w := m.build(t).stand(f.place(-1.5, 0, 0), pick(d, 0.3, 0.4, 0.5), pick(d, 0, 1.8), new(pick(d, 1, 1.1, 1.9)))
		f.upAndDown(t, w, pick(d, 0.02, 0.07, 0.4, 20), pick(d, 0, d.between(-2, 2)), pick(d, 0, 0.02, 1))
	}
}

// charge runs a body at whatever lies along forward, in every way but by jumping, and wants it to stay on the ground.
func (f flight) charge(t *testing.T, d dice, w *walker) {
	t.Helper()
	for range 12 {
		aside := d.between(-1.5, 1.5) - w.at.sub(f.foot).dot(f.place(0, 0, 1).sub(f.foot))
		move := f.place(1, 0, pick(d, 0, aside)).sub(f.foot).unit().scale(pick(d, 0.001, 0.02, 0.07, 0.2, 0.6, 2))
		move = move.scale(min(1, 0.05/math.Abs(move.dot(f.place(0, 0, 1).sub(f.foot)))))
		move.y = -pick(d, 0, 0.0001, 0.02, 1)
		for range 25 {
			if got := w.slide(move); w.feet() > f.foot.y+2*footing || !got.OnFloor || w.at.sub(f.foot).dot(f.forward) > 0 {
				t.Fatalf("%+v: %v gave %+v", f, w, got)
			}
		}
	}
	if got := w.slide(f.forward.scale(5)); !got.OnWall {
		t.Fatalf("%+v: %v met no wall: %+v", f, w, got)
	}
}

func (d dice) climber(m *testMap, f flight, body Query) *walker {
	return m.stand(f.place(-1.5, 0, d.between(-1, 1)), body.Radius, body.Height, body.Step)
}

func (d dice) someBody() Query {
	return Query{Kind: Slide, Radius: pick(d, 0.4, 0.3, d.between(0.1, 1.3)), Height: pick(d, 0, 1.8, 1.8, 3), Step: pick(d, someSteps[:]...)}
}

func TestABodyNeverClimbsALedgeHigherThanItsStep(t *testing.T) {
	t.Parallel()
	for seed := range uint64(100) {
		d, material := newDice(seed), materials[int(seed)%len(materials)]
		t.Run(fmt.Sprint(seed, " ", material), func(t *testing.T) {
			body := d.someBody()
			f := d.flight(material, body.step()+pick(d, 0.003, 0.02, d.between(0.01, 0.5)), 1, 1)
			if material == "open boxes" && f.rise > body.Radius {
				material = "boxes" // or the body could pass under it
			}
			m := f.madeOf(material)
			if d.IntN(3) == 0 { // a ceiling that leaves room for less than a step
				m.sheet(f.place(-4, max(body.Height, 2*body.Radius)+d.between(0.01, 0.3), -4), f.forward.scale(8), f.place(0, 0, 8).sub(f.foot), 1)
			}
			f.charge(t, d, d.climber(m.build(t), f, body))
		})
	}
}

func TestAStepIsNoWayUpASteepSlope(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		d := newDice(seed)
		f, rise := d.flight("triangles", 0, 0, 0), pick(d, 1.05, 1.5, 4, 30)
		m, across := newMap(4), f.place(0, 0, 8).sub(f.foot)
		m.sheet(f.place(-4, 0, -4), f.forward.scale(8), across, 2)
		m.sheet(f.place(0, 0, -4), f.forward.scale(3/rise).add(vector{y: 3}), across, pick(d, 1, 20))
		f.charge(t, d, d.climber(m.build(t), f, d.someBody()))
	}
}

// Corners and crevices give a body several things to climb at once.
func TestWanderingAmongLedgesNeverLeadsOntoAHighOne(t *testing.T) {
	t.Parallel()
	for seed := range uint64(80) {
		d, m := newDice(seed), newMap(4).cells(vector{-12, -1, -12}, vector{12, 0, 12})
		body := d.someBody()
		body.Radius = min(body.Radius, 0.6)
		low, width := body.step(), pick(d, 0.5, 1, 1.5)
		for i := range 36 {
			corner := vector{x: float64(i%6 - 3), z: float64(i/6 - 3)}.scale(width)
			switch top := corner.add(vector{width / 2, low + low + 2*width, width / 2}); d.IntN(8) {
			case 0:
				m.box(corner, corner.add(vector{width, low + low + pick(d, 0.01, 0.3), width}))
			case 1: // a spire
				rim := []vector{corner, corner.add(vector{x: width}), corner.add(vector{width, 0, width}), corner.add(vector{z: width})}
				for j := range rim {
					m.triangle(rim[j], rim[(j+1)%4], top)
				}
			case 2, 3, 4:
				m.box(corner, corner.add(vector{width, low * pick(d, 1, d.Float64()), width}))
			}
		}
		w := m.build(t).stand(vector{x: -6}, body.Radius, body.Height, body.Step)
		for range 20 {
			move := d.in(-3, 3).sub(w.at).level().unit().scale(pick(d, 0.02, 0.07, 0.3)).sub(vector{y: pick(d, 0.02, 0.3)})
			for range 20 {
				if got := w.slide(move); w.feet() > low+2*footing {
					t.Fatalf("seed %d: %v gave %+v", seed, w, got)
				}
			}
		}
	}
}

func TestTheDefaultStepFollowsTheBodysSize(t *testing.T) {
	for _, c := range []struct{ radius, height, step float64 }{{0.4, 1.8, 0.35}, {0.25, 1.8, 0.25}, {1.3, 4, 0.35}, {0.5, 0, 0.15}} {
		for rise, climbs := range map[float64]bool{c.step - 0.002: true, c.step + 0.002: false} {
			f := flight{forward: vector{x: 1}, rise: rise, tread: 1, count: 1}
			for material, speed := range map[string]float64{"boxes": 4, "slanted triangles": 0.02} {
				w, got := f.madeOf(material).build(t).stand(vector{x: -2}, c.radius, c.height, nil), Answer{}
				for range int(4 / speed) {
					got = w.slide(vector{speed, -0.1, 0})
				}
				if (w.at.x > 0) != climbs || got.OnWall == climbs {
					t.Errorf("%v at a ledge of %v, in %s, gave %+v", w, rise, material, got)
				}
			}
		}
	}
}

func TestWithNoStepABodyStillWalksOverSlopesAndGaps(t *testing.T) {
	hills := newMap(4).ground(vector{-4, -4, -4}, vector{19, 3, 7}, func(x, z float64) float64 { return math.Sin(x/1.5) * math.Cos(z/3) })
	planks := newMap(4)
	for x := -2.0; x < 18; x += 0.5 {
		planks.box(vector{x, -1, -2}, vector{x + 0.35, 0, 2})
	}
	for name, m := range map[string]*testMap{"hills": hills, "planks": planks} {
		w := m.build(t).stand(vector{0.1, 0.5, 0.3}, 0.4, 1.8, new(0.0))
		w.slide(vector{y: -2})
		for range 300 {
			if got := w.slide(vector{0.05, -0.1, 0.001}); !got.OnFloor || got.OnWall {
				t.Fatalf("%s: %v gave %+v", name, w, got)
			}
		}
		if w.at.x < 12 {
			t.Errorf("%s: the body got to %v", name, w.at)
		}
	}
}

func TestAStepNeedsOnlyTheHeadroomThatItUses(t *testing.T) {
	for _, step := range []*float64{nil, new(1.0)} {
		for spare, fits := range map[float64]bool{0.01: true, -0.01: false} {
			f := flight{forward: vector{x: 1}, rise: 0.2, tread: 1, count: 1}
			w := f.madeOf("boxes").box(vector{0, 2 + spare, -4}, vector{2, 4, 4}).build(t).stand(vector{x: -1}, 0.4, 1.8, step)
			for range 40 {
				w.slide(vector{0.07, -0.02, 0})
			}
			if (w.at.x > 1) != fits || w.ask(Query{Kind: Overlap, From: w.at.vec(), Radius: 0.4, Height: 1.8}).Hit {
				t.Errorf("with %v to spare, %v ends at %v", spare, w, w.at)
			}
		}
	}
}

func TestALedgeOnASlopeIsMeasuredWhereItStands(t *testing.T) {
	for _, speed := range []float64{0.02, 0.2} {
		for rise, climbs := range map[float64]bool{0.34: true, 0.36: false} {
			for name, m := range map[string]*testMap{
				"after a ramp":  newMap(4).sheet(vector{-4, -2, -2}, vector{4, 2, 0}, vector{z: 4}, 1).box(vector{0, -1, -2}, vector{9, rise, 2}),
				"before a ramp": newMap(4).box(vector{-4, -1, -2}, vector{0, 0, 2}).sheet(vector{0, rise, -2}, vector{9, 8, 0}, vector{z: 4}, 1),
			} {
				w := m.build(t).stand(vector{x: -2}, 0.4, 1.8, nil)
				w.slide(vector{y: -3})
				for range int(5 / speed) {
					w.slide(vector{speed, -0.02, 0})
				}
				if (w.at.x > 0) != climbs {
					t.Errorf("a ledge of %v %s: %v ends at %v", rise, name, w, w.at)
				}
			}
		}
	}
}

func TestOnlyAStandingBodyTakesSteps(t *testing.T) {
	m := flight{forward: vector{x: 1}, rise: 0.8, tread: 1, count: 1}.madeOf("boxes").build(t)
	// The top of a jump of 0.5 m is within a step of the ledge.
	w := m.stand(vector{-0.5, 0.5, 0}, 0.4, 1.8, nil)
	for range 60 {
		if got := w.slide(vector{0.07, -0.01, 0}); w.feet() > 0.5 {
			t.Fatalf("%v gave %+v", w, got)
		}
	}
	// Nor is a body drawn down a drop of more than a step, or down any while it rises.
	if w = m.stand(vector{1, 0.8, 0}, 0.4, 1.8, nil); w.slide(vector{x: -3}).OnFloor || math.Abs(w.feet()-0.8) > footing {
		t.Errorf("%v ends at %v", w, w.at)
	}
	if w = m.stand(vector{1, 0.8, 0}, 0.4, 1.8, new(1.0)); w.slide(vector{-3, 0.01, 0}).OnFloor || math.Abs(w.feet()-0.81) > footing {
		t.Errorf("%v ends at %v", w, w.at)
	}
}

func TestReachCoversStepsAndTheWayOut(t *testing.T) {
	t.Parallel()
	// In small chunks, any probe that strays meets a chunk that Reach has left out.
	for _, c := range []struct{ rise, tread, step float64 }{{0.18, 0.28, 0.35}, {1, 0.25, 1}} {
		f, m := flight{forward: vector{x: 1}, rise: c.rise, tread: c.tread, count: 10}, newMap(3)
		for i := range f.count + 1 {
			m.box(f.place(float64(i-1)*f.tread, -3, -1), f.place(6, float64(i)*f.rise, 1))
		}
		m.box(vector{-3, -3, -1}, vector{0, 0, 1}).build(t)
		top := float64(f.count)*f.rise + 0.9
		for _, line := range [][2]Vec{{{-1, 0.9, 0}, {4, 0.9, 0}}, {{4, top, 0}, {-1, top, 0}}, {{2, -1, 0}, {2.1, -1, 0}}} {
			q := Query{Kind: Slide, From: line[0], To: line[1], Radius: 0.4, Height: 1.8, Step: &c.step}
			got := m.askWithinReach(t, q)
			if mismatch := Referee(m.size, m.sources, q, got); mismatch != nil || line[0][1] > 0 && math.Abs(got.Position[1]-line[0][1]) < top-1 {
				t.Errorf("%+v gave %+v, and the referee %+v", q, got, mismatch)
			}
		}
	}
}
