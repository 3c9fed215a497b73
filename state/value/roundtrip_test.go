package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/x448/float16"

	"github.com/worldnode/worldnode/routes/textfile"
	"github.com/worldnode/worldnode/state/cborhead"
)

// wantSurvives sends v along every route in and out of the package.
func wantSurvives(t *testing.T, v Value) {
	t.Helper()
	if err := Check(v); err != nil {
		t.Fatalf("%.200x: %v", []byte(v), err)
	}
	same := func(route string, got Value, err error) {
		t.Helper()
		if err != nil || !bytes.Equal(got, v) {
			t.Fatalf("%.200x came back from %s as %.200x, %v", []byte(v), route, []byte(got), err)
		}
	}
	text := v.AppendJSON(nil)
	if !json.Valid(text) {
		t.Fatalf("%.200x gave bad JSON: %.200s", []byte(v), text)
	}
	got, err := FromJSON(text)
	same("JSON", got, err)

	got, err = FromCBOR(append(unhex("d9d9f7"), v...)) // the prefix rules out the fast path
	same("CBOR", got, err)

	var x any
	if err := v.Decode(&x); err != nil {
		t.Fatal(err)
	}
	got, err = From(x)
	same("Go", got, err)

	got = nil
	err = v.Decode(&got)
	same("the CBOR library", got, err)
}

// A generator makes values as Go data, for the CBOR library to encode.
type generator struct{ *rand.Rand }

var libraryEncoder = must(cbor.CoreDetEncOptions().EncMode())

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) int() int64 { return int64(g.Uint64()) >> g.IntN(64) }

func (g generator) float() float64 {
	return pick(g, math.Float64frombits(g.Uint64()), float64(math.Float32frombits(g.Uint32())),
		float64(float16.Frombits(uint16(g.Uint32())).Float32()), float64(g.int()), g.NormFloat64(),
		pick(g, 0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1)))
}

func (g generator) text() string {
	s := pick(g, "", "", "$", "$$", "$v3", "$map", "$bytes", "$tag")
	for range pick(g, 0, 0, 1, 30) {
		s += string(pick(g, g.Int32N(0x100), g.Int32N(0x110000), pick(g, '"', '\\', ',', '{', '}', '[', ']')))
	}
	return s
}

func (g generator) leaf() any {
	switch g.IntN(7) {
	case 0:
		return g.int()
	case 1:
		return g.float()
	case 2:
		return g.text()
	case 3:
		return []byte(g.text())
	case 4:
		return cbor.Tag{Number: tagLink, Content: unhex(emptyLink)[4:]}
	case 5:
		s := pick(g, shapes[:]...)
		numbers := make([]any, s.len)
		for i := range numbers {
			if numbers[i] = g.float(); s.ints {
				numbers[i] = g.int()
			}
		}
		return cbor.Tag{Number: s.tag, Content: numbers}
	}
	return pick[any](g, nil, true, false)
}

func (g generator) value(depth int) any {
	if depth == 0 {
		return g.leaf()
	}
	n := pick(g, 0, 1, 1, 1, 2, 3, 30/depth/depth)
	switch kind := g.IntN(5); kind {
	case 0:
		array := make([]any, n)
		for i := range array {
			array[i] = g.value(depth - 1)
		}
		return array
	case 1, 2:
		m := map[Key]any{}
		for range n {
			key := any(g.text())
			if kind == 2 {
				key = g.value(depth - 1)
			}
			m[Key(must(libraryEncoder.Marshal(key)))] = g.value(depth - 1)
		}
		return m
	case 3:
		return cbor.Tag{Number: pick[uint64](g, 4, 21, 24, 258, 0xb70e, g.Uint64()|1<<40), Content: g.value(depth - 1)}
	}
	return g.leaf()
}

func TestRandomValuesSurvive(t *testing.T) {
	var seed uint64
	defer func() {
		if t.Failed() {
			t.Logf("seed %d", seed)
		}
	}()
	for seed = range 10_000 {
		x := generator{rand.New(rand.NewPCG(seed, 0))}.value(int(seed % 6))
		// The library is an independent judge of the deterministic form.
		v := must(libraryEncoder.Marshal(x))
		wantSurvives(t, v)
		if got, err := FromCBOR(must(cbor.Marshal(x))); err != nil || !bytes.Equal(got, v) {
			t.Fatalf("unsorted and with wide floats, %x became %x, %v", v, []byte(got), err)
		}
	}
}

func TestEveryHalfFloatStaysHalf(t *testing.T) {
	for bits := range 1 << 16 {
		h := cborhead.Head{Code: cborhead.Float16, Arg: uint64(bits), Size: 3}
		if f := h.Float(); !math.IsNaN(f) && cborhead.OfFloat(f) != h {
			t.Fatalf("%#x became %+v", bits, cborhead.OfFloat(f))
		}
	}
}

func wantKnownError(t *testing.T, err error) {
	t.Helper()
	if errors.Is(err, ErrInvalid) == errors.Is(err, ErrTooLarge) {
		t.Fatalf("%v must wrap exactly one of the package's errors", err)
	}
}

func FuzzFromCBOR(f *testing.F) {
	for _, c := range pinned {
		f.Add(unhex(c.cbor))
	}
	for in := range badCBOR {
		f.Add(unhex(in))
	}
	judge := must(cbor.DecOptions{MaxNestedLevels: 65535, MaxArrayElements: MaxSize, MaxMapPairs: MaxSize}.DecMode())
	f.Fuzz(func(t *testing.T, in []byte) {
		v, err := FromCBOR(in)
		if unchanged := err == nil && bytes.Equal(v, in); unchanged != (Check(in) == nil) {
			t.Fatalf("FromCBOR gave %x, %v, but Check gave %v", []byte(v), err, Check(in))
		}
		if err != nil {
			wantKnownError(t, err)
			return
		}
		if err := judge.Wellformed(in); err != nil {
			t.Fatalf("accepted malformed CBOR: %v", err)
		}
		wantSurvives(t, v)
	})
}

func FuzzFromJSON(f *testing.F) {
	for _, c := range pinned {
		f.Add([]byte(c.json))
	}
	for in := range badJSON {
		f.Add([]byte(in))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		v, err := FromJSON(in)
		if err != nil {
			wantKnownError(t, err)
			return
		}
		if !json.Valid(textfile.Decode(in)) {
			t.Fatalf("accepted malformed JSON as %s", v)
		}
		wantSurvives(t, v)
	})
}
