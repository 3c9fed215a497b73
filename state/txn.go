package state

import "cmp"

// txn is an update's records: its changes, laid over the snapshot that it began with.
type txn struct {
	base    *Snapshot
	recent  map[string][]byte // see Log
	overlay map[string][]byte // the changes so far; nil deletes
	size    int
	err     error // the first failure of the store, which fails the whole update

	noCommits, noSlots, noGraves emptyRange
}

func (t *txn) fail(err error) { t.err = cmp.Or(t.err, err) }

func (t *txn) get(key []byte) []byte {
	value, changed := t.overlay[string(key)]
	if changed {
		return value
	}
	if value, cached := t.recent[string(key)]; cached {
		return value
	}
	if t.noCommits.covers(key) || t.noSlots.covers(key) || t.noGraves.covers(key) {
		return nil
	}
	value, err := t.base.kv.Get(key)
	t.fail(err)
	return value
}

const recordOverhead = 16

func (t *txn) put(key, value []byte) {
	t.overlay[string(key)] = value
	t.size += len(key) + len(value) + recordOverhead
}

// scanSlice visits the records of a table in the base until they have used up a budget.
// visit returns what its record has cost. It returns where to go on, or "" at the end.
func (t *txn) scanSlice(table byte, from string, budget int, visit func(key, record []byte) int) (next string) {
	t.fail(t.base.kv.ScanBounded(t.base.space.key(table), t.base.space.at(table, from), func(key, record []byte) bool {
		if budget <= 0 {
			next = positionIn(key)
			return false
		}
		if record == nil {
			budget--
		} else {
			budget -= visit(key, record)
		}
		return true
	}))
	return next
}
