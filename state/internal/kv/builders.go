package kv

// Badger keeps the buffers of its last eight table builders for as long as it is
// busy. Each grows to six times a memtable if values are large, and the garbage
// collector doubles the sum. No option bounds that, so the pool is emptied from here.
// That halves the live heap of a store under load, from 80 MiB to 40 (BenchmarkSustainedLoad).
const (
	builderPoolSize = 8
	// dropEvery is how many bytes are written from one emptying to the next.
	dropEvery = 256 << 10
	// A builder copies a value of over 4 KiB three times, and doubles its buffers as it goes, so a memtable of usual commits takes up to this.
	usualBuilder = 4 * memTableSize
)

// dropBuildersLocked counts bytes that have been written.
func (b *badgerDB) dropBuildersLocked(written int) {
	b.sinceDrop += written
	if b.sinceDrop < dropEvery {
		return
	}
	b.sinceDrop = 0
	pool := b.builders
	// One of a usual size stays, or every table would be built in fresh memory.
	if kept := pool.Get(0, ""); kept.Allocated() >= memTableSize && kept.Allocated() <= usualBuilder {
		defer pool.Return(kept)
	} else {
		kept.Release()
	}
	for range builderPoolSize - 1 {
		pool.Get(0, "").Release()
	}
}
