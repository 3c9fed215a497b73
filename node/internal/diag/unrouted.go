package diag

import (
	"cmp"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/routes"
)

const (
	maxGroups       = 1024
	maxKeysPerGroup = 8
)

// Place is a key, and the map that it is in: "" if it is room-wide.
type Place struct{ Map, Key string }

// Group is the unrouted keys that one new row would cover.
type Group struct {
	// Prefix is the keys' segments up to the first that no row has, such as
	// "world:skyy:" for world:skyy:time. It is the whole key if that segment is its last.
	Prefix string
	Keys   []Place // the latest few, newest last
	Writes int
	// Order is higher for a group that was written later.
	Order uint64
}

// Unrouted holds the realtime writes to keys that match no row. The zero value
// is ready. It is not safe for concurrent use.
type Unrouted struct {
	table  *routes.Table
	rows   []string // the table's prefixes and keys, sorted
	groups map[string]*Group
	writes uint64
}

// Note records a write to a key that the table does not route, and reports whether it is its group's first.
func (u *Unrouted) Note(table *routes.Table, at Place) (first bool) {
	u.follow(table)
	u.writes++
	return u.add(at, 1, u.writes)
}

// Groups returns, by prefix, the groups of the keys that the table still does not route.
func (u *Unrouted) Groups(table *routes.Table) (all []Group) {
	u.follow(table)
	for _, g := range u.groups {
		all = append(all, Group{g.Prefix, slices.Clone(g.Keys), g.Writes, g.Order})
	}
	slices.SortFunc(all, func(a, b Group) int { return cmp.Compare(a.Prefix, b.Prefix) })
	return all
}

func (u *Unrouted) add(at Place, writes int, order uint64) (first bool) {
	prefix := u.prefixOf(at.Key)
	g := u.groups[prefix]
	if first = g == nil; first {
		if len(u.groups) >= maxGroups {
			return false
		}
		g = &Group{Prefix: prefix}
		u.groups[prefix] = g
	}
	if i := slices.Index(g.Keys, at); i >= 0 {
		g.Keys = slices.Delete(g.Keys, i, i+1)
	} else if len(g.Keys) == maxKeysPerGroup {
		g.Keys = slices.Delete(g.Keys, 0, 1)
	}
	g.Keys = append(g.Keys, at)
	g.Writes += writes
	g.Order = max(g.Order, order)
	return first
}

// follow groups the keys again if the table has changed, and forgets those that it routes.
func (u *Unrouted) follow(table *routes.Table) {
	if table == u.table {
		return
	}
	before := u.groups
	u.table, u.rows, u.groups = table, nil, map[string]*Group{}
	for _, row := range table.Rows() {
		u.rows = append(u.rows, cmp.Or(row.Prefix, row.Key))
	}
	slices.Sort(u.rows)
	for _, g := range before {
		left := slices.DeleteFunc(g.Keys, func(at Place) bool { return table.Resolve(at.Key).Row != nil })
		// Writes are counted by group, so each key has one and the newest has the rest.
		for i, at := range left {
			writes := 1
			if i == len(left)-1 {
				writes = g.Writes - (len(g.Keys) - 1)
			}
			u.add(at, writes, g.Order)
		}
	}
}

func (u *Unrouted) prefixOf(key string) string {
	end := 0
	for segment := range strings.SplitAfterSeq(key, ":") {
		end += len(segment)
		// The rows that start with a text come straight after it in sorted order.
		if i, _ := slices.BinarySearch(u.rows, key[:end]); i == len(u.rows) || !strings.HasPrefix(u.rows[i], key[:end]) {
			break
		}
	}
	return key[:end]
}
