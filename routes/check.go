package routes

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
	"unicode"
)

// draft is a table on its way in, from text or from a peer. Both pass through
// finish, so no member can hold a table that another would refuse.
type draft struct {
	report
	table   *Table
	origins []origin // one for each of table.rows

	defaultRoleLine int
}

// origin says where a row came from. Only number is set for a decoded row.
type origin struct {
	number int            // counts rows from 1
	line   int            // where the row starts
	lines  map[string]int // where each column that was written is
	// unread holds the columns that were missing or unreadable. They have been
	// reported, so no check may draw conclusions from their zero values.
	unread map[string]bool
}

// at names the place of one of the row's columns, for a message about another row.
func (o *origin) at(column string) string {
	if o.line == 0 {
		return fmt.Sprintf("row %d", o.number)
	}
	return fmt.Sprintf("line %d", cmp.Or(o.lines[column], o.line))
}

// fault reports a problem with one column of a row.
func (d *draft) fault(o *origin, column, format string, args ...any) {
	if o.line == 0 {
		format = o.at(column) + ": " + format
	}
	d.add(cmp.Or(o.lines[column], o.line), format, args...)
}

// finish checks the draft and returns it as a table, unless anything at all has
// been reported.
func (d *draft) finish() (*Table, error) {
	t := d.table
	if t.defaultRole == ReadOnly {
		d.add(d.defaultRoleLine, `default_role cannot be "read-only", because read-only members write nothing durable; use "peer" or above`)
	}
	// Only rows with a sound prefix or key are compared with one another.
	indexed := make(map[*Row]*origin, len(t.rows))
	for i := range t.rows {
		row, o := &t.rows[i], &d.origins[i]
		d.checkChannel(row, o)
		if d.indexName(row, o, indexed) {
			indexed[row] = o
			d.indexScope(row, o)
			d.indexAuthors(row, o)
		}
	}
	positioned := map[string]*origin{}
	for i := range t.rows {
		if row := &t.rows[i]; indexed[row] != nil {
			d.checkAgainstOthers(row, indexed)
			d.checkPositions(row, indexed[row], positioned)
			d.checkPersonal(row, indexed[row])
			d.checkPrivate(row, indexed[row])
			t.private = t.private || row.Private
		}
	}
	if t.encoded = t.encode(t.rows); len(t.encoded) > maxEncodedBytes {
		i := sort.Search(len(t.rows), func(i int) bool { return len(t.encode(t.rows[:i+1])) > maxEncodedBytes })
		d.fault(&d.origins[i], "", "this row takes the encoded table past its limit of %d KiB; use fewer or shorter prefixes", maxEncodedBytes>>10)
	}
	if err := d.err(); err != nil {
		return nil, err
	}
	return t, nil
}

// checkChannel refuses the columns that make no sense on the row's channel.
func (d *draft) checkChannel(row *Row, o *origin) {
	if row.Channel == Durable && (row.Keep || o.lines["on_leave"] != 0) {
		d.fault(o, "on_leave", "on_leave means nothing on a durable row, whose keys outlive their writer even when demoted; remove it")
	}
	if row.Promotable || o.lines["promotable"] != 0 {
		switch row.Channel {
		case Durable:
			d.fault(o, "promotable", "promotable means nothing on a durable row, whose keys can always be demoted and promoted; remove it")
		case Both:
			d.fault(o, "promotable", `promotable means nothing on a "both" row, whose keys are on both channels already; remove it`)
		}
	}
	switch {
	case row.Role != ReadOnly:
	case row.Channel&Durable != 0:
		d.fault(o, "role", `role cannot be "read-only" on a %q row, because read-only members write nothing durable; use "peer" or above`, row.Channel)
	case row.Promotable:
		d.fault(o, "role", `role cannot be "read-only" on a promotable row, because read-only members write nothing durable; use "", which lets any member write and default_role promote`)
	}
}

