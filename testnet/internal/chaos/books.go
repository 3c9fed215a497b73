package chaos

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

// Only decisions write the bank's accounts and its till. All of them start at 0, and money only moves between
// accounts, so those always sum to 0. The till is for single adds, which have no other side.
const (
	accounts = 4
	till     = accounts
	// credit bounds a balance, above and below. Amounts are drawn from so wide a range that no balance comes up twice, and so
	// an account has the version that a teller has read exactly if it has the balance.
	credit = 1 << 40
	// purses are counters that only unbounded adds write. They sum to 0 too.
	purses = 4
	// searchTimeout bounds the search for an order, whose worst case is exponential.
	searchTimeout = time.Minute
)

var (
	// ErrNotLinearizable means that no single order of the decisions explains their answers and the balances that they left.
	ErrNotLinearizable = errors.New("the decisions are not linearizable")
	errNotConserved    = errors.New("a sum is not conserved")
)

type balances [accounts + 1]int64

// holdings is all that one node has of the bank.
type holdings struct {
	balances balances
	purses   [purses]int64
	trips    [slots]int64 // each transfer between purses also adds 1 for its slot
}

// change adds an amount to an account. If conditional, it needs the balance that was seen. Otherwise it must stay within min and max.
type change struct {
	account        int
	amount         int64
	conditional    bool
	seen, min, max int64
}

// decision is one batch, of which all changes are made or none.
type decision []change

type outcome string

const (
	applied  outcome = "applied"
	declined outcome = "declined" // because a condition or a bound did not hold
	inDoubt  outcome = "in doubt"
)

// audit is the reading that ends a history: of the till, or else of the accounts. No decision touches both, so each has a history of its own.
type audit struct {
	ofTill   bool
	balances balances
}

func (a audit) agrees(b balances) bool {
	if a.ofTill {
		return a.balances[till] == b[till]
	}
	return slices.Equal(a.balances[:accounts], b[:accounts])
}

func partition(history []porcupine.Operation) [][]porcupine.Operation {
	var ofAccounts, ofTill []porcupine.Operation
	for _, op := range history {
		if a, ok := op.Input.(audit); ok && a.ofTill || !ok && op.Input.(decision)[0].account == till {
			ofTill = append(ofTill, op)
		} else {
			ofAccounts = append(ofAccounts, op)
		}
	}
	return [][]porcupine.Operation{ofAccounts, ofTill}
}

// bankState is the state of the sequential model that a history is checked against.
type bankState struct {
	balances balances
	audited  bool
}

// step reports whether an operation could have had its outcome in this state, and returns the state after it.
//
// A decision in doubt has no end, so it may come at any point after its call. Before the audit it has to take effect. One that never
// did is put after the audit, where it cannot matter. If it could also do nothing earlier, the search would try every subset of them.
func (s bankState) step(input, output any) (bool, bankState) {
	if read, ok := input.(audit); ok {
		return read.agrees(s.balances), bankState{s.balances, true}
	}
	after, holds := s, true
	for _, c := range input.(decision) {
		after.balances[c.account] += c.amount
		if c.conditional {
			holds = holds && s.balances[c.account] == c.seen
		} else {
			holds = holds && c.min <= after.balances[c.account] && after.balances[c.account] <= c.max
		}
	}
	switch {
	case s.audited:
		return output == inDoubt, s
	case output == declined:
		return !holds, s
	}
	return holds, after
}

// books is the run's own record of the bank: the decisions since the last audit, and the count of transfers between purses.
type books struct {
	epoch time.Time

	mu              sync.Mutex
	opening         balances
	history         []porcupine.Operation
	trips, doubtful [slots]int64
}

func (b *books) decided(teller int, d decision, o outcome, began, ended time.Time) {
	op := porcupine.Operation{ClientId: teller, Input: d, Output: o, Call: int64(began.Sub(b.epoch)), Return: int64(ended.Sub(b.epoch))}
	b.mu.Lock()
	defer b.mu.Unlock()
	// Of equal conditional decisions only one can take effect, so the first that is in doubt stands for its repeats.
	if o != inDoubt || !d[0].conditional || !slices.ContainsFunc(b.history, func(earlier porcupine.Operation) bool {
		return earlier.ClientId == teller && earlier.Output == inDoubt && slices.Equal(earlier.Input.(decision), d)
	}) {
		b.history = append(b.history, op)
	}
}

func (b *books) transferred(slot int, acknowledged bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if acknowledged {
		b.trips[slot]++
	} else {
		b.doubtful[slot]++
	}
}

// audit judges what each node holds once nothing is under way, and begins the next history there.
// If the decisions have no order, it gives draw the model and how far the search came.
func (b *books) audit(nodes []holdings, draw func(porcupine.Model, porcupine.LinearizationInfo)) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	wrong := []error{b.linearizeLocked(nodes[0].balances, draw)}
	for slot, h := range nodes {
		if sum(h.balances[:accounts]) != 0 || sum(h.purses[:]) != 0 {
			wrong = append(wrong, fmt.Errorf("%w: node %d has %+v", errNotConserved, slot, h))
		}
		if h != nodes[0] {
			wrong = append(wrong, fmt.Errorf("%w: node %d has %+v, and node 0 has %+v", errKeys, slot, h, nodes[0]))
		}
	}
	for slot, trips := range nodes[0].trips {
		if least := b.trips[slot]; trips < least {
			wrong = append(wrong, fmt.Errorf("%w: %d of node %d's %d transfers are counted", ErrLost, trips, slot, least))
		} else if most := least + b.doubtful[slot]; trips > most {
			wrong = append(wrong, fmt.Errorf("%w: node %d made at most %d transfers, and %d are counted", errInvented, slot, most, trips))
		}
	}
	b.opening, b.history, b.trips, b.doubtful = nodes[0].balances, nil, nodes[0].trips, [slots]int64{}
	return errors.Join(wrong...)
}

func (b *books) linearizeLocked(closing balances, draw func(porcupine.Model, porcupine.LinearizationInfo)) error {
	const end = math.MaxInt64
	history := append(slices.Clone(b.history),
		porcupine.Operation{Input: audit{false, closing}, Call: end - 2, Return: end - 1},
		porcupine.Operation{Input: audit{true, closing}, Call: end - 2, Return: end - 1})
	for i, op := range history {
		if op.Output == inDoubt {
			history[i].Return = end
		}
	}
	opening := bankState{balances: b.opening}
	model := porcupine.Model{
		Partition: partition,
		Init:      func() any { return opening },
		Step:      func(state, input, output any) (bool, any) { return state.(bankState).step(input, output) },
	}
	switch result, info := porcupine.CheckOperationsVerbose(model, history, searchTimeout); result {
	case porcupine.Illegal:
		draw(model, info)
		return fmt.Errorf("%w: %d of them led from %v to %v", ErrNotLinearizable, len(b.history), b.opening, closing)
	case porcupine.Unknown:
		return fmt.Errorf("found no order for %d decisions in %v", len(b.history), searchTimeout)
	}
	return nil
}

func sum(amounts []int64) (total int64) {
	for _, n := range amounts {
		total += n
	}
	return total
}
