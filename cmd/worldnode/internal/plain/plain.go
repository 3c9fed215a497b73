// Package plain makes other people's text safe to show in a terminal: nothing
// that it returns moves the cursor, starts an escape sequence or reorders a line.
package plain

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func unsafe(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Text returns s as one line, with Go escapes for what is unsafe.
func Text(s string) string {
	var b strings.Builder
	for _, r := range s { // invalid UTF-8 becomes U+FFFD
		if unsafe(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Word returns s as it is if it reads as one word, and otherwise quoted, so
// that no two strings look the same.
func Word(s string) string {
	if s != "" && utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool {
		return r == ' ' || r == '"' || !unicode.IsPrint(r)
	}) {
		return s
	}
	return strconv.Quote(s)
}

// JSON returns compact JSON with the same meaning, and \u escapes for what is unsafe.
func JSON(compact string) string {
	if !strings.ContainsFunc(compact, unsafe) {
		return compact
	}
	var b strings.Builder
	for _, r := range compact {
		if unsafe(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
