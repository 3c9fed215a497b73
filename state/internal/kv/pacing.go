package kv

import "time"

const (
	// tableSize is about half of Badger's default, since a table is the least work that can be paced. Its builder needs up to 3 MiB,
	// and starts with twice this size, rounded up to a power of two. At exactly 1 MiB it would take 2 MiB, and then add 4.
	tableSize = 1<<20 + 4<<10
	// baseLevelSize lets the level below the new tables take all of those at once. With Badger's 10 MiB it would pass them
	// straight on, so every record would be written once more.
	baseLevelSize = 64 << 20
	// After each table a compaction rests restFactor times as long as the table took, within these bounds.
	restFactor         = 2
	minRest, maxRest   = 2 * time.Millisecond, 50 * time.Millisecond
	unpacedAboveTables = busyTables + 2
	// maxFlushWait is several times what a flush takes. Badger tries one that fails for ever.
	maxFlushWait = 250 * time.Millisecond
)

// compactionPacer is a rate limiter for Badger's compactions.
//
// Badger splits each compaction among up to five goroutines and runs two at once, and no option changes that. On a small
// machine they fill Go's run queue, and a write, which passes through five goroutines, waits its turn at each. So after each table
// they rest, one at a time. That leaves them about half of a core between them, however many they are.
type compactionPacer struct{ resting chan struct{} }

func newCompactionPacer() compactionPacer { return compactionPacer{make(chan struct{}, 1)} }

// rest is called on a compaction's goroutine. It does not hold up one that writes would soon have to wait for.
// It goes on through a flush, which takes a whole core and cannot be paced.
func (p compactionPacer) rest(tableTook time.Duration, urgent, flushing func() bool) {
	p.resting <- struct{}{}
	defer func() { <-p.resting }()
	if !urgent() {
		time.Sleep(min(max(restFactor*tableTook, minRest), maxRest))
	}
	for waited := time.Duration(0); waited < maxFlushWait && !urgent() && flushing(); waited += flushPoll {
		time.Sleep(flushPoll)
	}
}

func (b *badgerDB) afterTable(took time.Duration) {
	if t := b.tree.Load(); t != nil {
		b.pacer.rest(took, func() bool { return b.closing.Load() || t.levels[0].count() > unpacedAboveTables }, t.flushing)
	}
}

func (b *badgerDB) Backlog() Backlog {
	switch t := b.tree.Load(); {
	case t == nil:
	case t.levels[0].count() >= busyTables:
		return Congested
	case t.flushing():
		return Flushing
	}
	return CaughtUp
}
