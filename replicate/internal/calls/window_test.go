package calls

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

func TestWindowsDeliverOnceAndInOrderOverBrokenLinks(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var ends [2]window
		var wires [2][]Segment
		var next, put, got [2]uint64
		for step := range 600 {
			side, healed := random.IntN(2), step >= 400
			switch roll := random.IntN(20); {
			case roll == 0 && !healed:
				wires, next = [2][]Segment{}, [2]uint64{}
			case roll < 8 && !healed:
				ends[side].put(binary.BigEndian.AppendUint64(nil, put[side]))
				put[side]++
			case roll < 13:
				m, _ := ends[side].next(uint64(side+1), next[side])
				wires[side], next[side] = append(wires[side], m), m.First+uint64(len(m.Envelopes))
			case len(wires[side]) > 0:
				for _, raw := range ends[1-side].take(uint64(2-side), wires[side][0]) {
					if n := binary.BigEndian.Uint64(raw); n != got[side] {
						t.Fatalf("seed %d: got envelope %d, want %d", seed, n, got[side])
					}
					got[side]++
				}
				wires[side] = wires[side][1:]
			}
		}
		if got != put || ends[0].size+ends[1].size != 0 {
			t.Fatalf("seed %d: %v of %v envelopes came, and %d bytes are still held", seed, got, put, ends[0].size+ends[1].size)
		}
	}
}

// Whatever segment a peer sends, the window neither panics nor loses count of what it holds.
func FuzzWindow(f *testing.F) {
	f.Add(uint64(2), uint64(0), uint8(1), uint64(1), uint64(1))
	f.Fuzz(func(t *testing.T, incarnation, first uint64, count uint8, yours, got uint64) {
		var w window
		w.put([]byte{1})
		for range 2 {
			w.take(1, Segment{Incarnation: incarnation, First: first, Envelopes: make([]cbor.RawMessage, count), Yours: yours, Got: got})
			if s, _ := w.next(1, 0); w.size != len(s.Envelopes)*(1+envelopeCost) {
				t.Fatalf("%d envelopes count for %d bytes", len(s.Envelopes), w.size)
			}
		}
	})
}
