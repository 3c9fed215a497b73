package wire

import (
	"bytes"
	"encoding/json"
	"iter"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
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
	for i := 1; i < len(raw)-1; i++ {
		switch raw[i] {
		case '"':
			for i++; raw[i] != '"'; i++ {
				if raw[i] == '\\' {
					i++
				}
			}
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case ',', ':':
			if depth > 0 {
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

// jsonText refuses what encoding/json would turn into U+FFFD.
func jsonText(raw []byte) (string, bool) {
	if !utf8.Valid(raw) {
		return "", false
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1]), true
	}
	for r := range escapedRunes(raw) {
		if utf16.IsSurrogate(r) {
			return "", false
		}
	}
	var text string
	err := json.Unmarshal(raw, &text)
	return text, err == nil
}

// escapedRunes yields what each \u escape stands for, with a surrogate pair as one rune.
func escapedRunes(raw []byte) iter.Seq[rune] {
	return func(yield func(rune) bool) {
		for at := bytes.IndexByte(raw, '\\'); at >= 0; at = bytes.IndexByte(raw, '\\') {
			r, ok := escapedUnit(raw[at:])
			raw = raw[at+2:]
			if !ok {
				continue
			}
			if low, ok := escapedUnit(raw[4:]); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
				r, raw = utf16.DecodeRune(r, low), raw[10:]
			}
			if !yield(r) {
				return
			}
		}
	}
}

func escapedUnit(raw []byte) (rune, bool) {
	if !bytes.HasPrefix(raw, []byte(`\u`)) {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(raw[2:6]), 16, 16)
	return rune(unit), err == nil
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
