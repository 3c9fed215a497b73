package kv

// Badger keeps the buffers of its last eight table builders for as long as it is
// busy. Each grows to six times a memtable if values are large, and the garbage
// collector doubles the sum. No option bounds that, so the pool is trimmed from here.
// That halves the live heap of a store under load, from 80 MiB to 40 (BenchmarkSustainedLoad).
const (
	builderPoolSize = 8
	// dropEvery is how many bytes are written from one trimming to the next.
	dropEvery = 256 << 10
	// A builder copies a value of over 4 KiB three times, and doubles its buffers as it goes, so a memtable of usual commits takes up to this. A compaction's table takes 3 MiB.
	keptBuilders = 4 * memTableSize
)

// dropBuildersLocked counts bytes that have been written.
func (b *badgerDB) dropBuildersLocked(written int) {
	b.sinceDrop += written
	if b.sinceDrop < dropEvery {
		return
	}
	b.sinceDrop = 0
	// Some stay, or every table would be built in fresh memory, and a compaction would bring a garbage collection for every few tables.
	spare := uint64(keptBuilders)
	for range builderPoolSize {
		if buffer := b.builders.Get(0, ""); buffer.Allocated() > tableSize && buffer.Allocated() <= spare {
			spare -= buffer.Allocated()
			defer b.builders.Return(buffer)
		} else {
			buffer.Release()
		}
	}
}
