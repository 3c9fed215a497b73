package sim

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first history")
	histories = flag.Uint64("histories", 300, "how many histories to run; with 1, -v prints its trace")
)

// floors is the least share of histories, in percent, that must have each feature.
var floors = map[Feature]uint64{
	VoidEntries: 50, SetAside: 80, Saved: 50, CameBack: 15,
	RefusedEntries: 45, RefusedCommits: 45, Forgotten: 15, SplitSpans: 2,
}

func TestHistories(t *testing.T) {
	var (
		mu          sync.Mutex
		failures    = map[uint64]Result{}
		having, sum = Tally{}, Tally{}
		next        atomic.Uint64
		workers     sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < *histories; i = next.Add(1) - 1 {
				r := Run(*firstSeed + i)
				mu.Lock()
				if r.Failure != nil {
					failures[*firstSeed+i] = r
				}
				if len(failures) >= 20 {
					next.Store(*histories)
				}
				for feature, n := range r.Tally {
					having[feature], sum[feature] = having[feature]+min(n, 1), sum[feature]+n
				}
				mu.Unlock()
				if *histories == 1 && r.Failure == nil {
					t.Log(strings.Join(r.Trace, "\n"))
				}
			}
		})
	}
	workers.Wait()

	for i, seed := range sortedKeys(failures) {
		if i == 0 {
			t.Logf("the history of seed %d:\n%s", seed, strings.Join(failures[seed].Trace, "\n"))
		}
		t.Error(complaint(seed, failures[seed].Failure))
	}
	if t.Failed() {
		return
	}
	for _, feature := range sortedKeys(sum) {
		t.Logf("%7d of %d histories had %s (%d in all)", having[feature], *histories, feature, sum[feature])
	}
	for feature, floor := range floors {
		if *histories >= 300 && uint64(having[feature])*100 < floor**histories {
			t.Errorf("only %d of %d histories had %s; want %d%%", having[feature], *histories, feature, floor)
		}
	}
}

func complaint(seed uint64, f *Failure) string {
	return fmt.Sprintf("seed %d breaks %q: %s\nrepeat it: go test ./testnet/internal/sim -run TestHistories -seed %d -histories 1", seed, f.Check, f.Detail, seed)
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// The trace ends with the digest, so it stands for every signed byte too.
func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	for seed := range uint64(15) {
		if a, b := Run(seed), Run(seed); !slices.Equal(a.Trace, b.Trace) || !maps.Equal(a.Tally, b.Tally) {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, strings.Join(a.Trace, "\n"), strings.Join(b.Trace, "\n"))
		}
	}
}
