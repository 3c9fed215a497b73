package powercut

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
)

// ErrLost means that a node lacks something that it had acknowledged, or shows a part of a call.
var ErrLost = errors.New("the node does not show what was written")

// facts is what one writer has on the node: each of its keys, cells, blobs, saves or rooms, with a short form of its content.
type facts map[string]string

// ledger records one writer's calls. They are made one at a time, and nobody else touches its facts. So
// after a cut the node must show the effects of the first n calls, for some n that covers the acknowledged ones.
type ledger struct {
	checked facts         // what the node showed at the last check
	effects []func(facts) // of each call since then
	acked   atomic.Int64  // how many of those the node has answered
	owed    int           // how many it had answered by the cut
}

// cut is called no later than the power goes.
func (l *ledger) cut() { l.owed = int(l.acked.Load()) }

// check compares what the node shows with the calls, and starts again from that.
func (l *ledger) check(shown facts) error {
	want := maps.Clone(l.checked)
	for _, effect := range l.effects[:l.owed] {
		effect(want)
	}
	owed := maps.Clone(want)
	for n := l.owed; !maps.Equal(want, shown); n++ {
		if n == len(l.effects) {
			return fmt.Errorf("%w: after %d acknowledged calls and %d others, %q", ErrLost, l.owed, n-l.owed, differences(owed, shown))
		}
		l.effects[n](want)
	}
	l.checked, l.effects, l.owed = shown, nil, 0
	l.acked.Store(0)
	return nil
}

// differences describes the first few.
func differences(want, shown facts) (list []string) {
	all := maps.Clone(want)
	maps.Copy(all, shown)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if want[name] != shown[name] && len(list) < 8 {
			list = append(list, fmt.Sprintf("%s is (%s) and should be (%s)", name, shown[name], want[name]))
		}
	}
	return list
}