// checkText reports whether s is fit to be a prefix or key. What it refuses does
// not depend on a Unicode version, since members on all builds must agree.
func (d *draft) checkText(o *origin, column, s string) bool {
	switch {
	case len(s) > maxPrefixBytes:
		d.fault(o, column, "%s %s is %d bytes and the limit is %d; shorten it", column, quote(s), len(s), maxPrefixBytes)
	case strings.ContainsFunc(s, unicode.IsControl):
		d.fault(o, column, `%s %s has a control character; remove it, or write \\ for a backslash`, column, quote(s))
	case strings.Trim(s, " \u00a0") != s:
		d.fault(o, column, "%s %s starts or ends with a space; remove the space", column, quote(s))
	case strings.HasSuffix(s, "*") && column == "key":
		d.fault(o, column, "key %s ends in *, but a key matches only itself; write prefix = %s", quote(s), quote(strings.TrimRight(s, "*")))
	case strings.HasSuffix(s, "*") && strings.TrimRight(s, "*") != "":
		d.fault(o, column, "%s %s ends in *, but a prefix already matches whatever follows it; write %s", column, quote(s), quote(strings.TrimRight(s, "*")))
	case strings.HasSuffix(s, "*"):
		d.fault(o, column, `%s %s is not a wildcard; write the text that the keys start with, such as "world:"`, column, quote(s))
	default:
		return true
	}
	return false
}

// indexName enters the row under its prefix or key, and reports whether it could.
func (d *draft) indexName(row *Row, o *origin, indexed map[*Row]*origin) bool {
	hasPrefix := row.Prefix != "" || o.lines["prefix"] != 0
	hasKey := row.Key != "" || o.lines["key"] != 0
	column := "prefix"
	if hasKey {
		column = "key"
	}
	switch {
	case hasPrefix && hasKey:
		d.fault(o, "key", "the row has both prefix and key; keep one of them, or start a new row with [[route]]")
		return false
	case o.unread["prefix"] || o.unread["key"]:
		return false
	case !hasPrefix && !hasKey:
		d.fault(o, "", `the row has neither prefix nor key; add prefix = "..." for a family of keys or key = "..." for one`)
		return false
	case row.stem() == "":
		d.fault(o, column, `%s is empty; write one such as "world:doors:" (the unrouted setting governs keys that match no row)`, column)
		return false
	case !d.checkText(o, column, row.stem()):
		return false
	}
	node := d.table.index.insert(row.stem())
	slot := &node.prefix
	if hasKey {
		slot = &node.key
	}
	if first := *slot; first != nil {
		d.fault(o, column, "%s %s is already routed at %s; remove one of the two rows", column, quote(row.stem()), indexed[first].at(column))
		return false
	}
	*slot = row
	return true
}

func (d *draft) indexScope(row *Row, o *origin) {
	if row.MapScope == "" || !d.checkText(o, "map_scope", row.MapScope) {
		return
	}
	if !strings.HasPrefix(row.stem(), row.MapScope) {
		d.fault(o, "map_scope", `map_scope %s does not cover all the keys of %s; write %s or a start of it, or "" for room-wide keys`,
			quote(row.MapScope), quote(row.Pattern()), quote(row.stem()))
		return
	}
	node := d.table.index.insert(row.MapScope)
	node.scope = cmp.Or(node.scope, row)
}

func (d *draft) indexAuthors(row *Row, o *origin) {
	if len(row.Author) > maxAuthors {
		d.fault(o, "author", "author has %d prefixes and the limit is %d; split the row", len(row.Author), maxAuthors)
		return
	}
	for i, author := range row.Author {
		coversAll := strings.HasPrefix(row.stem(), author)
		coversSome := row.Key == "" && strings.HasPrefix(author, row.Prefix)
		switch {
		case author == "":
			d.fault(o, "author", "author has an empty prefix; write author = [] for shared keys")
		case !d.checkText(o, "author", author):
		case !coversAll && !coversSome:
			d.fault(o, "author", "author prefix %s matches no key of %s; write the part of the key that comes before the member's id, or [] for shared keys",
				quote(author), quote(row.Pattern()))
		case !strings.HasSuffix(author, ":"):
			d.fault(o, "author", `author prefix %s must end in ":", because the member's id is the segment after it; write %s`, quote(author), quote(author+":"))
		case slices.Contains(row.Author[:i], author):
			d.fault(o, "author", "author prefix %s is listed twice; remove one", quote(author))
		default:
			node := d.table.index.insert(author)
			node.author = cmp.Or(node.author, row)
		}
	}
}

