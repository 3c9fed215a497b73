package collision

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

func TestAQueryPastALimitIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		Query
		size int
		want error
	}{
		"the longest ray":       {Query{Kind: Raycast, To: Vec{2364, 2364, -2364}}, 32, nil},
		"the longest slide":     {Query{Kind: Slide, To: Vec{37, 37, 36}, Radius: maxRadius, Height: maxHeight}, 32, nil},
		"a far point":           {Query{Kind: Point, From: Vec{3e7, 0, 0}}, 32, nil},
		"no kind":               {Query{}, 32, roles.Invalid},
		"no chunk size":         {Query{Kind: Point}, 0, roles.Invalid},
		"not a number":          {Query{Kind: Point, From: Vec{1: math.NaN()}}, 32, roles.Invalid},
		"an endless ray":        {Query{Kind: Raycast, To: Vec{2: math.Inf(-1)}}, 32, roles.Invalid},
		"beyond the map":        {Query{Kind: Point, From: Vec{4e7, 0, 0}}, 32, roles.Invalid},
		"no radius":             {Query{Kind: Sweep}, 32, roles.Invalid},
		"a radius of NaN":       {Query{Kind: Overlap, Radius: math.NaN()}, 32, roles.Invalid},
		"a negative height":     {Query{Kind: Slide, Radius: 1, Height: -1}, 32, roles.Invalid},
		"a negative step":       {Query{Kind: Slide, Radius: 1, Step: new(-0.1)}, 32, roles.Invalid},
		"a step of NaN":         {Query{Kind: Slide, Radius: 1, Step: new(math.NaN())}, 32, roles.Invalid},
		"a high step":           {Query{Kind: Slide, Radius: 1, Step: new(33.0)}, 32, roles.TooLarge},
		"the highest step":      {Query{Kind: Slide, Radius: 1, Step: new(32.0)}, 32, nil},
		"a walk in tiny chunks": {Query{Kind: Slide, To: Vec{0.2, -0.1, 0}, Radius: 0.4, Height: 1.8}, 1, nil},
		"a long ray":            {Query{Kind: Raycast, To: Vec{4097, 0, 0}}, 32, roles.TooLarge},
		"a long slide":          {Query{Kind: Slide, To: Vec{65, 0, 0}, Radius: 1}, 32, roles.TooLarge},
		"a wide body":           {Query{Kind: Overlap, Radius: 33}, 32, roles.TooLarge},
		"many little chunks":    {Query{Kind: Sweep, To: Vec{4000, 0, 0}, Radius: 32}, 1, roles.TooLarge},
	} {
		if err := c.Check(c.size); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		if reach := slices.Collect(c.Reach(c.size)); len(reach) > maxReach || (len(reach) > 0) != (c.want == nil) {
			t.Errorf("%s reaches %d chunks", name, len(reach))
		}
	}
}

func TestAQueryIsReadFromJSON(t *testing.T) {
	var q Query
	err := json.Unmarshal([]byte(`{"kind":"Sweep","from":[1,2,3],"to":[4,5,6],"radius":0.5,"height":2}`), &q)
	if err != nil || q != (Query{Sweep, Vec{1, 2, 3}, Vec{4, 5, 6}, 0.5, 2, nil}) {
		t.Errorf("got %+v, %v", q, err)
	}
	if err := json.Unmarshal([]byte(`{"kind":"cast"}`), &q); !errors.Is(err, roles.Invalid) {
		t.Errorf("an unknown kind gave %v", err)
	}
}

type chunksFunc func(chunk.Coord) (*Flat, bool)

func (f chunksFunc) At(c chunk.Coord) (*Flat, bool) { return f(c) }

