package routes

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/worldnode/worldnode/routes/spelling"
)

var settingNames = []string{"default_role", "unrouted", "route"}

// Parse reads a table from TOML: UTF-8, or UTF-16 with a byte order mark, at
// most 1 MiB. The error is an *Error with every problem found; only a slip in
// the TOML syntax hides the problems after it. Parse does not keep text.
func Parse(text []byte) (*Table, error) {
	src, err := newSource(text)
	if err != nil {
		return nil, err
	}
	r := reader{draft: draft{table: &Table{defaultRole: Peer}}, src: src, settings: map[string]int{}}
	var p unstable.Parser
	p.Reset(src.text)
	empty := true
	for !r.overflow && p.NextExpression() {
		empty = false
		switch e := p.Expression(); {
		case e.Kind != unstable.KeyValue:
			r.header(e)
		case r.row != nil:
			r.column(r.field(e))
		case !r.skipping:
			r.setting(r.field(e))
		}
	}
	switch err := p.Error(); {
	case err != nil:
		r.syntaxError(err) // the open row is cut short, so it is not judged
	case empty:
		r.add(1, `the file is empty; add a [[route]] row, or write unrouted = "realtime" for a table with no rows`)
	default:
		r.endRow()
	}
	return r.finish()
}

// reader turns TOML expressions into a draft. It walks the syntax tree, rather
// than unmarshal, to know the line of everything and to carry on after a problem.
type reader struct {
	draft
	src      *source
	settings map[string]int // the line of each top-level name seen

	row      *openRow // the row being read, if any
	rowCount int
	skipping bool // under a header that was refused
}

// field is one name = value. Its value is valid until the parser moves on.
type field struct {
	name  string
	line  int
	value *unstable.Node
}

func (r *reader) field(e *unstable.Node) field {
	name, line := r.name(e)
	return field{name, line, e.Value()}
}

// name returns the name, dots included, of a header or field, and its line.
func (r *reader) name(e *unstable.Node) (name string, line int) {
	var parts []string
	for it := e.Key(); it.Next(); {
		parts = append(parts, string(it.Node().Data))
		line = r.src.lineAt(int(it.Node().Raw.Offset))
	}
	return strings.Join(parts, "."), line
}

// header reads [name] or [[name]]. A near miss for [[route]] is refused, but its
// row is still read, so that the row's own problems come in the same answer.
func (r *reader) header(e *unstable.Node) {
	r.endRow()
	name, line := r.name(e)
	switch {
	case name == "route" && e.Kind == unstable.Table:
		r.add(line, "[route] needs double brackets; write [[route]] above each row")
	case name == "route" && r.settings["route"] != 0:
		r.add(line, "[[route]] cannot add to the route = [...] list at line %d; write all rows in one of the two ways", r.settings["route"])
	case name == "route":
	case spelling.Closest(name, []string{"route"}) != "" && !strings.Contains(name, "."):
		r.add(line, "unknown table %s (did you mean [[route]]?); write [[route]] above each row", quote(name))
	default:
		r.add(line, "unknown table %s; write [[route]] above each row, and settings at the top of the file with no header", quote(name))
		r.skipping = true
		return
	}
	r.beginRow(line)
}

// setting reads a field that comes before the first header.
func (r *reader) setting(f field) {
	if first := r.settings[f.name]; first != 0 {
		r.add(f.line, "%s is already set at line %d; remove one", f.name, first)
		return
	}
	switch f.name {
	case "default_role":
		r.defaultRoleLine = f.line
		if s, ok := r.text(f, "peer"); ok {
			if role, err := ParseRole(s); err != nil {
				r.add(f.line, "default_role: %v", err)
			} else {
				r.table.defaultRole = role
			}
		}
	case "unrouted":
		r.table.reject = r.either(f, "realtime", "reject")
	case "route":
		r.inlineRows(f)
	default:
		if slices.Contains(columnNames, f.name) {
			r.add(f.line, "%s is a column and belongs in a row; write [[route]] above it", f.name)
		} else {
			r.add(f.line, "unknown setting %s%s; the settings are default_role and unrouted", quote(f.name), spelling.DidYouMean(f.name, settingNames))
		}
		return
	}
	r.settings[f.name] = f.line
}

// inlineRows reads route = [{...}, {...}].
func (r *reader) inlineRows(f field) {
	const advice = "write route = [{...}, {...}], or [[route]] above each row"
	if f.value.Kind != unstable.Array {
		r.add(f.line, "route must be a list of rows, not %s; %s", kindOf(f.value), advice)
		return
	}
	for rows := f.value.Children(); rows.Next(); {
		row := rows.Node()
		if row.Kind != unstable.InlineTable {
			r.add(f.line, "route lists %s where a row should be; %s", kindOf(row), advice)
			continue
		}
		r.beginRow(r.src.lineAt(int(row.Raw.Offset)))
		for columns := row.Children(); columns.Next(); {
			r.column(r.field(columns.Node()))
		}
		r.endRow()
	}
}

// text returns the field's value if it is a string, and reports it if not.
func (r *reader) text(f field, example string) (string, bool) {
	if f.value.Kind != unstable.String {
		r.add(f.line, "%s must be text in quotes, not %s; write, for example, %s = %q", f.name, kindOf(f.value), f.name, example)
		return "", false
	}
	return string(f.value.Data), true
}

// either reads a field that holds one of two words, and reports whether it is
// the second.
func (r *reader) either(f field, first, second string) bool {
	s, ok := r.text(f, second)
	if ok && fold(s) != first && fold(s) != second {
		r.add(f.line, "%s cannot be %s%s; write %q or %q", f.name, quote(s), spelling.DidYouMean(s, []string{first, second}), first, second)
	}
	return fold(s) == second
}

func (r *reader) flag(f field) bool {
	if f.value.Kind != unstable.Bool {
		r.add(f.line, "%s must be true or false, not %s; write %s = true, with no quotes", f.name, kindOf(f.value), f.name)
		return false
	}
	return string(f.value.Data) == "true"
}

// kindOf describes a value of the wrong type.
func kindOf(n *unstable.Node) string {
	switch n.Kind {
	case unstable.String:
		return "the text " + quote(string(n.Data))
	case unstable.Bool:
		return string(n.Data)
	case unstable.Integer, unstable.Float:
		return "a number"
	case unstable.Array:
		return "a list"
	case unstable.InlineTable:
		return "a table"
	default:
		return "a date or time"
	}
}
