package wire

import (
	"encoding/json"
	"iter"
	"strconv"

	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/value"
)

// Item is a well-formed part of a message, not yet decoded. It lets a message be
// taken apart alike in both encodings, with every name and text exactly as sent.
// The zero Item is one that is absent.
type Item struct {
	enc Encoding
	raw []byte
}

// Kind is an item's type, as a sentence names it.
type Kind string

// The kinds.
const (
	Absent Kind = "absent"
	Null   Kind = "null"
	Bool   Kind = "a boolean"
	Number Kind = "a number"
	Text   Kind = "text"
	Array  Kind = "an array"
	Map    Kind = "an object"
	Other  Kind = "bytes or a tagged item"
)

// Kind returns the item's type.
func (it Item) Kind() Kind {
	switch {
	case it.raw == nil:
		return Absent
	case it.enc == CBOR:
		return cborKind(it.raw[0])
	}
	return jsonKind(it.raw[0])
}

// Size returns the length of the item's encoding.
func (it Item) Size() int { return len(it.raw) }

// Elements yields an array's elements, or a map's names and values in turn.
// It yields nothing for another kind.
func (it Item) Elements() iter.Seq[Item] {
	return func(yield func(Item) bool) {
		each := func(raw []byte) bool { return yield(Item{it.enc, raw}) }
		switch kind := it.Kind(); {
		case kind != Array && kind != Map:
		case it.enc == CBOR:
			cborElements(it.raw, each)
		default:
			jsonElements(it.raw, each)
		}
	}
}

// Members yields a map's members in the order sent, repeats too. A name that is
// not valid text comes as "". It yields nothing for another kind.
func (it Item) Members() iter.Seq2[string, Item] {
	return func(yield func(string, Item) bool) {
		if it.Kind() != Map {
			return
		}
		name, named := "", false
		for element := range it.Elements() {
			named = !named
			if named {
				name, _ = element.Text()
			} else if !yield(name, element) {
				return
			}
		}
	}
}

// Member returns a map's first member of that name.
func (it Item) Member(name string) Item {
	for other, member := range it.Members() {
		if other == name {
			return member
		}
	}
	return Item{}
}

// Text returns the item if it is text, and valid Unicode.
func (it Item) Text() (text string, ok bool) {
	switch {
	case it.Kind() != Text:
		return "", false
	case it.enc == CBOR:
		return cborText(it.raw)
	}
	return jsonText(it.raw)
}

// Bool returns the item if it is a boolean.
func (it Item) Bool() (b, ok bool) {
	if it.Kind() != Bool {
		return false, false
	}
	return it.raw[0] == cborhead.True || it.raw[0] == 't', true
}

// Uint returns the item if it is spelled as a whole number that is not negative.
func (it Item) Uint() (n uint64, ok bool) {
	if it.Kind() != Number {
		return 0, false
	}
	if it.enc == CBOR {
		h := cborhead.Read(it.raw)
		return h.Arg, h.Major() == cborhead.Uint
	}
	n, err := strconv.ParseUint(string(it.raw), 10, 64)
	return n, err == nil
}

// Value returns the item as a value, which shares no memory with the frame.
func (it Item) Value() (value.Value, error) {
	if it.enc == CBOR {
		return value.FromCBOR(it.raw)
	}
	return value.FromJSON(it.raw)
}

// Decode stores the item in what into points at, by its json tags.
func (it Item) Decode(into any) error {
	if it.enc == CBOR {
		return cborDecoder.Unmarshal(it.raw, into)
	}
	return json.Unmarshal(it.raw, into)
}

// In returns the item in an encoding: its very bytes, if that is its own.
func (it Item) In(e Encoding) ([]byte, error) {
	if e == it.enc {
		return it.raw, nil
	}
	v, err := it.Value()
	if err != nil {
		return nil, err
	}
	return e.appendValue(nil, v), nil
}