// checkAgainstOthers refuses a row that says one thing while Resolve, which
// heeds the scopes and authors of all rows, would do another.
func (d *draft) checkAgainstOthers(row *Row, indexed map[*Row]*origin) {
	o, stem := indexed[row], row.stem()
	m := d.table.index.lookup(stem)
	if m.scope != nil && row.MapScope == "" && !o.unread["map_scope"] {
		d.fault(o, "map_scope", `map_scope = "" calls the keys of %s room-wide, but the map_scope at %s covers them; write map_scope = %s, or move the keys out from under it`,
			quote(row.Pattern()), indexed[m.scope].at("map_scope"), quote(m.scope.MapScope))
	}
	if m.author == nil {
		return
	}
	author, rest := stem[:m.authorLen], stem[m.authorLen:]
	switch {
	case strings.HasPrefix(rest, ":") || (rest == "" && row.Key != ""):
		d.fault(o, "author", "%s has no member's id after the author prefix %s at %s, so nobody could write it; change one of the two",
			quote(row.Pattern()), quote(author), indexed[m.author].at("author"))
	case len(row.Author) == 0 && !o.unread["author"]:
		d.fault(o, "author", "author = [] calls the keys of %s shared, but the author prefix at %s covers them; write author = [%s], or move the keys out from under it",
			quote(row.Pattern()), indexed[m.author].at("author"), quote(author))
	}
}

// checkPositions refuses a row of entities whose positions have no row to themselves.
func (d *draft) checkPositions(row *Row, o *origin, taken map[string]*origin) {
	const column = "entity_positions"
	if row.Positions == "" || !d.checkText(o, column, row.Positions) {
		return
	}
	switch named := d.table.index.lookup(row.Positions).prefix; {
	case row.Key != "":
		d.fault(o, column, "%s needs a row with a prefix, because an entity and its position are paired by what follows it", column)
	case named == nil || named.Prefix != row.Positions:
		d.fault(o, column, "%s %s is not the prefix of any row; add a row for the positions, or name this row's own prefix if its values hold them", column, quote(row.Positions))
	case named != row && named.Positions != "":
		d.fault(o, column, "%s %s names a row that has entities of its own; give the positions a row to themselves", column, quote(row.Positions))
	case taken[row.Positions] != nil:
		d.fault(o, column, "%s %s is already named at %s; give each row of entities its own", column, quote(row.Positions), taken[row.Positions].at(column))
	}
	taken[row.Positions] = cmp.Or(taken[row.Positions], o)
}

// checkPersonal refuses a personal row whose keys have no segment in which to name a member.
func (d *draft) checkPersonal(row *Row, o *origin) {
	switch {
	case !row.Personal:
	case row.Key != "":
		d.fault(o, "personal", "personal needs a row with a prefix, because the member's id is the segment after it; remove it")
	case !strings.HasSuffix(row.Prefix, ":"):
		d.fault(o, "personal", `personal needs a prefix that ends in ":", because the member's id is the segment after it; write prefix = %s`, quote(row.Prefix+":"))
	}
}

// checkPrivate refuses a private row that has keys with no place for their reader's id.
func (d *draft) checkPrivate(row *Row, o *origin) {
	switch {
	case !row.Private || row.Personal || o.unread["author"] || d.table.index.lookup(row.stem()).author != nil:
	case row.Key != "" || !strings.HasSuffix(row.Prefix, ":"):
		d.fault(o, "read", `read = "author" needs a member's id in every key of %s; give the row a prefix that ends in ":", and list that in author`, quote(row.Pattern()))
	default:
		d.fault(o, "read", `read = "author" needs a member's id in every key of %s; write author = [%s], or personal = true if the simulator deals the values`,
			quote(row.Pattern()), quote(row.Prefix))
	}
}
