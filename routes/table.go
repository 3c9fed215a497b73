// Package routes holds a room's route table, which says of every key how it
// travels, who may write it, whether each map has its own, and who owns it.
//
// A [Table] comes from [Default], from TOML text ([Parse]) or from a peer
// ([Decode]), and has passed the same checks whichever it was. The package does
// no I/O and enforces nothing: the write gate acts on what [Table.Resolve] says.
package routes

import (
	"bytes"
	"cmp"
	"slices"
)

// Row is one line of policy. Exactly one of Prefix and Key is set.
type Row struct {
	Prefix string // matches every key that starts with it
	Key    string // matches this key alone

	Channel Channel
	// Role is the lowest role that may write. None, which the file spells "",
	// means the table's default role for a durable write and any member for a
	// realtime one.
	Role Role
	// MapScope is the prefix whose keys live apart in each map. It covers all of
	// the row's keys, or is empty if they are room-wide.
	MapScope string
	// Author holds the prefixes whose next segment is the owning member's id.
	// Each ends in ':'.
	Author []string

	Authority  bool // the elected authority may write whatever its role
	Keep       bool // on_leave = "keep": a realtime key outlives its writer
	Promotable bool // a key of this realtime row may be promoted to durable

	// Personal reserves each key whose segment after Prefix is a member's id to
	// that member, the simulator and mods. The row's other keys are shared.
	Personal bool

	// Private is read = "author": a value is sealed to the member named in its key, and to its writer.
	Private bool

	// Positions, if set, makes the row's keys entities. It is the prefix of the row
	// that holds their positions under the same endings, which may be this one.
	Positions string
}

// Pattern returns the row's key, or its prefix followed by *. No two rows of a
// table have the same pattern.
func (r *Row) Pattern() string {
	if r.Key != "" {
		return r.Key
	}
	return r.Prefix + "*"
}

// stem is the text that all of the row's keys start with.
func (r *Row) stem() string { return cmp.Or(r.Key, r.Prefix) }

// Table is a checked route table. It is immutable and safe for concurrent use.
// The zero Table is not usable.
type Table struct {
	rows        []Row
	defaultRole Role
	reject      bool

	index   trie   // points into rows
	encoded []byte // the one encoding of the three fields above
	private bool   // some row is
}

// Rows returns a copy of the rows, in the order in which they were written.
func (t *Table) Rows() []Row {
	rows := slices.Clone(t.rows)
	for i := range rows {
		rows[i].Author = slices.Clone(rows[i].Author)
	}
	return rows
}

// DefaultRole returns the role that a durable write needs when its key has no
// row or its row names no role. It is Peer or above.
func (t *Table) DefaultRole() Role { return t.defaultRole }

// RejectsUnrouted reports whether a key that no row matches is refused rather
// than sent realtime.
func (t *Table) RejectsUnrouted() bool { return t.reject }

// HasPrivateRows reports whether any row has read = "author".
func (t *Table) HasPrivateRows() bool { return t.private }

// Equal reports whether both tables have the same settings and the same rows in
// the same order, which is when they encode alike. Nil equals only nil.
func (t *Table) Equal(other *Table) bool {
	if t == nil || other == nil {
		return t == other
	}
	return bytes.Equal(t.encoded, other.encoded)
}
