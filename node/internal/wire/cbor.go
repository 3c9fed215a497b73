package wire

import (
	"unicode/utf8"

	"github.com/worldnode/worldnode/state/cborhead"
)

// The functions that read here take CBOR that is known to be well-formed.

// selfDescribed is the tag that some encoders put before a message, to say that it is CBOR.
const selfDescribed = "\xd9\xd9\xf7"

func cborKind(first byte) Kind {
	switch h := (cborhead.Head{Code: first}); {
	case h.IsInt(), h.IsFloat():
		return Number
	case h.Major() == cborhead.Text:
		return Text
	case h.Major() == cborhead.Array:
		return Array
	case h.Major() == cborhead.Map:
		return Map
	case first == cborhead.False, first == cborhead.True:
		return Bool
	case first == cborhead.Null:
		return Null
	}
	return Other
}

func cborElements(raw []byte, yield func([]byte) bool) {
	for raw = raw[cborhead.Read(raw).Size:]; len(raw) > 0 && raw[0] != cborhead.Break; {
		rest := cborhead.Skip(raw)
		if !yield(raw[:len(raw)-len(rest)]) {
			return
		}
		raw = rest
	}
}

func cborText(raw []byte) (string, bool) {
	h := cborhead.Read(raw)
	if h.Indefinite() {
		var text string
		err := cborDecoder.Unmarshal(raw, &text)
		return text, err == nil
	}
	text := raw[h.Size:]
	if !utf8.Valid(text) {
		return "", false
	}
	return string(text), true
}
