package chaos

import (
	"errors"
	"testing"
	"time"
)

func TestASoakFailsOnSteadyGrowthOfAnyGauge(t *testing.T) {
	const length = 30 * time.Minute
	for name, c := range map[string]struct {
		curve func(minutes float64) float64
		want  error
	}{
		"filling, then level": {func(m float64) float64 { return 20 * min(m, 10) }, nil},
		"a saw-tooth":         {func(m float64) float64 { return 100 + 40*float64(int(m)%2) }, nil},
		"a leak":              {func(m float64) float64 { return 100 + 3*m }, errGrowth},
	} {
		for g, gauge := range gauges {
			var samples []sample
			for at := time.Duration(0); at < length; at += 10 * time.Second {
				for slot := range slots {
					s := sample{at: at, slot: slot}
					if slot == hostSlot {
						s.values[g] = c.curve(at.Minutes())
					}
					samples = append(samples, s)
				}
			}
			if _, got := checkGrowth(samples, length); !errors.Is(got, c.want) {
				t.Errorf("%s in %s gave %v, want %v", name, gauge.name, got, c.want)
			}
		}
	}
	if _, err := checkGrowth(nil, length); err == nil {
		t.Error("a soak with no samples passed")
	}
}
