// Package value is what a key holds: one item of deterministic CBOR, with a
// JSON spelling that loses nothing.
//
// Every value has exactly one encoding, so two values are equal when their
// bytes are. docs/reference/values.md describes the kinds and both spellings.
package value

import (
	"bytes"

	"github.com/worldnode/worldnode/state/cborhead"
)

// MaxSize is the largest value allowed, in bytes of its stored CBOR.
const MaxSize = 256 << 10

const (
	// maxDepth is how many arrays, maps and unknown tags may enclose one
	// another. Links and the tagged types do not count.
	maxDepth = 32

	// maxInput bounds what FromCBOR and FromJSON read. It leaves room for the
	// JSON of any value: the worst, an array of empty byte strings, is 14 times
	// its stored size.
	maxInput = 16 * MaxSize
)

// Value is one item of deterministic CBOR. It is never modified once made, so
// it may be shared freely. A nil Value means "no value", which is not null.
//
// As a struct field, in JSON and in CBOR alike, a Value stays nil when the field
// is absent and holds null when it is null. Tag the field omitzero to leave out
// a nil Value when encoding; the CBOR encoder ignores omitempty on this type.
type Value []byte

// String returns v as JSON.
func (v Value) String() string { return string(v.AppendJSON(nil)) }

// MarshalJSON returns v as JSON, or null if v is nil.
func (v Value) MarshalJSON() ([]byte, error) {
	if v == nil {
		return []byte("null"), nil
	}
	if err := Check(v); err != nil {
		return nil, err
	}
	out, _ := appendItem(make([]byte, 0, 2*len(v)+16), v)
	return out, nil
}

// UnmarshalJSON sets v to the result of [FromJSON].
func (v *Value) UnmarshalJSON(b []byte) error {
	parsed, err := FromJSON(b)
	if err == nil {
		*v = parsed
	}
	return err
}

// MarshalCBOR returns v's own bytes, which must not be modified, or null if v
// is nil.
func (v Value) MarshalCBOR() ([]byte, error) {
	if v == nil {
		return []byte{cborhead.Null}, nil
	}
	if err := Check(v); err != nil {
		return nil, err
	}
	return v, nil
}

// UnmarshalCBOR sets v to the result of [FromCBOR]. That may re-encode b, so
// bytes under a signature belong in a byte string, tested with [Check].
func (v *Value) UnmarshalCBOR(b []byte) error {
	parsed, err := FromCBOR(b)
	if err == nil {
		*v = parsed
	}
	return err
}

// own returns a copy of b with no spare capacity for an append to write into.
func own(b []byte) Value { return bytes.Clone(b)[:len(b):len(b)] }
