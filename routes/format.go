package routes

import (
	"fmt"
	"strconv"
	"strings"
)

// TOML returns text that Parse reads back to an equal table. The comments of
// the original file are not part of a table, so they are not in it.
func (t *Table) TOML() string {
	// Go's quoting is TOML's for any text that passed checkText: the escapes in
	// which they differ stand for control characters and invalid UTF-8.
	var b strings.Builder
	unrouted := "realtime"
	if t.reject {
		unrouted = "reject"
	}
	fmt.Fprintf(&b, "default_role = %q\nunrouted = %q\n", t.defaultRole, unrouted)
	for _, row := range t.rows {
		column, role := "prefix", ""
		if row.Key != "" {
			column = "key"
		}
		if row.Role != None {
			role = row.Role.String()
		}
		authors := make([]string, len(row.Author))
		for i, author := range row.Author {
			authors[i] = strconv.Quote(author)
		}
		fmt.Fprintf(&b, "\n[[route]]\n%s = %q\nchannel = %q\nrole = %q\nmap_scope = %q\nauthor = [%s]\n",
			column, row.stem(), row.Channel, role, row.MapScope, strings.Join(authors, ", "))
		if row.Authority {
			b.WriteString("authority = true\n")
		}
		if row.Keep {
			b.WriteString("on_leave = \"keep\"\n")
		}
		if row.Promotable {
			b.WriteString("promotable = true\n")
		}
		if row.Personal {
			b.WriteString("personal = true\n")
		}
		if row.Private {
			b.WriteString("read = \"author\"\n")
		}
		if row.Positions != "" {
			fmt.Fprintf(&b, "entity_positions = %q\n", row.Positions)
		}
	}
	return b.String()
}
