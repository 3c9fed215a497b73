package sidecar

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/internal/wire"
	"github.com/worldnode/worldnode/routes/spelling"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/value"
)

const (
	maxElements = state.MaxBatchWrites
	maxInteger  = 1 << 53 // past which a client's double may not be the number it meant
)

// A decoder stores an item in a Go value. path names the item in errors, and is
// "" for the parameters as a whole.
type decoder func(it wire.Item, into reflect.Value, path string) error

// decoderOf returns a decoder that refuses whatever it would have to guess at.
// A struct's fields are named by their json tags, and are required unless tagged
// omitzero. It panics on a type that it lacks, when the table of methods is built.
func decoderOf(t reflect.Type) decoder {
	switch t {
	case reflect.TypeFor[value.Value]():
		return decodeValue
	case reflect.TypeFor[point]():
		return decodePoint
	case reflect.TypeFor[integer]():
		return decodeInteger
	}
	switch t.Kind() {
	case reflect.String:
		return decodeText
	case reflect.Bool:
		return decodeBool
	case reflect.Int64, reflect.Float64:
		return decodeNumber
	case reflect.Slice:
		return sliceDecoder(t)
	case reflect.Struct:
		return structDecoder(t)
	case reflect.Pointer:
		decode := decoderOf(t.Elem())
		return func(it wire.Item, into reflect.Value, path string) error {
			into.Set(reflect.New(t.Elem()))
			return decode(it, into.Elem(), path)
		}
	}
	panic("sidecar: no decoder for parameters of type " + t.String())
}

func wrongKind(it wire.Item, path string, want wire.Kind) error {
	return node.ErrInvalid.Errorf("the parameter %q must be %s, not %s", path, want, it.Kind())
}

func decodeValue(it wire.Item, into reflect.Value, path string) error {
	v, err := it.Value()
	switch {
	case errors.Is(err, value.ErrTooLarge):
		return node.ErrTooLarge.Errorf("the parameter %q: %w", path, err)
	case err != nil:
		return node.ErrInvalid.Errorf("the parameter %q: %w", path, err)
	}
	into.SetBytes(v)
	return nil
}

func decodePoint(it wire.Item, into reflect.Value, path string) error {
	var numbers []float64
	var decoded any
	if it.Kind() == wire.Array {
		if err := decodeElements(it, reflect.ValueOf(&numbers).Elem(), path, decodeNumber); err != nil {
			return err
		}
	} else if v, err := it.Value(); err == nil && v.Decode(&decoded) == nil {
		switch vector := decoded.(type) {
		case value.Vec3:
			numbers = vector[:]
		case value.Vec3i:
			numbers = []float64{float64(vector[0]), float64(vector[1]), float64(vector[2])}
		}
	}
	if len(numbers) != len(point{}) {
		return node.ErrInvalid.Errorf("the parameter %q must be a point: three numbers, as [x, y, z]", path)
	}
	into.Set(reflect.ValueOf(point(numbers)))
	return nil
}

func decodeText(it wire.Item, into reflect.Value, path string) error {
	if it.Kind() != wire.Text {
		return wrongKind(it, path, wire.Text)
	}
	text, ok := it.Text()
	if !ok {
		return node.ErrInvalid.Errorf("the parameter %q is not valid UTF-8, or has half of a surrogate pair", path)
	}
	into.SetString(text)
	return nil
}

func decodeBool(it wire.Item, into reflect.Value, path string) error {
	b, ok := it.Bool()
	if !ok {
		return wrongKind(it, path, wire.Bool)
	}
	into.SetBool(b)
	return nil
}

// decodeNumber takes 1.0 for an integer, because some engines have no other way to send one.
func decodeNumber(it wire.Item, into reflect.Value, path string) error {
	if it.Kind() != wire.Number {
		return wrongKind(it, path, wire.Number)
	}
	var n float64
	switch err := it.Decode(&n); {
	case err != nil || math.IsNaN(n) || math.IsInf(n, 0) || into.CanInt() && math.Abs(n) > maxInteger:
		return node.ErrInvalid.Errorf("the parameter %q is out of range", path)
	case into.CanFloat():
		into.SetFloat(n)
	case n != math.Trunc(n):
		return node.ErrInvalid.Errorf("the parameter %q must be a whole number, not %v", path, n)
	default:
		into.SetInt(int64(n))
	}
	return nil
}

