package pace

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"
)

func TestAModestLoadKeepsTheNumberOfThreads(t *testing.T) {
	for _, h := range []hysteresis{0, idleSamples} {
		was := h.single()
		for range 10 * idleSamples {
			if h.sample((busyShare + idleShare) / 2); h.single() != was {
				t.Fatalf("single changed from %v", was)
			}
		}
	}
	h := hysteresis(idleSamples)
	if h.sample(busyShare); h.single() {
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
	for deadline := time.Now().Add(time.Minute); runtime.GOMAXPROCS(0) != 1; time.Sleep(sampleInterval) {
		if time.Now().After(deadline) {
			t.Fatal("it still has every core")
		}
	}
	stop()
	if pacing.Wait(); runtime.GOMAXPROCS(0) != all {
		t.Errorf("it has %d threads of %d", runtime.GOMAXPROCS(0), all)
	}
}
