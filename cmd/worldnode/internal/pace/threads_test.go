package pace

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"
)

func TestTheLoadRisesAtOnceAndFallsOnlyAfterACalm(t *testing.T) {
	g := newGauge()
	for i, step := range []struct {
		share   float64
		samples int
		want    load
	}{
		{0.2, 40, moderate},
		{0.4, 40, moderate},
		{0.9, 1, heavy},
		{0.35, 40, heavy},
		{0.2, calmSamples - 1, heavy},
		{0.2, 1, moderate},
		{0.01, calmSamples - 1, moderate},
		{0.01, 1, light},
		{0.2, 40, light},
		{0.25, 1, moderate},
		{0.01, calmSamples, light},
		{0.9, 1, heavy},
		{0.01, calmSamples, light},
	} {
		for range step.samples {
			g.sample(step.share)
		}
		if g.load() != step.want {
			t.Fatalf("after step %d the load is %d, want %d", i, g.load(), step.want)
		}
	}
}

func TestAHeavyLoadHasMoreThreadsThanASmallMachineHasCores(t *testing.T) {
	defer runtime.SetDefaultGOMAXPROCS()
	moderate.apply()
	usual := runtime.GOMAXPROCS(0)
	want := max(usual, loadedThreads)
	if usual < runtime.NumCPU() {
		want = usual
	}
	if heavy.apply(); runtime.GOMAXPROCS(0) != want {
		t.Errorf("it has %d threads, want %d", runtime.GOMAXPROCS(0), want)
	}
	if moderate.apply(); runtime.GOMAXPROCS(0) != usual {
		t.Errorf("it has kept %d threads, want %d", runtime.GOMAXPROCS(0), usual)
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
