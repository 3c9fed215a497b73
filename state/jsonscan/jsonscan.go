// Package jsonscan has the two steps of reading JSON that encoding/json cannot be asked for:
// to find the structure of a text without decoding it, and to read a string exactly.
// encoding/json replaces bad UTF-8 and lone surrogates without a word, which would change a key.
//
// It takes any bytes, and reads none past their end.
package jsonscan

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Tokens yields the offset and the bytes of each bracket, comma, colon and string, with its
// quotes. It passes over all else, so what it makes of invalid JSON is of no use but does no harm.
func Tokens(in []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i := 0; i < len(in); i++ {
			start := i
			switch in[i] {
			case '"':
				for i++; i < len(in) && in[i] != '"'; i++ {
					if in[i] == '\\' {
						i++
					}
				}
			case '{', '}', '[', ']', ',', ':':
			default:
				continue
			}
			if !yield(start, in[start:min(i+1, len(in))]) {
				return
			}
		}
	}
}

// Unquoted returns what is between the quotes of a string from Tokens, with its escapes as they are.
func Unquoted(token []byte) []byte { return token[1:max(1, len(token)-1)] }

// ErrNotUTF8 means that a string has bytes that are not text.
var ErrNotUTF8 = errors.New("text is not valid UTF-8; send binary data as bytes")

// Expected returns the error for finding something else at an offset.
func Expected(in []byte, at int, what string) error {
	if at >= len(in) {
		return fmt.Errorf("expected %s, but the JSON ends", what)
	}
	_, size := utf8.DecodeRune(in[at:])
	return fmt.Errorf("expected %s at byte %d of the JSON, found %q", what, at, in[at:at+size])
}

// String reads the string whose opening quote is at an offset, and returns the offset after
// it. The text is part of in if it has no escapes, and is otherwise built in scratch.
func String(in []byte, quote int, scratch *[]byte) (text []byte, next int, err error) {
	*scratch = (*scratch)[:0]
	for start := quote + 1; ; start = next {
		end, bits := start, byte(0)
		for ; end < len(in) && in[end] >= ' ' && in[end] != '"' && in[end] != '\\'; end++ {
			bits |= in[end]
		}
		run := in[start:end]
		switch {
		case bits >= utf8.RuneSelf && !utf8.Valid(run):
			return nil, 0, ErrNotUTF8
		case end == len(in) || in[end] < ' ':
			return nil, 0, Expected(in, end, "a closing quote or an escape")
		case in[end] == '"' && len(*scratch) == 0:
			return run, end + 1, nil
		case in[end] == '"':
			*scratch = append(*scratch, run...)
			return *scratch, end + 1, nil
		}
		var c rune
		if c, next, err = escape(in, end); err != nil {
			return nil, 0, err
		}
		*scratch = utf8.AppendRune(append(*scratch, run...), c)
	}
}

const unitSize = len(`\u0000`)

// escape reads the escape whose backslash is at an offset. A surrogate pair is one escape.
func escape(in []byte, at int) (c rune, next int, err error) {
	if at+1 < len(in) {
		if i := strings.IndexByte(`"\/bfnrt`, in[at+1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), at + 2, nil
		}
	}
	c, ok := codeUnit(in[at:])
	if !ok {
		return 0, 0, Expected(in, at+1, `an escape such as \n or \u00e9`)
	}
	if !utf16.IsSurrogate(c) {
		return c, at + unitSize, nil
	}
	low, _ := codeUnit(in[at+unitSize:])
	if pair := utf16.DecodeRune(c, low); pair != utf8.RuneError {
		return pair, at + 2*unitSize, nil
	}
	return 0, 0, fmt.Errorf(`\u%04x is half of a surrogate pair; send the whole character, or bytes`, c)
}

// codeUnit reads \u and four hexadecimal digits.
func codeUnit(in []byte) (rune, bool) {
	if len(in) < unitSize || !bytes.HasPrefix(in, []byte(`\u`)) {
		return 0, false
	}
	n, err := strconv.ParseUint(string(in[2:unitSize]), 16, 16)
	return rune(n), err == nil
}
