package pace

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/worldnode/worldnode/state/pause"
)

// A message passes several goroutines. With a core to spare, Go wakes another
// thread at each step, which takes longer than the step. So a node that has
// little to do runs on one thread. In the row "realtime" of testnet/compare, that
// saves 9% of the nodes' processor time (the mean of seven runs each way, on a busy machine).
const (
	sampleInterval = 250 * time.Millisecond
	// A sample that finds busyShare of a core in use brings all cores, and idleSamples in a row below idleShare end that.
	busyShare, idleShare = 0.25, 0.12
	idleSamples          = 4
)

// Threads returns when ctx ends, or at once if GOMAXPROCS is set.
func Threads(ctx context.Context) {
	if os.Getenv("GOMAXPROCS") != "" || CPUTime() == 0 {
		return
	}
	defer runtime.SetDefaultGOMAXPROCS()
	ticker := pause.NewTicker(sampleInterval)
	defer ticker.Stop()
	var h hysteresis
	for at, used := time.Now(), CPUTime(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			ticker.Again()
		}
		then, before, wasSingle := at, used, h.single()
		at, used = time.Now(), CPUTime()
		h.sample(float64(used-before) / float64(at.Sub(then)))
		switch {
		case h.single() == wasSingle:
		case wasSingle:
			runtime.SetDefaultGOMAXPROCS()
		default:
			runtime.GOMAXPROCS(1)
		}
	}
}

// hysteresis counts the idle samples in a row. A share between the two thresholds leaves the
// number of threads as it is, so that a load near either does not keep switching it.
type hysteresis int

func (h hysteresis) single() bool { return h >= idleSamples }

func (h *hysteresis) sample(share float64) {
	switch {
	case share >= busyShare || share >= idleShare && !h.single():
		*h = 0
	case !h.single():
		*h++
	}
}
