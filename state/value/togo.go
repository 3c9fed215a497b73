package value

import (
	"bytes"
	"math"
	"reflect"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/state/cborhead"
)

// Key stands for a map key that a Go map cannot hold as it is: bytes, an array,
// a map, an unknown tag, or anything with NaN or -0.0 in it. It holds the key's
// CBOR, so Value(k) is the key and Key(v) looks one up.
type Key string

// MarshalCBOR returns the key that k stands for.
func (k Key) MarshalCBOR() ([]byte, error) { return Value(k).MarshalCBOR() }

var (
	textKeyDecoder = newDecoder(reflect.TypeFor[map[string]any]())
	anyKeyDecoder  = newDecoder(reflect.TypeFor[map[any]any]())
)

// newDecoder returns a decoder whose limits lie beyond all that Check passes.
func newDecoder(mapType reflect.Type) cbor.DecMode {
	return must(cbor.DecOptions{
		MaxNestedLevels:  maxDepth + 2, // a shape is a tag and an array
		MaxArrayElements: MaxSize,
		MaxMapPairs:      MaxSize,
		IntDec:           cbor.IntDecConvertSignedOrFail,
		DefaultMapType:   mapType,
	}.DecModeWithTags(goTags))
}

// Decode stores v in what into points at, which then shares no memory with v.
//
// Any value decodes into an any, and [From] makes the same bytes of the result:
// nil, bool, int64, float64, string, []byte, []any, map[string]any, [Link], or a
// tagged type such as [Vec3]. A map with other keys than text is a map[any]any
// (see [Key]), and an unknown tag stays a Value.
//
// Structs and other typed targets follow github.com/fxamacker/cbor, and so do
// any fields within them; a field of type Value holds every value exactly.
func (v Value) Decode(into any) error {
	if err := Check(v); err != nil {
		return err
	}
	if decodeUntyped[any](v, into) || decodeUntyped[[]any](v, into) ||
		decodeUntyped[map[string]any](v, into) || decodeUntyped[map[any]any](v, into) {
		return nil
	}
	if onlyTextKeys(v) {
		return classify(textKeyDecoder.Unmarshal(v, into))
	}
	return classify(anyKeyDecoder.Unmarshal(v, into))
}

// decodeUntyped replaces *into if it is a T, and v decodes to one.
func decodeUntyped[T any](v Value, into any) bool {
	p, ok := into.(*T)
	if !ok || p == nil {
		return false
	}
	x, _ := readAny(v)
	t, ok := x.(T)
	if ok || x == nil {
		*p = t
		return true
	}
	return false
}

// anyHead reports whether match holds for the head of some item, at any depth,
// in b, which has passed Check. Match also gets the bytes after the head.
func anyHead(b []byte, match func(h cborhead.Head, rest []byte) bool) bool {
	for len(b) > 0 {
		h := cborhead.Read(b)
		b = b[h.Size:]
		if match(h, b) {
			return true
		}
		if h.Major() == cborhead.Bytes || h.Major() == cborhead.Text {
			b = b[h.Arg:]
		}
	}
	return false
}

func onlyTextKeys(v Value) bool {
	return !anyHead(v, func(h cborhead.Head, rest []byte) bool { return h.Major() == cborhead.Map && !textKeys(rest, h.Arg) })
}

// readAny decodes the first item of b, which has passed Check, and returns what
// follows it.
func readAny(item []byte) (x any, rest []byte) {
	h := cborhead.Read(item)
	b := item[h.Size:]
	switch h.Major() {
	case cborhead.Uint, cborhead.Negative:
		return h.Int(), b
	case cborhead.Bytes:
		return bytes.Clone(b[:h.Arg]), b[h.Arg:]
	case cborhead.Text:
		return string(b[:h.Arg]), b[h.Arg:]
	case cborhead.Array:
		array := make([]any, h.Arg)
		for i := range array {
			array[i], b = readAny(b)
		}
		return array, b
	case cborhead.Map:
		return readMap(b, h.Arg)
	case cborhead.Tag:
		if h.Arg == tagLink {
			return readLink(b)
		}
		if s := shapeByTag(h.Arg); s != nil {
			return readShape(s, b)
		}
		rest = cborhead.Skip(b)
		return own(item[:len(item)-len(rest)]), rest
	}
	switch h.Code {
	case cborhead.Null:
		return nil, b
	case cborhead.False, cborhead.True:
		return h.Code == cborhead.True, b
	}
	return h.Float(), b
}

func readMap(b []byte, n uint64) (x any, rest []byte) {
	if textKeys(b, n) {
		m := make(map[string]any, n)
		for range n {
			h := cborhead.Read(b)
			key := string(b[h.Size:][:h.Arg])
			m[key], b = readAny(b[h.Size+len(key):])
		}
		return m, b
	}
	m := make(map[any]any, n)
	for range n {
		rest = cborhead.Skip(b)
		key := readKey(b[:len(b)-len(rest)])
		m[key], b = readAny(rest)
	}
	return m, b
}

func readKey(b []byte) any {
	switch h := cborhead.Read(b); h.Major() {
	case cborhead.Bytes, cborhead.Array, cborhead.Map:
		return Key(b)
	case cborhead.Tag:
		if h.Arg != tagLink && shapeByTag(h.Arg) == nil {
			return Key(b)
		}
	}
	// In Go, NaN equals nothing and -0.0 equals 0.0.
	nan, negativeZero := cborhead.OfFloat(math.NaN()), cborhead.OfFloat(math.Copysign(0, -1))
	if anyHead(b, func(h cborhead.Head, _ []byte) bool { return h == nan || h == negativeZero }) {
		return Key(b)
	}
	x, _ := readAny(b)
	return x
}

func readShape(s *shape, b []byte) (x any, rest []byte) {
	b = b[cborhead.Read(b).Size:]
	array := reflect.New(s.goType).Elem()
	for i := range s.len {
		h := cborhead.Read(b)
		b = b[h.Size:]
		if s.ints {
			array.Index(i).SetInt(h.Int())
		} else {
			array.Index(i).SetFloat(h.Float())
		}
	}
	return array.Interface(), b
}
