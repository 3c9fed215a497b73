package chunk

import (
	"bytes"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// A tile from a game or from a patch is refused with a reason, or is the same tile after a trip through both forms.
func FuzzTile(f *testing.F) {
	parse := func(text []byte) (Tile, error) {
		v, err := value.FromJSON(text)
		if err != nil {
			return DecodeTile(text)
		}
		return ParseTile(v)
	}
	for _, c := range []*Chunk{sample(), detailed()} {
		for _, layer := range c.Layers {
			for _, tile := range layer.Palette {
				raw, _ := tile.Encode() // the chunks are sound
				v, _ := tile.Value()
				f.Add(raw)
				f.Add(v.AppendJSON(nil))
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		tile, err := parse(data)
		if err != nil {
			if roles.ReasonOf(err) == "" {
				t.Fatalf("%v has no reason", err)
			}
			return
		}
		raw, err := tile.Encode()
		var v value.Value
		var again []byte
		if err == nil {
			tile, err = DecodeTile(raw)
		}
		if err == nil {
			v, err = tile.Value()
		}
		if err == nil {
			tile, err = ParseTile(v)
		}
		if err == nil {
			again, err = tile.Encode()
		}
		if err != nil || !bytes.Equal(again, raw) {
			t.Fatalf("%x is %s as a value, and then %x, %v", raw, v, again, err)
		}
	})
}
