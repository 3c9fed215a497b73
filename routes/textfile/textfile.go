// Package textfile turns the bytes of a file that a person has saved into text.
//
// A file is UTF-8, with or without a byte order mark, or UTF-16 with one, which is what
// PowerShell's > writes. Nothing is guessed: bytes with no mark come back as they are,
// for their parser to refuse if they are not UTF-8. Damaged UTF-16 reads as U+FFFD.
//
// It is under routes because every other layer may import that one.
package textfile

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Decode returns a copy of file as UTF-8, without the mark.
func Decode(file []byte) []byte {
	text, _, _ := transform.Bytes(decoder(), file) // it replaces what it cannot read, and so never fails
	return text
}

// NewReader is Decode for a file too large to hold.
func NewReader(file io.Reader) io.Reader { return transform.NewReader(file, decoder()) }