// integer is a parameter that is exact over all of int64, as a counter is.
type integer int64

// decodeInteger takes an integer as a value spells it, or a float that is whole and too small to have been rounded.
func decodeInteger(it wire.Item, into reflect.Value, path string) error {
	if n, ok := it.Uint(); ok && n <= math.MaxInt64 {
		into.SetInt(int64(n))
		return nil
	}
	v, err := it.Value()
	if err != nil {
		return node.ErrInvalid.Errorf("the parameter %q must be a whole number that fits in 64 bits: %w", path, err)
	}
	switch head := cborhead.Read(v); {
	case head.IsInt():
		into.SetInt(head.Int())
	case !head.IsFloat():
		return wrongKind(it, path, wire.Number)
	case head.Float() != math.Trunc(head.Float()):
		return node.ErrInvalid.Errorf("the parameter %q must be a whole number, not %v", path, head.Float())
	case math.Abs(head.Float()) >= maxInteger:
		return node.ErrInvalid.Errorf("the parameter %q is a float too large to be exact; send it as an integer that fits in 64 bits", path)
	default:
		into.SetInt(int64(head.Float()))
	}
	return nil
}

func sliceDecoder(t reflect.Type) decoder {
	decode := decoderOf(t.Elem())
	return func(it wire.Item, into reflect.Value, path string) error {
		return decodeElements(it, into, path, decode)
	}
}

func decodeElements(it wire.Item, into reflect.Value, path string, decode decoder) error {
	if it.Kind() != wire.Array {
		return wrongKind(it, path, wire.Array)
	}
	for element := range it.Elements() {
		i := into.Len()
		if i == maxElements {
			return node.ErrTooLarge.Errorf("the parameter %q has more than %d elements, which is the limit; split it", path, maxElements)
		}
		into.Grow(1)
		into.SetLen(i + 1)
		if err := decode(element, into.Index(i), fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

type field struct {
	decode   decoder
	optional bool
	nullable bool // null is a value of its own, not a way to leave the field out
}

func structDecoder(t reflect.Type) decoder {
	visible := slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Anonymous })
	names, fields := make([]string, len(visible)), make([]field, len(visible))
	for i, f := range visible {
		names[i], fields[i].optional = strings.CutSuffix(f.Tag.Get("json"), ",omitzero")
		fields[i].decode, fields[i].nullable = decoderOf(f.Type), f.Type == reflect.TypeFor[value.Value]()
	}
	return func(it wire.Item, into reflect.Value, path string) error {
		if path != "" {
			if it.Kind() != wire.Map {
				return wrongKind(it, path, wire.Map)
			}
			path += "."
		} else if err := checkNamed(it, names); err != nil {
			return err
		}
		var seen uint64
		for name, member := range it.Members() {
			i := slices.Index(names, name)
			switch {
			case i < 0:
				return node.ErrInvalid.Errorf("there is no parameter %.60q%s; %s", path+name, spelling.DidYouMean(name, names), takes(names))
			case seen&(1<<i) != 0:
				return node.ErrInvalid.Errorf("the parameter %q is given twice", path+name)
			}
			seen |= 1 << i
			if f := fields[i]; member.Kind() != wire.Null || !f.optional || f.nullable {
				if err := f.decode(member, into.FieldByIndex(visible[i].Index), path+name); err != nil {
					return err
				}
			}
		}
		for i, f := range fields {
			if !f.optional && seen&(1<<i) == 0 {
				return node.ErrInvalid.Errorf("the parameter %q is missing; %s", path+names[i], takes(names))
			}
		}
		return nil
	}
}

// checkNamed takes null and an empty array for no parameters, as some JSON-RPC libraries spell that.
func checkNamed(params wire.Item, names []string) error {
	switch params.Kind() {
	case wire.Map, wire.Absent, wire.Null:
	case wire.Array:
		for range params.Elements() {
			return node.ErrInvalid.Errorf("parameters go by name in an object, not by position in an array; %s", takes(names))
		}
	default:
		return node.ErrInvalid.Errorf("params must be an object, not %s; %s", params.Kind(), takes(names))
	}
	return nil
}

func takes(names []string) string {
	if len(names) == 0 {
		return "the method takes none"
	}
	return "the parameters are " + strings.Join(names, ", ")
}
