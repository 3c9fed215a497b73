package chaos

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

var errGrowth = errors.New("a node is growing")

// bound lets a percentile of a gauge's samples rise by a tenth and by its slack, which are for the gauge's saw-tooth.
type bound struct {
	percentile int
	slack      float64
}

// gauges are what a soak measures. The store's buffers for building tables make the heap several times
// larger for about half of the time. So its lower quartile shows a small leak that those would hide,
// and the higher percentiles, with more slack, show memory that piles up and is let go now and then.
var gauges = [...]struct {
	name   string
	bounds []bound
}{
	{"resident MiB", []bound{{50, 8}}},
	{"heap target MiB", []bound{{25, 4}, {50, 24}, {75, 48}}},
	{"goroutines", []bound{{50, 0}}},
	{"open files", []bound{{50, 2}}},
	{"folder MiB", []bound{{50, 8}}},
}

// sample is one reading of a node's gauges.
type sample struct {
	at     time.Duration
	slot   int
	values [len(gauges)]float64
}

// leastSamples is how many each part of a soak needs for its percentiles to mean anything.
const leastSamples = 10

// checkGrowth leaves out the first third of a soak, in which the room fills,
// and compares the other two. It returns their figures as a table.
// The guest's slot has a new node every few rounds, and is not judged.
func checkGrowth(samples []sample, length time.Duration) (string, error) {
	var text strings.Builder
	var growth []error
	out := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "\tpercentile\tnode\tlevel in the 2nd third\tin the last\tpeak in the 2nd third\tin the last")
	for g, gauge := range gauges {
		for slot := range guestSlot {
			var thirds [3][]float64
			for _, s := range samples {
				if s.slot == slot {
					third := min(3*s.at/length, 2)
					thirds[third] = append(thirds[third], s.values[g])
				}
			}
			early, late := slices.Sorted(slices.Values(thirds[1])), slices.Sorted(slices.Values(thirds[2]))
			if min(len(early), len(late)) < leastSamples {
				return "", fmt.Errorf("node %d has too few samples to judge; soak for longer", slot)
			}
			for _, b := range gauge.bounds {
				before, after := early[len(early)*b.percentile/100], late[len(late)*b.percentile/100]
				fmt.Fprintf(out, "%s\t%d\t%d\t%.0f\t%.0f\t%.0f\t%.0f\n", gauge.name, b.percentile, slot, before, after, slices.Max(early), slices.Max(late))
				if after > 1.1*before+b.slack {
					growth = append(growth, fmt.Errorf("%w: node %d went from %.0f to %.0f %s at percentile %d", errGrowth, slot, before, after, gauge.name, b.percentile))
				}
			}
		}
	}
	err := errors.Join(append(growth, out.Flush())...)
	return text.String(), err
}
