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

// gauges are what a soak measures. One may rise by a tenth and by its slack, which are for its saw-tooth.
var gauges = [...]struct {
	name  string
	slack float64
	// floor has it judged by its least value, and not its median. The store's buffers for
	// building tables make the heap several times larger for a while, which would hide a leak.
	floor bool
}{{"resident MiB", 8, false}, {"heap target MiB", 4, true}, {"goroutines", 0, false}, {"open files", 2, false}, {"folder MiB", 8, false}}

// sample is one reading of a node's gauges.
type sample struct {
	at     time.Duration
	slot   int
	values [len(gauges)]float64
}

// leastSamples is how many each part of a soak needs for its median to mean anything.
const leastSamples = 10

// checkGrowth leaves out the first third of a soak, in which the room fills,
// and compares the other two. It returns their figures as a table.
// The guest's slot has a new node every few rounds, and is not judged.
func checkGrowth(samples []sample, length time.Duration) (string, error) {
	var text strings.Builder
	var growth []error
	out := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "\tnode\tlevel in the 2nd third\tin the last\tpeak in the 2nd third\tin the last")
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
			before, after := early[len(early)/2], late[len(late)/2]
			if gauge.floor {
				before, after = early[0], late[0]
			}
			fmt.Fprintf(out, "%s\t%d\t%.0f\t%.0f\t%.0f\t%.0f\n", gauge.name, slot, before, after, slices.Max(early), slices.Max(late))
			if after > 1.1*before+gauge.slack {
				growth = append(growth, fmt.Errorf("%w: node %d went from %.0f to %.0f %s", errGrowth, slot, before, after, gauge.name))
			}
		}
	}
	err := errors.Join(append(growth, out.Flush())...)
	return text.String(), err
}
