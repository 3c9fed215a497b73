package pace

import (
	"context"
	"os"
	"runtime"
	"time"
)

// A message passes several goroutines. With a core to spare, Go wakes another
// thread at each step, which takes longer than the step. So a node that has
// little to do runs on one thread.
const (
	lookInterval = 200 * time.Millisecond
	// A look that finds busyShare of a core in use brings all cores, and calmLooks in a row below calmShare end that.
	busyShare, calmShare = 0.25, 0.12
	calmLooks            = 5
)

// Threads returns when ctx ends, or at once if GOMAXPROCS is set.
func Threads(ctx context.Context) {
	if os.Getenv("GOMAXPROCS") != "" || CPUTime() == 0 {
		return
	}
	defer runtime.SetDefaultGOMAXPROCS()
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	var g gear
	for at, used := time.Now(), CPUTime(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		then, before, wasSingle := at, used, g.single()
		at, used = time.Now(), CPUTime()
		g.look(float64(used-before) / float64(at.Sub(then)))
		switch {
		case g.single() == wasSingle:
		case wasSingle:
			runtime.SetDefaultGOMAXPROCS()
		default:
			runtime.GOMAXPROCS(1)
		}
	}
}

// gear counts the calm looks in a row.
type gear int

func (g gear) single() bool { return g >= calmLooks }

func (g *gear) look(share float64) {
	switch {
	case share >= busyShare || share >= calmShare && !g.single():
		*g = 0
	case !g.single():
		*g++
	}
}
