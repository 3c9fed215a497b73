package routes

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/worldnode/worldnode/routes/spelling"
)

var columnNames = []string{"prefix", "key", "channel", "role", "map_scope", "author", "authority", "on_leave", "promotable", "entity_positions", "personal", "read"}

// questions are the columns that every row must have, each with how to answer it.
var questions = []struct{ column, advice string }{
	{"channel", `channel = "realtime", "durable" or "both"`},
	{"role", `role = "peer" or another role, or role = "" for the default`},
	{"map_scope", `map_scope = "" for room-wide keys, or the prefix whose keys live apart in each map`},
	{"author", `author = [] for shared keys, or the prefixes that the owner's id follows`},
}

// openRow is a row whose columns are still being read.
type openRow struct {
	Row
	origin
}

func (r *reader) beginRow(line int) {
	r.rowCount++
	if r.rowCount > maxRows {
		if r.rowCount == maxRows+1 {
			r.add(line, "this is row %d and the limit is %d; cover more keys with shorter prefixes", r.rowCount, maxRows)
		}
		r.skipping = true
		return
	}
	r.row = &openRow{origin: origin{number: r.rowCount, line: line, lines: map[string]int{}, unread: map[string]bool{}}}
}

// endRow adds the open row, if there is one, to the draft.
func (r *reader) endRow() {
	row := r.row
	if row == nil {
		return
	}
	r.row = nil
	name := "the row"
	if row.stem() != "" {
		name += " for " + quote(row.Pattern())
	}
	for _, q := range questions {
		if row.lines[q.column] == 0 && !row.unread[q.column] {
			r.add(row.line, "%s has no %s; add %s", name, q.column, q.advice)
			row.unread[q.column] = true
		}
	}
	r.table.rows = append(r.table.rows, row.Row)
	r.origins = append(r.origins, row.origin)
}

// column reads one field into the open row.
func (r *reader) column(f field) {
	row := r.row
	switch {
	case row == nil: // past the limit on rows
		return
	case !slices.Contains(columnNames, f.name):
		r.unknownColumn(f)
		return
	case row.lines[f.name] != 0:
		r.add(f.line, "%s is already set for this row at line %d; remove one, or start a new row with [[route]]", f.name, row.lines[f.name])
		return
	}
	row.lines[f.name] = f.line
	ok := true
	switch f.name {
	case "prefix":
		row.Prefix, ok = r.text(f, "world:doors:")
	case "key":
		row.Key, ok = r.text(f, "world:motd")
	case "channel":
		row.Channel = r.channel(f)
	case "role":
		row.Role = r.role(f)
	case "map_scope":
		row.MapScope, ok = r.text(f, row.stem())
	case "author":
		row.Author, ok = r.authors(f)
	case "authority":
		row.Authority = r.flag(f)
	case "on_leave":
		row.Keep = r.either(f, "drop", "keep")
	case "promotable":
		row.Promotable = r.flag(f)
	case "personal":
		row.Personal = r.flag(f)
	case "read":
		row.Private = r.either(f, "all", "author")
	case "entity_positions":
		row.Positions, ok = r.text(f, "world:bots:pos:")
	}
	row.unread[f.name] = !ok
}

func (r *reader) unknownColumn(f field) {
	if f.name == "default_role" || f.name == "unrouted" {
		r.add(f.line, "%s is a setting of the whole table, not a column; move it to the top of the file, above the first row", f.name)
		return
	}
	r.add(f.line, "unknown column %s%s; the columns are %s", quote(f.name), spelling.DidYouMean(f.name, columnNames), strings.Join(columnNames, ", "))
	// One slip is one problem: the column that was meant is not also missing.
	if meant := spelling.Closest(f.name, columnNames); meant != "" && r.row.lines[meant] == 0 {
		r.row.unread[meant] = true
	}
}

func (r *reader) channel(f field) (c Channel) {
	if s, ok := r.text(f, "durable"); ok {
		if err := c.UnmarshalText([]byte(s)); err != nil {
			r.add(f.line, "%v", err)
		}
	}
	return c
}

func (r *reader) role(f field) Role {
	s, _ := r.text(f, "peer")
	if fold(s) == "" {
		return None
	}
	role, err := ParseRole(s)
	if err != nil {
		r.add(f.line, `%v, or "" for the default`, err)
	}
	return role
}

func (r *reader) authors(f field) (prefixes []string, ok bool) {
	const advice = `write author = ["prefix:"], or author = [] for shared keys`
	if f.value.Kind != unstable.Array {
		r.add(f.line, "author must be a list, not %s; %s", kindOf(f.value), advice)
		return nil, false
	}
	for it := f.value.Children(); it.Next(); {
		if it.Node().Kind != unstable.String {
			r.add(f.line, "author lists %s where a quoted prefix should be; %s", kindOf(it.Node()), advice)
			return nil, false
		}
		prefixes = append(prefixes, string(it.Node().Data))
	}
	return prefixes, true
}
