// Package simtest runs a simulation's histories as a test.
package simtest

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/worldnode/worldnode/testnet/internal/sim"
	"github.com/worldnode/worldnode/testnet/testenv"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first history")
	histories = flag.Uint64("histories", 0, "how many histories to run, if not the usual number; with 1, -v prints its trace")
)

// Main is a simulation's TestMain. A history keeps a few megabytes and allocates many, so by default
// the garbage collector would run all the time. GOGC and GOMEMLIMIT still override these settings.
func Main(m *testing.M) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(2500)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(runtime.GOMAXPROCS(0)) * 128 << 20)
	}
	m.Run()
}

// Run plays some usual number of histories on all cores, or in a plain go test a fifth of them. floors gives
// the least share, in percent, that must have each feature. Fewer than the usual number are too few to judge that by.
func Run(t *testing.T, run func(seed uint64) sim.Result, usual uint64, floors map[sim.Feature]uint64) {
	count := cmp.Or(*histories, testenv.Size(usual/5, usual))
	var (
		mu          sync.Mutex
		failures    = map[uint64]sim.Result{}
		having, sum = sim.Tally{}, sim.Tally{}
		next        atomic.Uint64
		workers     sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < count; i = next.Add(1) - 1 {
				r := run(*firstSeed + i)
				mu.Lock()
				if r.Failure != nil {
					failures[*firstSeed+i] = r
				}
				if len(failures) >= 20 {
					next.Store(count)
				}
				for feature, n := range r.Tally {
					having[feature], sum[feature] = having[feature]+min(n, 1), sum[feature]+n
				}
				mu.Unlock()
				if count == 1 && r.Failure == nil {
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
		t.Logf("%7d of %d histories had %s (%d in all)", having[feature], count, feature, sum[feature])
	}
	for feature, floor := range floors {
		if count >= usual && uint64(having[feature])*100 < floor*count {
			t.Errorf("only %d of %d histories had %s; want %d%%", having[feature], count, feature, floor)
		}
	}
}

func complaint(t *testing.T, seed uint64, f *sim.Failure) string {
	return fmt.Sprintf("seed %d breaks %q: %s\nrepeat it: go test in this package, with -run %s -seed %d -histories 1", seed, f.Check, f.Detail, t.Name(), seed)
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// CheckDeterminism fails unless a seed gives the same history twice.
func CheckDeterminism(t *testing.T, run func(seed uint64) sim.Result) {
	for seed := range testenv.Size[uint64](3, 15) {
		if a, b := run(seed), run(seed); !slices.Equal(a.Trace, b.Trace) || !maps.Equal(a.Tally, b.Tally) {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, strings.Join(a.Trace, "\n"), strings.Join(b.Trace, "\n"))
		}
	}
}

// Replay runs histories that are too rare for the usual run to meet. Each seed is named by what happens in it.
func Replay(t *testing.T, run func(seed uint64) sim.Result, seeds map[string]uint64) {
	t.Helper()
	for turn, seed := range seeds {
		if r := run(seed); r.Failure != nil {
			t.Errorf("when %s, %q is broken: %s", turn, r.Failure.Check, r.Failure.Detail)
		}
	}
}
