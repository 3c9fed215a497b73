package state

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// Reading is what someone in one map sees at one instant: the room-wide keys
// and that map's, on both channels. It is safe for concurrent use.
type Reading struct {
	snap   *Snapshot
	scopes [2]string
	live   [2]*btree.Map[string, cell]
}

// Read returns a reading that holds snap until it is released. It copies no key.
func (rt *Realtime) Read(snap *Snapshot, mapID string) *Reading {
	r := &Reading{snap: snap, scopes: [2]string{"", mapID}}
	for i, name := range r.scopes {
		if s := rt.scopes[name]; s != nil {
			r.live[i] = s.cells.Copy()
		}
	}
	return r
}

// Members returns the membership at that instant.
func (r *Reading) Members() *roles.State { return r.snap.Members }

// Retain adds a holder, and returns r.
func (r *Reading) Retain() *Reading {
	r.snap.Retain()
	return r
}

// Release ends one holder's use of r.
func (r *Reading) Release() { r.snap.Release() }

// Query selects one page of a reading.
type Query struct {
	Prefix, After string
	// Reverse goes from the last key to the first, so the keys after After are those below it.
	Reverse bool
	// The page ends with the record that reaches either limit.
	MaxRecords, MaxSize int
	// Merge gives the value of a key that has a realtime write. durable is zero if it has no other.
	Merge func(durable, realtime Record) Record
	// Show, if set, gives the value that the page has for a record, or nil to leave it out.
	Show func(Record) value.Value
}

// compare orders two keys as the query visits them.
func (q Query) compare(a, b string) int {
	if q.Reverse {
		return strings.Compare(b, a)
	}
	return strings.Compare(a, b)
}

// Page returns the first keys after q.After that have a value, in order, and
// whether there may be more. It costs in proportion to the keys that it passes.
func (r *Reading) Page(q Query) (page []Record, more bool, err error) {
	for size := 0; ; {
		run, cut, err := r.run(q)
		if err != nil {
			return nil, false, err
		}
		if page == nil { // the first run is filtered in place
			page = run[:0]
		}
		for i := 0; i < len(run); i++ {
			rec := run[i]
			switch {
			case rec.Channel == routes.Realtime:
				durable, err := r.tombstone(rec)
				if err != nil {
					return nil, false, err
				}
				rec = q.Merge(durable, rec)
			case i+1 < len(run) && run[i+1].Key == rec.Key:
				i++
				rec = q.Merge(rec, run[i])
			}
			if rec.Value != nil && q.Show != nil {
				rec.Value = q.Show(rec)
			}
			if rec.Value == nil {
				continue
			}
			if len(page) >= q.MaxRecords || size >= q.MaxSize {
				return page, true, nil
			}
			page, size = append(page, rec), size+len(rec.Key)+len(rec.Value)
		}
		if cut == "" {
			return page, false, nil
		}
		q.After = cut
	}
}

// tombstone returns the durable erase of a key that a scan has found only a realtime write to, or a zero Record.
func (r *Reading) tombstone(realtime Record) (durable Record, err error) {
	if r.snap.Members.Shows(realtime.Map, realtime.Key) {
		durable, _, err = r.snap.Get(realtime.Map, realtime.Key)
	}
	return durable, err
}

// usualPage is about how many records of a game fit in a page.
const usualPage = 320

// run merges a little more than a page from each of the four sources, durable
// before realtime where keys are equal. If a source had more, the result is
// complete only up to the key cut, and ends there.
func (r *Reading) run(q Query) (run []Record, cut string, err error) {
	run = make([]Record, 0, min(q.MaxRecords, usualPage)+2)
	collector := func() func(Record) bool {
		records, size := 0, 0
		return func(rec Record) bool {
			run = append(run, rec)
			if records > max(q.MaxRecords, 16) || size >= q.MaxSize {
				if cut == "" || q.compare(rec.Key, cut) < 0 {
					cut = rec.Key
				}
				return false
			}
			records, size = records+1, size+len(rec.Key)+len(rec.Value)
			return true
		}
	}
	scan, walk, from := r.snap.Scan, (*btree.Map[string, cell]).Ascend, max(q.Prefix, q.After+"\x00")
	if q.Reverse {
		scan, walk, from = r.snap.ScanReverse, (*btree.Map[string, cell]).Descend, reverseStart(q.Prefix, q.After)
	}
	for _, scope := range r.scopes {
		if err := scan(scope, q.Prefix, q.After, collector()); err != nil {
			return nil, "", err
		}
	}
	for i, cells := range r.live {
		if cells == nil {
			continue
		}
		collect := collector()
		walk(cells, from, func(key string, c cell) bool {
			if !strings.HasPrefix(key, q.Prefix) {
				return false
			}
			w := c.winner()
			return w.version == 0 || key == q.After || collect(w.record(r.scopes[i], key))
		})
	}
	if cut != "" {
		run = slices.DeleteFunc(run, func(rec Record) bool { return q.compare(rec.Key, cut) > 0 })
	}
	if byKey := func(a, b Record) int { return q.compare(a.Key, b.Key) }; !slices.IsSortedFunc(run, byKey) {
		slices.SortStableFunc(run, byKey)
	}
	return run, cut, nil
}
