// Package cborhead reads and writes the head that opens every CBOR item (RFC 8949, section 3).
//
// It is for code that walks CBOR without decoding it, which the CBOR library has no call for.
package cborhead

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"
)

// The major types, as the top three bits of an item's first byte.
const (
	Uint byte = iota << 5
	Negative
	Bytes
	Text
	Array
	Map
	Tag
	Simple
)

// Whole first bytes of major type Simple.
const (
	False   = 0xf4
	True    = 0xf5
	Null    = 0xf6
	Float16 = 0xf9
	Float32 = 0xfa
	Float64 = 0xfb
	Break   = 0xff
)

// Head is an item's first byte and the argument that follows it.
type Head struct {
	Code byte   // the first byte
	Arg  uint64 // a number, length, tag or float's bits; 0 for an indefinite length
	Size int    // bytes taken by the head; 0 if it is cut short or malformed
}

// Read returns the head that b starts with. It takes any bytes, and reads none past their end.
func Read(b []byte) Head {
	if len(b) == 0 {
		return Head{}
	}
	code := b[0]
	switch info := code & 31; {
	case info < 24:
		return Head{code, uint64(info), 1}
	case info == 24 && len(b) >= 2:
		return Head{code, uint64(b[1]), 2}
	case info == 25 && len(b) >= 3:
		return Head{code, uint64(binary.BigEndian.Uint16(b[1:])), 3}
	case info == 26 && len(b) >= 5:
		return Head{code, uint64(binary.BigEndian.Uint32(b[1:])), 5}
	case info == 27 && len(b) >= 9:
		return Head{code, binary.BigEndian.Uint64(b[1:]), 9}
	case info == 31 && code >= Bytes && code < Tag: // only strings, arrays and maps may have no length
		return Head{code, 0, 1}
	}
	return Head{Code: code}
}

// Major returns the major type.
func (h Head) Major() byte { return h.Code & 0xe0 }

// Indefinite reports whether the item runs until a Break.
func (h Head) Indefinite() bool { return h.Code&31 == 31 }

// IsInt reports whether the item is an integer of either sign.
func (h Head) IsInt() bool { return h.Code < Bytes }

// IsFloat reports whether the item is a float of any width.
func (h Head) IsFloat() bool { return h.Code >= Float16 && h.Code <= Float64 }

// Int returns the number in an integer's head whose Arg is at most MaxInt64.
func (h Head) Int() int64 {
	if h.Major() == Negative {
		return ^int64(h.Arg)
	}
	return int64(h.Arg)
}

// Float returns the number in a float's head, or the double nearest an integer's.
func (h Head) Float() float64 {
	switch h.Code {
	case Float16:
		return float64(float16.Frombits(uint16(h.Arg)).Float32())
	case Float32:
		return float64(math.Float32frombits(uint32(h.Arg)))
	case Float64:
		return math.Float64frombits(h.Arg)
	}
	return float64(h.Int())
}

// Shortest returns the deterministic head of anything but a float.
func Shortest(major byte, arg uint64) Head {
	switch {
	case arg < 24:
		return Head{major | byte(arg), arg, 1}
	case arg <= math.MaxUint8:
		return Head{major | 24, arg, 2}
	case arg <= math.MaxUint16:
		return Head{major | 25, arg, 3}
	case arg <= math.MaxUint32:
		return Head{major | 26, arg, 5}
	}
	return Head{major | 27, arg, 9}
}

// OfInt returns the deterministic head of an integer.
func OfInt(n int64) Head {
	if n < 0 {
		return Shortest(Negative, uint64(^n))
	}
	return Shortest(Uint, uint64(n))
}

// OfFloat returns the narrowest float that is exactly f. All NaNs are one.
func OfFloat(f float64) Head {
	if math.IsNaN(f) {
		return Head{Float16, 0x7e00, 3}
	}
	single := float32(f)
	if float64(single) != f {
		return Head{Float64, math.Float64bits(f), 9}
	}
	if half := float16.Fromfloat32(single); half.Float32() == single {
		return Head{Float16, uint64(half.Bits()), 3}
	}
	return Head{Float32, uint64(math.Float32bits(single)), 5}
}

// Append adds the head's bytes to dst.
func (h Head) Append(dst []byte) []byte {
	dst = append(dst, h.Code)
	for shift := 8 * (h.Size - 2); shift >= 0; shift -= 8 {
		dst = append(dst, byte(h.Arg>>shift))
	}
	return dst
}

// Skip returns what follows the first item of b, which must be well-formed.
func Skip(b []byte) []byte {
	for pending := uint64(1); pending > 0; pending-- {
		h := Read(b)
		b = b[h.Size:]
		switch major := h.Major(); {
		case h.Indefinite():
			for b[0] != Break {
				b = Skip(b)
			}
			b = b[1:]
		case major == Bytes, major == Text:
			b = b[h.Arg:]
		case major == Array:
			pending += h.Arg
		case major == Map:
			pending += 2 * h.Arg
		case major == Tag:
			pending++
		}
	}
	return b
}
