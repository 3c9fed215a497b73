// Package save reads and writes a room's content as one file: a save, or an
// export in JSON Lines. docs/reference/formats.md and docs/guides/saves.md give the two layouts.
//
// A File has been checked from its first byte to its last before anyone sees a
// value. Memory follows the number of maps and blobs, never that of keys or the
// size of a blob, and time follows the size of the file.
package save

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// Format is the highest version of both layouts that this build reads.
const Format = 2

// plainFormat is what a file gets unless it has lifetimes, or personal or private rows, so that older builds can load it.
const plainFormat = 1

// Limits on one file.
const (
	maxMaps  = 1 << 18
	MaxBlobs = 1 << 20
)

var (
	errManyMaps  = roles.TooLarge.Errorf("a save holds at most %d maps", maxMaps)
	errManyBlobs = roles.TooLarge.Errorf("a save holds at most %d blobs", MaxBlobs)
)

// Header says what was saved. In an export that was written by hand, any field may be zero.
type Header struct {
	Room  roles.ID
	Name  string // the room's
	Time  time.Time
	Saver roles.Member
	Table *routes.Table

	Digest    [16]byte // the room's
	Scheduled bool     // nobody asked for it by name, so it may be pruned
	Lifetimes bool     // its values may have an end
}

func (h Header) format() int {
	if h.Lifetimes || h.Table != nil && slices.ContainsFunc(h.Table.Rows(), func(r routes.Row) bool { return r.Personal || r.Private }) {
		return Format
	}
	return plainFormat
}

// Hides reports whether the save's own table has no place for a value.
func (h Header) Hides(v Value) bool {
	return h.Table != nil && !roles.Policy{Table: h.Table}.Shows(v.Map, v.Key)
}

// Totals counts what a save holds.
type Totals struct {
	Values, Blobs int64
	Missing       int64 // linked blobs that the saver could not get
}

// Value is one key's value.
type Value struct {
	Map, Key string // Map is "" for a room-wide key
	Value    value.Value
	Writer   roles.Member // zero if unknown
	Expires  int64        // the end of its lifetime in Unix microseconds, or 0 if it has none
}

// EndedBy reports whether the value's lifetime is over at a time.
func (v Value) EndedBy(now time.Time) bool { return v.Expires != 0 && v.Expires <= now.UnixMicro() }

// lastEnd is the end of the year 9999, the last that an export can spell.
const lastEnd = 253402300799_999999

// Compare gives the order of a save's values, which is that of a room's store.
func Compare(a, b Value) int {
	return cmp.Or(cmp.Compare(len(a.Map), len(b.Map)), strings.Compare(a.Map, b.Map), strings.Compare(a.Key, b.Key))
}

func (v Value) checkPlace() error {
	if v.Map != "" {
		if err := roles.CheckMap(v.Map); err != nil {
			return err
		}
	}
	return roles.CheckKey(v.Key)
}

// Progress is told how far a stage of long work has come. total is 0 if it is not known.
type Progress func(stage string, done, total int64)

// Tell calls p, unless it is nil.
func (p Progress) Tell(stage string, done, total int64) {
	if p != nil {
		p(stage, done, total)
	}
}

func newer(found int) error {
	return roles.Protocol.Errorf("it is of format %d and this build reads up to %d; upgrade worldnode", found, Format)
}