// askWithinReach fails if the answer consults a chunk that the query's Reach leaves out.
func (m *testMap) askWithinReach(t *testing.T, q Query) Answer {
	reach := slices.Collect(q.Reach(m.size))
	return World{m.size, chunksFunc(func(c chunk.Coord) (*Flat, bool) {
		if !slices.Contains(reach, c) {
			t.Fatalf("%+v consults %v, outside %v", q, c, reach)
		}
		return m.At(c)
	})}.Answer(q)
}

func TestReachHoldsEveryChunkConsulted(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		d := newDice(seed)
		m, centre := d.world(t, true)
		for range 300 {
			q := d.query(m.size, centre)
			reach := slices.Collect(q.Reach(m.size))
			if reach[0] != chunk.CoordOf(q.From, m.size) {
				cube := box{high: [3]float32{float32(m.size), float32(m.size), float32(m.size)}}
				if gap, _ := cube.gap(vectorOf(q.From).sub(vectorOf(reach[0].Origin(m.size))), 0); gap.length() > hair {
					t.Fatalf("seed %d: %+v reaches %v first", seed, q, reach[0])
				}
			}
			m.askWithinReach(t, q)
		}
	}
	ray := Query{Kind: Raycast, From: Vec{40, 1, -1}, To: Vec{-40, 1, -1}}
	if got := slices.Collect(ray.Reach(32)); !slices.Equal(got, []chunk.Coord{{1, 0, -1}, {0, 0, -1}, {-1, 0, -1}, {-2, 0, -1}}) {
		t.Errorf("a ray reaches %v", got)
	}
}

func TestAMissingChunkNeverChangesAnAnswer(t *testing.T) {
	t.Parallel()
	answered, waited := 0, 0
	for seed := range uint64(20) {
		d := newDice(seed)
		m, centre := d.world(t, true)
		for range 500 {
			q := d.query(m.size, centre)
			reach := slices.Collect(q.Reach(m.size))
			absent := reach[d.IntN(len(reach))]
			got := World{m.size, chunksFunc(func(c chunk.Coord) (*Flat, bool) {
				if c == absent {
					return nil, false
				}
				return m.At(c)
			})}.Answer(q)
			switch got {
			case m.ask(q):
				answered++
			case Answer{NotReady: true, Missing: absent}:
				waited++
			default:
				t.Fatalf("seed %d: without %v, %+v gave %+v", seed, absent, q, got)
			}
		}
	}
	if answered < 1000 || waited < 1000 {
		t.Errorf("%d answered and %d waited", answered, waited)
	}
}

func TestARayIsAnsweredUpToAMissingChunk(t *testing.T) {
	m := newMap(8).cells(vector{6, 0, 0}, vector{7, 2, 8}).build(t)
	m.waiting[chunk.Coord{1, 0, 0}], m.waiting[chunk.Coord{2, 0, 0}] = true, true
	if got := m.ask(Query{Kind: Raycast, From: Vec{1, 1, 1}, To: Vec{30, 1, 1}}); got.NotReady || got.Distance != 5 {
		t.Errorf("a ray that hits first gave %+v", got)
	}
	if got := m.ask(Query{Kind: Raycast, From: Vec{1, 3, 1}, To: Vec{30, 3, 1}}); got != (Answer{NotReady: true, Missing: chunk.Coord{1, 0, 0}}) {
		t.Errorf("a ray that goes on gave %+v", got)
	}
}

func TestAnswerDoesNotAllocate(t *testing.T) {
	d := newDice(1)
	m, centre := d.world(t, true)
	m.waiting[chunk.CoordOf(centre.vec(), m.size)] = true
	var queries []Query
	for range 2000 {
		if q := d.query(m.size, centre); q.Check(m.size) == nil {
			queries = append(queries, q)
		}
	}
	// The count is the whole process's, and the runtime allocates now and then. A query that does so will in every run, and the mean is rounded down.
	if n := testing.AllocsPerRun(5, func() {
		for _, q := range queries {
			m.ask(q)
		}
	}); n != 0 {
		t.Errorf("2000 queries made %v allocations", n)
	}
}
