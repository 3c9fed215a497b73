package routes

import (
	"slices"
	"strings"

	"github.com/worldnode/worldnode/routes/textfile"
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
	text, badLine := textfile.DecodeTOML(file)
	if badLine != 0 {
		return nil, refuse(badLine, "this line is not UTF-8 text; save the file as UTF-8")
	}
	s := &source{text: slices.Clip(text)}
	for i, c := range text {
		if c == '\n' {
			s.newlines = append(s.newlines, i)
		}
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
