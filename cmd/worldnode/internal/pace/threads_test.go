package pace

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"
)

func TestAModestLoadKeepsWhicheverGearItFinds(t *testing.T) {
	for _, g := range []gear{0, calmLooks} {
		was := g.single()
		for range 10 * calmLooks {
			if g.look((busyShare + calmShare) / 2); g.single() != was {
				t.Fatalf("single changed from %v", was)
			}
		}
	}
	g := gear(calmLooks)
	if g.look(busyShare); g.single() {
		t.Error("a busy node stays on one thread")
	}
}

func TestAnIdleProcessRunsOnOneThreadUntilItStops(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	runtime.SetDefaultGOMAXPROCS()
	all := runtime.GOMAXPROCS(0)
	ctx, stop := context.WithCancel(t.Context())
	var pacing sync.WaitGroup
	pacing.Go(func() { Threads(ctx) })
	for deadline := time.Now().Add(time.Minute); runtime.GOMAXPROCS(0) != 1; time.Sleep(lookInterval) {
		if time.Now().After(deadline) {
			t.Fatal("it still has every core")
		}
	}
	stop()
	if pacing.Wait(); runtime.GOMAXPROCS(0) != all {
		t.Errorf("it has %d threads of %d", runtime.GOMAXPROCS(0), all)
	}
}
