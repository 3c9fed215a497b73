package kv

import (
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"
)

const (
	// recordOverhead is about what a table spends on a record beside its key and value.
	recordOverhead = 20

	// To look up what each op replaces would double the cost of a write, so ops are sampled, down to one in maxOdds.
	// A value of sureSize is always looked up, and so are up to sureDeletes deletions in a write, since any of them may free much.
	maxOdds     = 32
	sureSize    = 4 << 10
	sureDeletes = 16

	// recordEvery is how far the estimate may run ahead of what is stored.
	recordEvery = 1 << 20
)

// garbage estimates the bytes of the records that have been deleted or overwritten, and of the deletions themselves. It
// does not learn what Badger's own compactions drop, so it errs on the high side. The filler carries it from run to run.
type garbage struct {
	made     int64        // guarded by badgerDB.writeMu, like recorded
	freed    atomic.Int64 // of made, by full compactions
	recorded int64        // what the filler says is left
}

// restore takes the filler's value, which is empty in a store of the first release.
func (g *garbage) restore(record []byte) {
	g.made, _ = binary.Varint(record)
	g.recorded = g.made
}

func (g *garbage) left() int64 { return g.made - g.freed.Load() }

func (g *garbage) unrecorded() bool { return g.left()-g.recorded >= recordEvery }

// record returns the filler's next value.
func (g *garbage) record() []byte {
	g.recorded = g.left()
	return binary.AppendVarint(nil, g.recorded)
}

// count adds what ops are about to make of the records in a snapshot.
func (g *garbage) count(before Snapshot, ops []Op) {
	deletes := 0
	for _, op := range ops {
		if op.Value == nil {
			deletes++
			g.made += int64(len(op.Key) + recordOverhead)
		}
	}
	for _, op := range ops {
		odds := deletes / sureDeletes
		if op.Value != nil {
			odds = sureSize / (len(op.Value) + 1)
		}
		if odds = min(max(odds, 1), maxOdds); rand.IntN(odds) > 0 {
			continue
		}
		if old, _ := before.Get(op.Key); old != nil { // a failure has condemned the store
			g.made += int64(odds * (len(op.Key) + len(old) + recordOverhead))
		}
	}
}
