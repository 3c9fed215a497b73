package routes

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// source is a file as UTF-8 with no byte order mark, and where its lines end.
type source struct {
	text     []byte
	newlines []int // offsets, ascending
}

// newSource undoes what editors do to a file when they save it.
func newSource(file []byte) (*source, error) {
	if len(file) > maxFileBytes {
		return nil, refuse(1, "the file is over the limit of %d MiB; check that it is the route table, and shorten it", maxFileBytes>>20)
	}
	text, damaged := file, -1
	if bytes.HasPrefix(file, []byte("\xff\xfe")) || bytes.HasPrefix(file, []byte("\xfe\xff")) {
		var err error
		if text, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(file); err != nil {
			return nil, refuse(1, "the file is not valid UTF-16; save it as UTF-8")
		}
	}
	converted := !bytes.Equal(text, file)
	text = bytes.TrimLeft(text, "\ufeff")
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}

	s := &source{text: slices.Clip(text)}
	for i := 0; i < len(text) && damaged < 0; {
		c, size := utf8.DecodeRune(text[i:])
		switch {
		case c == '\n':
			s.newlines = append(s.newlines, i)
		case c == 0, c == utf8.RuneError && (size == 1 || converted): // the UTF-16 decoder marks damage this way
			damaged = i
		}
		i += size
	}
	if damaged >= 0 {
		return nil, refuse(s.lineAt(damaged), "this line is not UTF-8 text; save the file as UTF-8")
	}
	return s, nil
}

// lineAt returns the number of the line that holds the byte at offset.
func (s *source) lineAt(offset int) int {
	before, _ := slices.BinarySearch(s.newlines, offset)
	return before + 1
}

// line returns the text of line n without the spaces and line end around it.
func (s *source) line(n int) string {
	start, end := 0, len(s.text)
	if n > 1 {
		start = s.newlines[n-2] + 1
	}
	if n <= len(s.newlines) {
		end = s.newlines[n-1]
	}
	return strings.Trim(string(s.text[start:end]), " \t\r")
}
