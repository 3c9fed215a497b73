package routes

import (
	"errors"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/worldnode/worldnode/routes/textfile"
)

var (
	bareWord  = regexp.MustCompile(`^(\w+)\s*=\s*([A-Za-z][\w:-]*)$`)
	colonPair = regexp.MustCompile(`^\w+\s*:`)
)

// syntaxError reports text that is not TOML.
func (r *reader) syntaxError(err error) {
	offset := len(r.src.text)
	if pe, ok := errors.AsType[*unstable.ParserError](err); ok {
		// The highlight is a slice of the text, so their capacities end together.
		offset = max(0, cap(r.src.text)-cap(pe.Highlight))
	}
	// A file that ends too soon is at fault on its last line, not after it.
	offset = min(offset, len(strings.TrimRight(string(r.src.text), " \t\r\n")))
	n := r.src.lineAt(offset)
	line := r.src.line(n)
	if advice := syntaxAdvice(line); advice != "" {
		r.add(n, "%s is not valid TOML; %s", quote(line), advice)
		return
	}
	r.add(n, `%s is not valid TOML (%.200v); write [[route]] or name = "value", and check the quotes, commas and brackets here and on the line before`, quote(line), err)
}

// syntaxAdvice guesses the way out from the look of a line that did not parse.
// It returns "" if it has no guess.
func syntaxAdvice(line string) string {
	code, advice := textfile.TOMLAdvice(line)
	switch pair := bareWord.FindStringSubmatch(code); {
	case advice != "":
		return advice
	case pair != nil && (pair[1] == "authority" || pair[1] == "promotable"):
		return "write true or false, in lower case"
	case pair != nil && pair[1] == "author":
		return "write a list of quoted prefixes: author = [" + quote(pair[2]) + "]"
	case pair != nil:
		return "put the value in quotes: " + quote(pair[2])
	case colonPair.MatchString(code):
		return "write = between a name and its value"
	case strings.HasPrefix(code, "{"):
		return "write the table as TOML, not JSON, with [[route]] above each row"
	}
	return ""
}
