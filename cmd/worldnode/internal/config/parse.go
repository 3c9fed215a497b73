// Package config reads a TOML file whose keys are the names of flags.
//
// Every error starts with its line. None repeats a line, or the value of a flag
// that takes plain text, because that may be an invite and errors end up in logs.
package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/worldnode/worldnode/routes/textfile"
)

const (
	// MaxSize is in bytes. It has room for a hundred of the longest invites.
	MaxSize     = 256 << 10
	maxSettings = 256
)

// Setting is one key = value.
type Setting struct {
	Name  string // as a flag is spelt: in lower case, with hyphens
	Line  int
	value any
}

// Errorf returns an error that starts with the setting's line.
func (s Setting) Errorf(format string, args ...any) error { return errorAt(s.Line, format, args...) }

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}

// Parse returns a file's settings, in order. The file is UTF-8, or UTF-16 with a byte order mark.
func Parse(file []byte) ([]Setting, error) {
	if len(file) > MaxSize {
		return nil, errorAt(1, "the file is over the limit of %d KiB; check that it is the right one", MaxSize>>10)
	}
	text, badLine := textfile.DecodeTOML(file)
	if badLine != 0 {
		return nil, errorAt(badLine, "this is not UTF-8 text; save the file as UTF-8")
	}
	// The syntax tree knows the lines, and the decoder the values.
	keys, settings, err := locate(text)
	if err != nil {
		return nil, err
	}
	var values map[string]any
	if err := toml.Unmarshal(text, &values); err != nil {
		return nil, syntaxError(text, err)
	}
	for i, key := range keys {
		settings[i].value = values[key]
	}
	return settings, nil
}

// locate returns the keys as they are written, and their settings without values.
// It stops at a slip in the syntax, which is for the decoder to report.
func locate(text []byte) (keys []string, settings []Setting, _ error) {
	var p unstable.Parser
	lines := map[string]int{}
	for p.Reset(text); p.NextExpression(); {
		parts := p.Expression().Key()
		parts.Next()
		key := string(parts.Node().Data)
		s := Setting{Name: flagName(key), Line: p.Shape(parts.Node().Raw).Start.Line}
		switch {
		case p.Expression().Kind != unstable.KeyValue:
			return nil, nil, s.Errorf("the file has no sections; remove this heading")
		case !parts.IsLast():
			return nil, nil, s.Errorf("a setting's name has no dots; write it as its flag is written, such as log-level")
		case lines[s.Name] != 0:
			return nil, nil, s.Errorf(`%.40q is already set at line %d; remove one, or give a flag that repeats a list: ["one", "two"]`, s.Name, lines[s.Name])
		case len(settings) == maxSettings:
			return nil, nil, s.Errorf("the file is over the limit of %d settings; check that it is the right one", maxSettings)
		}
		keys, settings, lines[s.Name] = append(keys, key), append(settings, s), s.Line
	}
	return keys, settings, nil
}

func flagName(key string) string {
	return strings.TrimLeft(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "_", "-"), "-")
}

func syntaxError(text []byte, err error) error {
	lines := strings.Split(strings.TrimRight(string(text), " \t\r\n"), "\n")
	n := len(lines) // a file that ends too soon is at fault on its last line
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		row, _ := at.Position()
		n = min(n, max(row, 1))
	}
	if advice := syntaxAdvice(strings.Trim(lines[n-1], " \t\r")); advice != "" {
		return errorAt(n, "this is not valid TOML; %s", advice)
	}
	return errorAt(n, `this is not valid TOML (%.80s); write name = "value", and check the quotes, commas and brackets here and on the line before`,
		strings.TrimPrefix(err.Error(), "toml: "))
}

const backslashAdvice = `put a path that has backslashes in single quotes: 'C:\worlds\new'`

var (
	looseBool = regexp.MustCompile(`^(?i)[\w-]+\s*=\s*(true|false|yes|no|on|off)$`)
	unquoted  = regexp.MustCompile(`^[\w-]+\s*=\s*\[?[^"'\s\[][^"']*$`)
	noEquals  = regexp.MustCompile(`^[\w-]+(\s*:|\s+[^=\s]|$)`)
)

// syntaxAdvice guesses the way out from the look of a line that did not parse, or returns "".
func syntaxAdvice(line string) string {
	switch code, advice := textfile.TOMLAdvice(line); {
	case advice != "":
		return advice
	case strings.Contains(code, `\`):
		return backslashAdvice
	case looseBool.MatchString(code):
		return "write true or false, in lower case"
	case unquoted.MatchString(code):
		return "put the value in quotes"
	case noEquals.MatchString(code):
		return "write = between a name and its value"
	}
	return ""
}
