package routes

import (
	"cmp"
	"strings"
)

// Route is what a table says about one key.
type Route struct {
	// Row is the row that governs the key, or nil if the key is unrouted. A table
	// gives the same pointer for a row every time; the caller must not change it.
	Row *Row
	// MapScoped is true if the key lies under any row's map scope, which an
	// unrouted key can too.
	MapScoped bool
	// Authored is true if the key lies under any row's author prefix.
	Authored bool
	// Author is the text after the longest such prefix, up to the next ':' or the
	// end of the key. If it is empty and Authored is true, the key is malformed.
	Author string
	// Person is the segment after the prefix of a personal row, and "" on any other
	// row. It reserves the key only if it is spelt as a member's id.
	Person string
}

// Resolve finds the route of a key: the row for that exact key, else the row
// with the longest prefix. It does not allocate, and its cost follows the length
// of the key, not the number of rows.
func (t *Table) Resolve(key string) Route {
	m := t.index.lookup(key)
	r := Route{Row: cmp.Or(m.key, m.prefix), MapScoped: m.scope != nil, Authored: m.author != nil}
	if r.Authored {
		r.Author, _, _ = strings.Cut(key[m.authorLen:], ":")
	}
	if r.Row != nil && r.Row.Personal {
		r.Person, _, _ = strings.Cut(key[len(r.Row.Prefix):], ":")
	}
	return r
}

// Channel returns the row's channel, or Realtime for an unrouted key. Whether an
// unrouted key may be written at all is up to [Table.RejectsUnrouted].
func (r Route) Channel() Channel {
	if r.Row == nil {
		return Realtime
	}
	return r.Row.Channel
}

// Private reports whether the key's row has read = "author".
func (r Route) Private() bool { return r.Row != nil && r.Row.Private }

// Owner returns the segment of the key that stands where a member's id belongs, or "" if it has none.
func (r Route) Owner() string {
	if r.Authored {
		return r.Author
	}
	return r.Person
}

// Movable reports whether the key may be promoted and demoted: it is unrouted,
// on a durable row, or on a promotable realtime row.
func (r Route) Movable() bool {
	return r.Row == nil || r.Row.Channel == Durable || (r.Row.Channel == Realtime && r.Row.Promotable)
}
