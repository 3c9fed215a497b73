// Package diag keeps what a developer looks at when a write went wrong: the
// writes that were refused, and the keys that no route covers. It does no I/O.
package diag

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
)

const (
	maxRefusals = 100
	// maxNotedKey lets a developer recognise a key that was refused for its length.
	maxNotedKey = 1024
	// comparedSegments is how many of a key's leading segments tell floods apart.
	comparedSegments = 4
)

// Refusal is a write that was refused, once or more.
type Refusal struct {
	Time             time.Time // of the latest
	Map, Key, Writer string
	Err              error // the latest
	// Count is how often this writer was refused this key for this reason.
	Count int
}

// Refusals holds a room's latest refusals. Repeats share an entry, and a flood
// of like refusals displaces its own, so a rare one stays to be seen. The zero
// value is ready, and it is safe for concurrent use.
type Refusals struct {
	mu      sync.Mutex
	entries []*entry // oldest first
	totals  map[roles.Reason]uint64
}

type entry struct {
	Refusal
	// path goes from what many refusals share to what few do: the writer, the
	// reason, and the key's segments.
	path []string
}

// Note records one refusal.
func (l *Refusals) Note(now time.Time, mapID, key, writer string, err error) {
	if len(key) > maxNotedKey {
		key = key[:maxNotedKey] + "…"
	}
	key = strings.ToValidUTF8(key, "\uFFFD")
	reason := roles.ReasonOf(err)
	path := append([]string{writer, string(reason)}, strings.SplitN(key, ":", comparedSegments+1)...)
	latest := &entry{Refusal{now, mapID, key, writer, err, 1}, path}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.totals == nil {
		l.totals = map[roles.Reason]uint64{}
	}
	l.totals[reason]++
	if i := slices.IndexFunc(l.entries, func(e *entry) bool { return e.Map == mapID && slices.Equal(e.path, path) }); i >= 0 {
		latest.Count += l.entries[i].Count
		l.entries = slices.Delete(l.entries, i, i+1)
	}
	l.entries = append(l.entries, latest)
	if len(l.entries) > maxRefusals {
		i := slices.Index(l.entries, mostCommon(l.entries))
		l.entries = slices.Delete(l.entries, i, i+1)
	}
}

// mostCommon follows the most crowded branch of the entries' paths for as long
// as two entries share one, and returns the oldest entry there.
func mostCommon(entries []*entry) *entry {
	for depth := 0; ; depth++ {
		branches := map[string][]*entry{}
		var crowded []*entry
		for _, e := range entries {
			if depth >= len(e.path) {
				continue
			}
			name := e.path[depth]
			branches[name] = append(branches[name], e)
			if len(branches[name]) > len(crowded) {
				crowded = branches[name]
			}
		}
		if len(crowded) < 2 {
			return entries[0]
		}
		entries = crowded
	}
}

// List returns the refusals, newest first.
func (l *Refusals) List() (all []Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range slices.Backward(l.entries) {
		all = append(all, e.Refusal)
	}
	return all
}

// Totals counts every refusal so far, by its reason.
func (l *Refusals) Totals() map[roles.Reason]uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.totals)
}
