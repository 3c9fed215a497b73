package value

import (
	"strings"
	"testing"

	"github.com/worldnode/worldnode/state/cborhead"
)

// A player's state, as a game sends it: 108 bytes, with the keys out of order.
const benchJSON = `{"pos":{"$v3":[12.53,0.5,-48.127]},"yaw":1.5708,"hp":87,"name":"ana","anim":"run","bag":[3,14],"alive":true}`

func BenchmarkSmallObject(b *testing.B) {
	text, v := []byte(benchJSON), fromJSON(benchJSON)
	indefinite := append(append([]byte{0xbf}, v[1:]...), cborhead.Break)
	buf := make([]byte, 0, 256)
	for _, c := range []struct {
		name string
		run  func() error
	}{
		{"Check", func() error { return Check(v) }},
		{"FromCBOR", func() error { _, err := FromCBOR(v); return err }},
		{"FromCBORReencoding", func() error { _, err := FromCBOR(indefinite); return err }},
		{"FromJSON", func() error { _, err := FromJSON(text); return err }},
		{"AppendJSON", func() error { buf = v.AppendJSON(buf[:0]); return nil }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := c.run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkLargestValue makes every level look ahead, sort and move the whole
// value, which is what input built to be slow would do.
func BenchmarkLargestValue(b *testing.B) {
	const levels = maxDepth - 1
	text := []byte(strings.Repeat(`{"$a":`, levels) + "[" + strings.Repeat(`{"$bytes":""},`, MaxSize-1000) + "0]" +
		strings.Repeat(`,"b":0}`, levels))
	b.Run("FromJSON", func(b *testing.B) {
		for b.Loop() {
			must(FromJSON(text))
		}
	})
	v := fromJSON(strings.Repeat(`{"a":`, levels) + "[" + strings.Repeat("0,", MaxSize-1000) + "0]" +
		strings.Repeat(`,"b":0}`, levels))
	b.Run("AppendJSON", func(b *testing.B) {
		for b.Loop() {
			text = v.AppendJSON(text[:0])
		}
	})
}
