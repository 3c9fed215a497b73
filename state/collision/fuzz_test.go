package collision

import (
	"math"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

// Any chunk that decodes is built or refused by name, and any query that passes Check gets an answer that JSON can carry.
func FuzzBuildAndAnswer(f *testing.F) {
	for seed := range uint64(8) {
		data, err := newDice(seed).chunk(4, seed%2 == 0).Encode()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data, 1.0, 5.0, 1.0, 2.5, -1.0, 3.0, 0.4, 1.8)
	}
	f.Fuzz(func(t *testing.T, data []byte, x, y, z, toX, toY, toZ, radius, height float64) {
		c, err := chunk.Decode(data)
		if err != nil {
			return
		}
		m := newMap(c.Size)
		if m.flats[chunk.Coord{}], err = Build(c); err != nil {
			if roles.ReasonOf(err) != roles.TooLarge {
				t.Fatal(err)
			}
			return
		}
		if _, err := m.flats[chunk.Coord{}].MarshalJSON(); err != nil {
			t.Fatal(err)
		}
		for kind := Point; kind <= Slide; kind++ {
			q := Query{Kind: kind, From: Vec{x, y, z}, To: Vec{toX, toY, toZ}, Radius: radius, Height: height}
			if q.Check(c.Size) != nil {
				continue
			}
			a := m.ask(q)
			sum := a.Distance + vectorOf(a.Point).length() + vectorOf(a.Normal).length() + vectorOf(a.Position).length()
			if math.IsNaN(sum) || math.IsInf(sum, 0) {
				t.Fatalf("%+v gave %+v", q, a)
			}
		}
	})
}
