package chunk

import (
	"bytes"
	"crypto/sha256"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/value"
)

var someLink = blob.ID(sha256.Sum256(nil)).Link()

// eachDetail gives sample one detail.
var eachDetail = []func(*Chunk){
	func(c *Chunk) { c.Layers[0].Class = "L" },
	func(c *Chunk) { c.Layers[0].Offset[2] = 0.5 },
	func(c *Chunk) { c.Layers[1].Properties = value.Value("\xa1\x61w\xf5") },
	func(c *Chunk) { c.Layers[0].Palette[1].Class = "T" },
	func(c *Chunk) { c.Layers[0].Palette[1].Properties = value.Value("\xa1\x61d\x05") },
	func(c *Chunk) { c.Objects[0].Layer = "O" },
}

func detailed() *Chunk {
	c := sample()
	for _, add := range eachDetail {
		add(c)
	}
	return c
}

func TestDetailsFollowTheOtherSectionsAndLeaveThemAlone(t *testing.T) {
	for _, add := range eachDetail {
		c := sample()
		add(c)
		wantRoundTrips(t, c)
	}
	section := unhex(`06 2e
		014c 00000000 00000000 0000003f 00  00 00  0154 04a1616405
		00 000000000000000000000000 04a16177f5  00 00
		014f`)
	if got, want := encode(t, detailed()), withSections(append(slices.Clone(sampleSections), section)...); !bytes.Equal(got, want) {
		t.Errorf("got  %x\nwant %x", got, want)
	}
	for n := range section[2:] {
		_, err := Decode(withSections(append(slices.Clone(sampleSections), slices.Concat([]byte{6, byte(n)}, section[2:2+n]))...))
		wantRefusal(t, err, roles.Invalid, "details section: it ends early")
	}
}

func TestDetailsAreChecked(t *testing.T) {
	linking, err := value.From(map[string]any{"art": someLink})
	if err != nil {
		t.Fatal(err)
	}
	for part, spoil := range map[string]func(*Chunk){
		"layers[0]: offset is":              func(c *Chunk) { c.Layers[0].Offset[0] = float32(math.NaN()) },
		"layers[1]: properties must be a":   func(c *Chunk) { c.Layers[1].Properties = value.Value("\x01") },
		"palette[1]: properties in a chunk": func(c *Chunk) { c.Layers[0].Palette[1].Properties = linking },
		"palette[0]: the class has 1025":    func(c *Chunk) { c.Layers[0].Palette[0].Class = strings.Repeat("c", 1025) },
		"objects[0]: the layer":             func(c *Chunk) { c.Objects[0].Layer = "\xff" },
	} {
		c := sample()
		spoil(c)
		wantRefusal(t, c.Check(), roles.Invalid, part)
	}
}

func TestAManifestKeepsItsLegendAndImagesAndIgnoresOthersOfTheirNames(t *testing.T) {
	want := Manifest{ChunkSize: DefaultSize, Legend: &someLink, Images: &someLink}
	v, err := want.Value()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := ParseManifest(v); err != nil || !reflect.DeepEqual(got, want) || len(slices.Collect(v.Links())) != 2 {
		t.Errorf("%s gives %+v, %v", v, got, err)
	}
	if v, err = value.FromJSON([]byte(`{"legend": "here be dragons", "images": ["a.png"]}`)); err != nil {
		t.Fatal(err)
	}
	if got, err := ParseManifest(v); err != nil || !reflect.DeepEqual(got, Manifest{ChunkSize: DefaultSize}) {
		t.Errorf("%s gives %+v, %v", v, got, err)
	}
}
