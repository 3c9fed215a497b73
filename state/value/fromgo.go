package value

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/fxamacker/cbor/v2"
)

var (
	goTags = newTagSet()

	// The encoder need not sort or shorten: its output goes through FromCBOR.
	encoder = must(cbor.EncOptions{
		NilContainers: cbor.NilContainerAsEmpty,
		Time:          cbor.TimeRFC3339Nano,
	}.EncModeWithTags(goTags))
)

// From returns the value of x. Structs follow their cbor tags, or else their json
// tags. Nil slices and maps are empty ones, and a time.Time is RFC 3339 text.
// A Value is checked and returned without being copied.
func From(x any) (Value, error) {
	if v, ok := x.(Value); ok {
		if err := Check(v); err != nil {
			return nil, err
		}
		return v, nil
	}
	if bottomless(reflect.ValueOf(x), 0) {
		return nil, fmt.Errorf("%w: this %T contains itself, or is nested more than %d levels deep", ErrInvalid, x, maxDepth)
	}
	b, err := encoder.Marshal(x)
	if err != nil {
		return nil, classify(err)
	}
	return FromCBOR(b)
}

// classify makes an error from the CBOR library wrap one of this package's.
func classify(err error) error {
	if err == nil || errors.Is(err, ErrInvalid) || errors.Is(err, ErrTooLarge) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrInvalid, err)
}

// bottomless reports whether v goes far deeper than any value can. The encoder
// would follow a cycle until the stack overflowed, which cannot be recovered from.
func bottomless(v reflect.Value, steps int) bool {
	if !v.IsValid() || !canNest(v.Type()) {
		return false
	}
	if steps > 16*maxDepth { // pointers, interfaces and embedding add steps but no levels
		return true
	}
	if reflect.PointerTo(v.Type()).Implements(reflect.TypeFor[cbor.Marshaler]()) && v.Type() != reflect.TypeFor[cbor.Tag]() {
		return false // it encodes itself
	}
	steps++
	switch v.Kind() {
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && canNest(v.Type().Elem()); i++ {
			if bottomless(v.Index(i), steps) {
				return true
			}
		}
	case reflect.Map:
		for it := v.MapRange(); it.Next(); {
			if bottomless(it.Key(), steps) || bottomless(it.Value(), steps) {
				return true
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if canNest(v.Field(i).Type()) && isEncoded(v.Type().Field(i)) && bottomless(v.Field(i), steps) {
				return true
			}
		}
	default:
		return bottomless(v.Elem(), steps)
	}
	return false
}

func canNest(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Array, reflect.Map, reflect.Struct:
		return true
	default:
		return false
	}
}

func isEncoded(f reflect.StructField) bool {
	return cmp.Or(f.Tag.Get("cbor"), f.Tag.Get("json")) != "-" && (f.IsExported() || f.Anonymous)
}

func newTagSet() cbor.TagSet {
	set := cbor.NewTagSet()
	// A Link writes its own tag.
	err := set.Add(cbor.TagOptions{DecTag: cbor.DecTagRequired}, reflect.TypeFor[Link](), tagLink)
	for _, s := range shapes {
		err = errors.Join(err, set.Add(cbor.TagOptions{DecTag: cbor.DecTagRequired, EncTag: cbor.EncTagRequired}, s.goType, s.tag))
	}
	return must(set, err)
}

// must is for the library's options, which are constants.
func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}
