package diag

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/state"
)

const maxOverwrites = 100

// Overwrite is one of this node's writes that lost to a concurrent one, and when the node found that out.
type Overwrite struct {
	state.Overwrite
	Time time.Time
}

// Overwrites holds the latest for each of a room's latest keys. The zero value is ready, and it is not safe for concurrent use.
type Overwrites struct{ entries []Overwrite }

// Note records some, in order.
func (l *Overwrites) Note(now time.Time, lost []state.Overwrite) {
	for _, o := range lost[max(len(lost)-maxOverwrites, 0):] {
		l.entries = slices.DeleteFunc(l.entries, func(old Overwrite) bool { return old.Map == o.Map && old.Key == o.Key })
		l.entries = slices.Insert(l.entries[:min(len(l.entries), maxOverwrites-1)], 0, Overwrite{o, now})
	}
}

// List returns them, newest first.
func (l *Overwrites) List() []Overwrite { return slices.Clone(l.entries) }
