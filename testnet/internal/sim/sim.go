// Package sim is what the deterministic simulations share. A seed decides a whole history, which
// runs production code on a fake clock and a fake network, in one goroutine, so a failure can be replayed.
//
// Package logs simulates the membership and the durable log, with members who break
// the rules. Package rooms simulates whole rooms, in which time matters.
package sim

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
)

// Result is how one history went.
type Result struct {
	Trace   []string
	Tally   Tally
	Failure *Failure // nil if every check held
}

// Failure is the first check that did not hold.
type Failure struct{ Check, Detail string }

// Tally counts what happened in a history.
type Tally map[Feature]int

// Feature is something that makes a history worth running.
type Feature string

// History is one in progress. Nothing that reaches its trace or its random source may depend on the order of a map.
type History struct {
	Result
	Random *rand.Rand
}

// New starts the history that a seed stands for.
func New(seed uint64) History {
	return History{Result{Tally: Tally{}}, rand.New(rand.NewPCG(seed, 0))}
}

// Try runs play as far as its first failure. A panic in production is one too.
func (h *History) Try(play func()) (result Result) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Failure:
			h.Failure = cause
		default:
			h.Failure = &Failure{"no panic", fmt.Sprintf("%v\n%s", cause, debug.Stack())}
		}
		result = h.Result
	}()
	play()
	return
}

// Chance returns true so many times in a hundred.
func (h *History) Chance(percent int) bool { return h.Random.IntN(100) < percent }

// Logf adds a line to the trace.
func (h *History) Logf(format string, args ...any) {
	h.Trace = append(h.Trace, fmt.Sprintf(format, args...))
}

// Failf ends the history.
func Failf(check, format string, args ...any) {
	panic(&Failure{check, fmt.Sprintf(format, args...)})
}

// Must takes the result of a call that has no reason to fail.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
