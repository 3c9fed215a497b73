package kv

import "time"

const (
	// tableSize is half of Badger's default. A table is the least work that can be paced, and its builder takes twice its size.
	tableSize = 1 << 20
	// baseLevelSize lets the level below the new tables take all of those at once. With Badger's 10 MiB it would pass them
	// straight on, so every record would be written once more.
	baseLevelSize = 64 << 20
	// After each table a compaction rests restFactor times as long as the table took, within these bounds.
	restFactor         = 2
	minRest, maxRest   = 2 * time.Millisecond, 50 * time.Millisecond
	unpacedAboveTables = busyTables + 2
)

// compactionPacer is a rate limiter for Badger's compactions.
//
// Badger splits each compaction among up to five goroutines and runs two at once, and no option changes that. On a small
// machine they fill Go's run queue, and a write, which passes through five goroutines, waits its turn at each. So after each table
// they rest, one at a time. That leaves them about half of a core between them, however many they are.
type compactionPacer struct{ resting chan struct{} }

func newCompactionPacer() compactionPacer { return compactionPacer{make(chan struct{}, 1)} }

// rest is called on a compaction's goroutine. It does not hold up one that writes would soon have to wait for.
func (p compactionPacer) rest(tableTook time.Duration, urgent func() bool) {
	p.resting <- struct{}{}
	defer func() { <-p.resting }()
	if !urgent() {
		time.Sleep(min(max(restFactor*tableTook, minRest), maxRest))
	}
}

func (b *badgerDB) afterTable(took time.Duration) {
	b.pacer.rest(took, func() bool {
		levels := b.resident.levels.Load()
		return levels == nil || b.closing.Load() || (*levels)[0].count() > unpacedAboveTables
	})
}
