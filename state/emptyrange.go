package state

import (
	"bytes"

	"github.com/worldnode/worldnode/state/checkpoint"
)

// Finding that the store lacks a key costs about a fifth of a scan. New commits and
// new slots often lie side by side, and then one scan shows that all are missing. By perf record of
// the row "join" of testnet/compare, an update's reads take 1.5% of the nodes' processor time, against 12% without.
const worthAScan = 16

// emptyRange is a range in which an update's base has no key. The zero value covers no key.
type emptyRange struct{ first, last []byte }

func (v emptyRange) covers(key []byte) bool {
	return bytes.Compare(key, v.last) <= 0 && bytes.Compare(v.first, key) <= 0
}

// probeEmpty returns the range if the store has no key in it, and otherwise the zero value. It gives up among many deleted keys.
func (t *txn) probeEmpty(first, last []byte) emptyRange {
	v, deleted := emptyRange{first, last}, 0
	t.fail(t.base.kv.ScanBounded(checkpoint.CommonPrefix(first, last), first, func(key, record []byte) bool {
		if !v.covers(key) {
			return false
		}
		if deleted++; record != nil || deleted > worthAScan {
			v = emptyRange{}
		}
		return v.first != nil
	}))
	return v
}

// Expect says that these commits are about to be accepted. Those of a first sync come in the order of their IDs.
func (u *Update) Expect(commits []*Commit) {
	if n := len(commits); n >= worthAScan {
		u.noCommits = u.probeEmpty(u.log.space.key(tableCommits, commits[0].id[:]...), u.log.space.key(tableCommits, commits[n-1].id[:]...))
	}
}

// expectSlots says that the slots of these writes are about to be read.
func (u *Update) expectSlots(mapID string, writes []commitWrite) {
	if len(writes) < worthAScan {
		return
	}
	first, last := writes[0].Key, writes[0].Key
	for _, w := range writes {
		first, last = min(first, w.Key), max(last, w.Key)
	}
	u.noSlots = u.probeEmpty(u.log.space.scoped(tableSlots, mapID, first), u.log.space.scoped(tableSlots, mapID, last))
	if u.ground.Graves {
		u.noGraves = u.probeEmpty(u.log.space.scoped(tableGraves, mapID, first), u.log.space.scoped(tableGraves, mapID, last))
	}
}
