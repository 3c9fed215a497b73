package pace

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/worldnode/worldnode/state/pause"
)

// A message passes several goroutines, and how many threads suit that depends on the load.
//
// With a core to spare, Go wakes another thread at each step, which takes longer than the step. So a
// node that has little to do runs on one thread. In the row "realtime" of testnet/compare, that
// saves 9% of the nodes' processor time (the mean of seven runs each way, on a busy machine).
//
// With every thread at long work, such as a compaction, each step waits up to 10 ms for Go to preempt one. The
// system lets a thread that has slept in far sooner. So a node that has much to do runs on more threads
// than a small machine has cores. In the row "stalls", that left a quarter as many waits of over 40 ms (one pair of runs).
const (
	sampleInterval = 250 * time.Millisecond
	calmSamples    = 4
	loadedThreads  = 8
)

// Threads returns when ctx ends, or at once if GOMAXPROCS is set.
func Threads(ctx context.Context) {
	if os.Getenv("GOMAXPROCS") != "" || CPUTime() == 0 {
		return
	}
	defer runtime.SetDefaultGOMAXPROCS()
	ticker := pause.NewTicker(sampleInterval)
	defer ticker.Stop()
	g := newGauge()
	for at, used := time.Now(), CPUTime(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			ticker.Again()
		}
		then, before, was := at, used, g.load()
		at, used = time.Now(), CPUTime()
		if g.sample(float64(used-before) / float64(at.Sub(then))); g.load() != was {
			g.load().apply()
		}
	}
}

type load int

const (
	light load = iota
	moderate
	heavy
)

func (l load) apply() {
	if l == light {
		runtime.GOMAXPROCS(1)
		return
	}
	runtime.SetDefaultGOMAXPROCS()
	// Fewer threads than cores means a container's quota, which more threads would only use up sooner.
	if threads := runtime.GOMAXPROCS(0); l == heavy && threads >= runtime.NumCPU() && threads < loadedThreads {
		runtime.GOMAXPROCS(loadedThreads)
	}
}

// gauge tells the load from samples of the share of a core that is in use. It starts at moderate.
type gauge struct{ busy, loaded hysteresis }

func newGauge() gauge {
	return gauge{busy: hysteresis{rise: 0.25, fall: 0.12}, loaded: hysteresis{rise: 0.45, fall: 0.3, calm: calmSamples}}
}

func (g *gauge) sample(share float64) {
	g.busy.sample(share)
	g.loaded.sample(share)
}

func (g *gauge) load() load {
	switch {
	case g.loaded.on():
		return heavy
	case g.busy.on():
		return moderate
	}
	return light
}

// hysteresis comes on at one sample that reaches rise, and goes off after calmSamples in a row below fall.
// A share between the two leaves it as it is, so that a load near either does not keep switching it.
type hysteresis struct {
	rise, fall float64
	calm       int
}

func (h *hysteresis) on() bool { return h.calm < calmSamples }

func (h *hysteresis) sample(share float64) {
	switch {
	case share >= h.rise || share >= h.fall && h.on():
		h.calm = 0
	case h.on():
		h.calm++
	}
}
