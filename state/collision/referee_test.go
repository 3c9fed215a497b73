package collision

import (
	"encoding/json"
	"testing"

	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/testnet/testenv"
)

func TestIndexedAnswersAgreeWithTheReferee(t *testing.T) {
	t.Parallel()
	worlds, queries := testenv.Size(24, 120), 1000
	var asked, hits, ties [Slide + 1]int
	for seed := range uint64(worlds) {
		d := newDice(seed)
		m, centre := d.world(t, seed%3 > 0)
		r, err := newReferee(m.size, m.sources, func(chunk.Coord, *box) bool { return true })
		if err != nil {
			t.Fatal(err)
		}
		var same []placed
		for coord, f := range m.flats {
			same = append(same, placed{coord, f.shapes})
		}
		var last Answer
		for i := range queries {
			q := d.query(m.size, centre)
			if last.Position != (Vec{}) && i%2 == 0 { // start where a body came to rest
				q.From, q.To = last.Position, vectorOf(last.Position).add(q.move()).vec()
			}
			if last.Hit && q.Kind == Raycast { // or on a surface
				q.From, q.To = last.Point, vectorOf(last.Point).add(q.move()).vec()
			}
			// The way out of a solid is slow to find with no index, so most buried slides become sweeps.
			if q.Kind == Slide && i%16 > 1 && m.clearance(vectorOf(q.From), q.body().half) < q.Radius/2 {
				q.Kind = Sweep
			}
			got := m.ask(q)
			last = got
			s := newScene(&q, m.size)
			s.plain = same
			if want := s.answer(&q); got != want {
				t.Fatalf("seed %d: the index changes the answer to %+v\n got %+v\nwant %+v", seed, q, got, want)
			}
			// The exported referee reads the chunks afresh, which is too slow for every query.
			want := r.answer(q, r.cells)
			tie := difference(got, want) != ""
			if tie || i%50 == 0 || (!r.hasCells && got != want) {
				if mismatch := Referee(m.size, m.sources, q, got); mismatch != nil {
					t.Fatalf("seed %d: %+v", seed, mismatch)
				}
			}
			asked[q.Kind]++
			if got.Hit {
				hits[q.Kind]++
			}
			if tie {
				ties[q.Kind]++
			}
		}
	}
	for kind := Point; kind <= Slide; kind++ {
		t.Logf("%s: %d asked, %d hit, %d ties", kind, asked[kind], hits[kind], ties[kind])
		if hits[kind] < asked[kind]/20 || hits[kind] > asked[kind]*9/10 || ties[kind] > asked[kind]/200 {
			t.Errorf("%s: too few hits or misses to show anything, or too many ties", kind)
		}
	}
}

func TestRefereeDisputesWrongAnswers(t *testing.T) {
	room := func() *testMap { return newMap(8).cells(vector{-8, -1, -8}, vector{8, 0, 8}) }
	m := room().cells(vector{3, 0, -8}, vector{4, 3, 8}).build(t)
	stale := room().build(t)
	for kind := Point; kind <= Slide; kind++ {
		q := Query{Kind: kind, From: Vec{0, 1, 0}, To: Vec{6, 1, 1}, Radius: 0.5}
		if !kind.moves() {
			q.From[0] = 3.5
		}
		right := m.ask(q)
		if mismatch := Referee(m.size, m.sources, q, right); mismatch != nil {
			t.Errorf("the right answer is disputed: %+v", mismatch)
		}
		farther, turned := right, right
		farther.Distance += 3 * tolerance
		turned.Normal = Vec{0, 0, 1}
		for _, wrong := range []Answer{stale.ask(q), farther, turned} {
			mismatch := Referee(m.size, m.sources, q, wrong)
			if mismatch == nil || mismatch.Why == "" || mismatch.Want.Hit != right.Hit {
				t.Fatalf("%+v for %+v gave %+v", wrong, q, mismatch)
			}
			var back Mismatch
			if text, err := json.Marshal(mismatch); err != nil || json.Unmarshal(text, &back) != nil || back != *mismatch {
				t.Errorf("%+v came back from JSON as %+v (%v)", mismatch, back, err)
			}
		}
		if mismatch := Referee(m.size, m.sources, q, Answer{NotReady: true}); mismatch != nil {
			t.Errorf("not ready is disputed: %+v", mismatch)
		}
	}
}

func TestRefereeWantsExactBitsWithoutCells(t *testing.T) {
	m := newMap(8).sheet(vector{}, vector{x: 8}, vector{z: 8}, 2).build(t)
	q := Query{Kind: Raycast, From: Vec{1, 1, 1}, To: Vec{2, -1, 3}}
	got := m.ask(q)
	got.Distance += 1e-15
	if Referee(m.size, m.sources, q, got) == nil {
		t.Error("a last-bit difference passed")
	}
}

// Among cells, with round numbers, nearly every contact is a tie or a graze.
func TestRefereeRaisesNoFalseAlarms(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		d, m := newDice(seed), newMap(6)
		m.each(vector{-1, 0, -1}, vector{}, func(c *chunk.Chunk, _ vector) {
			c.Layers = append(c.Layers, voxels(m.size, func(_, y, _ int) bool { return y == 0 || d.IntN(8) == 0 }))
		})
		m.build(t)
		at := vector{0, 7, 0}
		for range 1000 {
			q := Query{Kind: Raycast + Kind(d.IntN(3)), From: at.vec(), Radius: 0.5, Height: float64(seed % 3)}
			q.To = vector{d.awkward(-5, 5), at.y + [...]float64{0, -0.0003, -0.1, -1, 1}[d.IntN(5)], d.awkward(-5, 5)}.vec()
			got := m.ask(q)
			if mismatch := Referee(m.size, m.sources, q, got); mismatch != nil {
				t.Fatalf("seed %d: %+v", seed, mismatch)
			}
			if q.Kind != Raycast {
				at = vectorOf(got.Position)
			}
		}
	}
}
