package checkpoint

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/roles"
)

func build(t testing.TB, after *Manifest, entries []Entry) (*Manifest, map[roles.ID][]byte) {
	b := NewBuilder(after)
	b.Writer(roles.Member{1})
	for _, e := range entries {
		b.Add(e)
	}
	built, err := b.Finish()
	if err != nil {
		t.Fatal(err)
	}
	m, err := ParseManifest(built.Parts)
	if err != nil {
		t.Fatal(err)
	}
	raws := map[roles.ID][]byte{}
	for _, page := range b.Take() {
		raws[page.ID] = page.Raw
	}
	return m, raws
}

func world(keys int) (entries []Entry) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, mapID := range []string{"", "cave"} {
		for i := range keys {
			e := Entry{Position: Position(mapID, fmt.Sprintf("world:item:%07d", i)), Version: 1<<50 + random.Uint64N(1e6), Writer: 1}
			switch random.IntN(4) {
			case 0:
				e.Value, e.Mark = []byte{0x18, byte(24 + i%200)}, random.Uint64()
			case 1:
				e.AddTally(Tally{Adder: 1, Version: e.Version + 1, BaseVersion: e.Version, OnNothing: true, Run: random.Uint64(), Total: -int64(i)})
			}
			entries = append(entries, e)
		}
	}
	return entries
}

func TestEveryEntryIsFoundAsItWasAdded(t *testing.T) {
	entries := world(5000)
	m, raws := build(t, nil, entries)
	var listed []Entry
	for page := range m.Pages {
		if err := m.Check(page, raws[page.ID]); err != nil {
			t.Fatal(err)
		}
		listed = append(listed, page.Entries(raws[page.ID], "")...)
	}
	slices.SortFunc(listed, func(a, b Entry) int { return bytes.Compare([]byte(a.Position), []byte(b.Position)) })
	if !reflect.DeepEqual(listed, entries) {
		t.Fatalf("the pages list %d entries, which are not the %d that were added", len(listed), len(entries))
	}
	for _, want := range entries[4000:6000] {
		page := Covering(m.Tombstones, want.Position)
		if want.Live() {
			page = Covering(m.Live, want.Position)
		}
		if got, found := page.Find(raws[page.ID], want.Position); !found || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q reads as %+v, want %+v", want.Position, got, want)
		}
		if _, found := page.Find(raws[page.ID], want.Position+"x"); found {
			t.Fatalf("a key after %q is found, and was never added", want.Position)
		}
	}
}

func TestATombstoneTakesLittleMoreThanTheEndOfItsKey(t *testing.T) {
	entries := slices.DeleteFunc(world(20000), func(e Entry) bool { return e.Live() })
	if m, _ := build(t, nil, entries); m.Size() > 10*int64(len(entries)) {
		t.Fatalf("%d tombstones take %d bytes", len(entries), m.Size())
	}
}

func TestAChangedKeyChangesFewPages(t *testing.T) {
	entries := world(20000)
	first, _ := build(t, nil, entries)
	entries = slices.Delete(entries, 7000, 7004)
	second, _ := build(t, first, entries)
	fresh := slices.DeleteFunc(slices.Collect(second.Pages), first.Has)
	if len(second.Live) < 20 || len(fresh) == 0 || len(fresh) > 3 {
		t.Fatalf("%d of %d pages are new", len(fresh), len(second.Live)+len(second.Tombstones))
	}
}

// A page is the owner's word, but not even the owner may crash a member.
func FuzzAPageThatPassesItsCheckCanBeRead(f *testing.F) {
	m, raws := build(f, nil, world(12))
	for page := range m.Pages {
		f.Add(raws[page.ID], page.Tombstones)
	}
	f.Fuzz(func(t *testing.T, raw []byte, tombstones bool) {
		page := &Page{ID: roles.Hash(raw), Size: uint32(len(raw)), Newest: 1 << 60, Tombstones: tombstones}
		entries := page.Entries(raw, "")
		if len(entries) == 0 || !validPosition(entries[0].Position) {
			return
		}
		page.Keys, page.First, page.Last = uint32(len(entries)), cbor.ByteString(entries[0].Position), cbor.ByteString(entries[len(entries)-1].Position)
		if m.Check(page, raw) != nil {
			return
		}
		for _, e := range entries {
			if _, found := page.Find(raw, e.Position); !found || int(e.Writer) >= len(m.Writers) {
				t.Fatalf("%+v is listed, and is not found or has no writer", e)
			}
			for tally := range e.Tallies {
				if int(max(tally.Adder, tally.BaseWriter)) >= len(m.Writers) {
					t.Fatalf("%+v has no writer", tally)
				}
			}
		}
	})
}

func FuzzAManifestThatParsesIsInOrder(f *testing.F) {
	m, _ := build(f, nil, world(12))
	f.Add(m.Parts[0])
	f.Fuzz(func(t *testing.T, raw []byte) {
		if m, err := ParseManifest([][]byte{raw}); err == nil {
			for page := range m.Pages {
				if !m.Has(page) || len(page.Scope()) > roles.MaxMapSize {
					t.Fatalf("%+v cannot be found in its manifest", page)
				}
			}
		}
	})
}
