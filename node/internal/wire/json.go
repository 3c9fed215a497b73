package wire

import (
	"bytes"
	"unicode/utf8"

	"github.com/worldnode/worldnode/state/jsonscan"
)

// The functions that read here take JSON that has passed json.Valid.

func jsonKind(first byte) Kind {
	switch first {
	case 'n':
		return Null
	case 't', 'f':
		return Bool
	case '"':
		return Text
	case '[':
		return Array
	case '{':
		return Map
	}
	return Number
}

// jsonElements cuts an array or object at its own commas and colons.
func jsonElements(raw []byte, yield func([]byte) bool) {
	start, depth := 1, 0
	for i, token := range jsonscan.Tokens(raw) {
		switch token[0] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case ',', ':':
			if depth > 1 {
				continue
			}
			if !yield(bytes.TrimSpace(raw[start:i])) {
				return
			}
			start = i + 1
		}
	}
	if last := bytes.TrimSpace(raw[start : len(raw)-1]); len(last) > 0 {
		yield(last)
	}
}

func jsonText(raw []byte) (string, bool) {
	var scratch []byte
	text, _, err := jsonscan.String(raw, 0, &scratch)
	return string(text), err == nil
}

func appendJSONText(dst []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf {
			quoted, _ := marshalJSON(text) // a string always encodes
			return append(dst, quoted...)
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}
