package pace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// headroom is how far the heap may grow between collections, within these percentages of what is live.
	headroom               = 16 << 20
	minPercent, maxPercent = 25, 100
)

// Heap lasts as long as the process, and does nothing if GOGC is set.
//
// Go lets the heap double between collections. Most of a busy node's heap is the
// store's buffers, which hold no pointers and cost next to nothing to collect
// around, so doubling them would buy no speed. The row "join" of testnet/compare
// shows the gain in the joiner's peak memory, if it is run with GOGC=100 and without.
func Heap() {
	if os.Getenv("GOGC") == "" {
		afterCollection(struct{}{})
	}
}

func afterCollection(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if p := percent(live[0].Value.Uint64()); p != current {
		current = p
		debug.SetGCPercent(p)
	}
	runtime.AddCleanup(new([32]byte), afterCollection, struct{}{})
}

// current is afterCollection's own, whose calls follow one another.
var current = maxPercent

// percent goes in steps, because each change stops the world.
func percent(live uint64) int {
	return int(min(max(100*headroom/max(live, 1)/minPercent*minPercent, minPercent), maxPercent))
}
