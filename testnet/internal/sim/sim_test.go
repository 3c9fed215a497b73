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

func TestHistories(t *testing.T) { runHistories(t, Run, floors) }

func TestElections(t *testing.T) {
	runHistories(t, RunElections, map[Feature]uint64{Handovers: 40, Takeovers: 10, Grants: 80, LostClaims: 10, Inherited: 50})
}

func runHistories(t *testing.T, run func(seed uint64) Result, floors map[Feature]uint64) {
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
				r := run(*firstSeed + i)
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
		t.Error(complaint(t, seed, failures[seed].Failure))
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

func complaint(t *testing.T, seed uint64, f *Failure) string {
	return fmt.Sprintf("seed %d breaks %q: %s\nrepeat it: go test ./testnet/internal/sim -run %s -seed %d -histories 1", seed, f.Check, f.Detail, t.Name(), seed)
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// The trace ends with the digest, so it stands for every signed byte too.
func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	for seed := range uint64(15) {
		for _, run := range []func(uint64) Result{Run, RunElections} {
			if a, b := run(seed), run(seed); !slices.Equal(a.Trace, b.Trace) || !maps.Equal(a.Tally, b.Tally) {
				t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, strings.Join(a.Trace, "\n"), strings.Join(b.Trace, "\n"))
			}
		}
	}
}
