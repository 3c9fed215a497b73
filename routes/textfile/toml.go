package textfile

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// DecodeTOML is Decode for a file whose errors name a line. badLine is the first that is not text, or 0.
func DecodeTOML(file []byte) (text []byte, badLine int) {
	text = Decode(file)
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	damage := "\x00"
	if !utf8.Valid(file) {
		damage += "\ufffd" // which matches bad UTF-8 too. In sound UTF-8 it is a character like any other.
	}
	if at := bytes.IndexAny(text, damage); at >= 0 {
		return nil, 1 + bytes.Count(text[:at], []byte("\n"))
	}
	return text, 0
}

// TOMLAdvice is for a line that did not parse. It returns the line without its comment, and
// the way out if it has one of the slips that come from pasting or from another language.
func TOMLAdvice(line string) (code, advice string) {
	code, _, _ = strings.Cut(line, "#")
	switch code = strings.Trim(code, " \t"); {
	case strings.HasPrefix(code, "//"), strings.HasPrefix(code, ";"):
		advice = "start a comment with #"
	case strings.HasPrefix(code, "```"):
		advice = "remove the Markdown fences (the lines of backticks), which were copied with the example"
	case strings.ContainsAny(code, "“”„‘’«»"):
		advice = `replace the curly (smart) quotes with straight ones: "`
	case strings.ContainsFunc(code, func(c rune) bool { return c != '\t' && !unicode.IsPrint(c) }):
		advice = "remove the invisible character, or type a plain space in its place"
	}
	return code, advice
}
