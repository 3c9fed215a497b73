package chaos

import (
	"errors"
	"math"
	"testing"
	"time"
)

const length = 30 * time.Minute

// soakWith judges a soak in which one gauge of one node follows a curve.
func soakWith(gauge int, curve func(minutes float64) float64) error {
	var samples []sample
	for at := time.Duration(0); at < length; at += 10 * time.Second {
		for slot := range slots {
			s := sample{at: at, slot: slot}
			if slot == hostSlot {
				s.values[gauge] = curve(at.Minutes())
			}
			samples = append(samples, s)
		}
	}
	_, err := checkGrowth(samples, length)
	return err
}

func TestASoakJudgesTheHeapByMoreThanItsMinimum(t *testing.T) {
	const heap = 1
	// The heap is at low for the first two minutes of every five, and at high for the rest.
	cycle := func(m, low, high float64) float64 {
		if int(m)%5 < 2 {
			return low
		}
		return high
	}
	for name, c := range map[string]struct {
		curve func(minutes float64) float64
		want  error
	}{
		"level, with the store's buffers": {func(m float64) float64 { return cycle(m, 35, 200) }, nil},
		"one early sample that is low":    {func(m float64) float64 { return cycle(m, min(35, 20+100*math.Abs(m-10)), 200) }, nil},
		"a small leak under the buffers":  {func(m float64) float64 { return cycle(m, 35+1.2*m, 200) }, errGrowth},
		"a leak that begins late":         {func(m float64) float64 { return 35 + 8*max(m-21, 0) }, errGrowth},
		"ever more between two drops":     {func(m float64) float64 { return cycle(m, 35, 10*m) }, errGrowth},
	} {
		if got := soakWith(heap, c.curve); !errors.Is(got, c.want) {
			t.Errorf("%s gave %v, want %v", name, got, c.want)
		}
	}
}

func TestASoakFailsOnSteadyGrowthOfAnyGauge(t *testing.T) {
	for name, c := range map[string]struct {
		curve func(minutes float64) float64
		want  error
	}{
		"filling, then level": {func(m float64) float64 { return 20 * min(m, 10) }, nil},
		"a saw-tooth":         {func(m float64) float64 { return 100 + 40*float64(int(m)%2) }, nil},
		"a leak":              {func(m float64) float64 { return 100 + 3*m }, errGrowth},
	} {
		for g, gauge := range gauges {
			if got := soakWith(g, c.curve); !errors.Is(got, c.want) {
				t.Errorf("%s in %s gave %v, want %v", name, gauge.name, got, c.want)
			}
		}
	}
	if _, err := checkGrowth(nil, length); err == nil {
		t.Error("a soak with no samples passed")
	}
}
