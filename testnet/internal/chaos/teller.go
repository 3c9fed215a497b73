//go:build unix

package chaos

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
)

func accountKey(i int) string { return fmt.Sprint("room:account:", i) }
func purseKey(i int) string   { return fmt.Sprint("room:purse:", i) }
func tripsKey(i int) string   { return fmt.Sprint("room:trips:", i) }

// teller is one game of the bank. It has one call under way at a time.
type teller struct {
	*mirror
	bank *bank
	id   int
	rng  *rand.Rand

	// The accounts and the amount of its latest turn, which it tries again while it gets no answer.
	pair       []int
	amount     int64
	unanswered bool
}

// decide makes one of the three kinds of decision.
//
// An add that is in doubt could have taken effect at almost any later point, so each one doubles the orders to be searched.
// A teller that has been left in doubt therefore makes only conditional transfers until the next audit.
func (t *teller) decide() error {
	if !t.unanswered {
		t.pair, t.amount = t.rng.Perm(accounts), 1+t.rng.Int64N(credit)
	}
	pair, amount := t.pair, t.amount
	t.unanswered = false
	switch kind := t.rng.IntN(4); {
	case kind < 2 || t.bank.doubting[t.id].Load():
		return t.update(pair[0], pair[1], 1+amount/4)
	case kind == 2:
		return t.addBounded("batches of bounded adds", decision{
			{account: pair[0], amount: -amount, min: -credit, max: math.MaxInt64},
			{account: pair[1], amount: amount, min: math.MinInt64, max: credit},
		})
	}
	return t.addBounded("bounded adds", decision{{account: till, amount: 2*amount - credit, min: -credit, max: credit}})
}

// update moves an amount between accounts, if the first has the credit. Each of its tries is a decision.
func (t *teller) update(from, to int, amount int64) error {
	const kind = "conditional transfers"
	var last decision
	var began time.Time
	err := t.Update(t.node.ctx, []string{accountKey(from), accountKey(to)}, func(current map[string]remote.Entry) (writes []remote.Write, err error) {
		if last != nil { // only a conflict brings another call
			t.record(kind, last, declined, began)
		}
		last = nil
		next := decision{{account: from, conditional: true}, {account: to, conditional: true}}
		for i, c := range next {
			if next[i].seen, err = amountIn(current[accountKey(c.account)]); err != nil {
				return nil, err
			}
		}
		if next[0].seen-amount < -credit {
			return nil, nil
		}
		next[0].amount, next[1].amount = -amount, amount
		for _, c := range next {
			writes = append(writes, remote.Write{Key: accountKey(c.account), Value: c.seen + c.amount})
		}
		last, began = next, time.Now()
		return writes, nil
	})
	if last == nil {
		return err
	}
	return t.conclude(kind, last, began, err, "conflict")
}

func (t *teller) addBounded(kind string, d decision) (err error) {
	var writes []remote.Write
	for _, c := range d {
		writes = append(writes, remote.Write{Key: accountKey(c.account), Add: &remote.Add{Amount: c.amount, Min: &c.min, Max: &c.max}})
	}
	began := time.Now()
	if len(writes) == 1 {
		_, err = t.Add(t.node.ctx, writes[0].Key, *writes[0].Add)
	} else {
		err = t.BatchIf(t.node.ctx, nil, writes...)
	}
	if refused(err, "conflict") { // which changes nothing, and says nothing of the balances
		t.node.run.count(kind + ": crowded out")
		return nil
	}
	return t.conclude(kind, d, began, err, "out_of_range")
}

// conclude records how a decision has ended, given the reason with which its kind is declined. It returns any error that the bank does not expect.
func (t *teller) conclude(kind string, d decision, began time.Time, err error, reason string) error {
	switch {
	case err == nil:
		t.record(kind, d, applied, began)
	case refused(err, reason):
		t.record(kind, d, declined, began)
	default:
		t.record(kind, d, inDoubt, began)
		t.bank.doubting[t.id].Store(true)
		t.unanswered = true
		if !refused(err, "unreachable") {
			return err
		}
	}
	return nil
}

func (t *teller) record(kind string, d decision, o outcome, began time.Time) {
	t.bank.books.decided(t.id, d, o, began, time.Now())
	t.node.run.count(kind + ": " + string(o))
}

// transfer moves an amount between purses, which needs no other node.
func (t *teller) transfer() error {
	pair, amount := t.rng.Perm(purses), 1+t.rng.Int64N(1000)
	t.node.writing.Add(1)
	defer t.node.writing.Add(-1)
	err := t.BatchIf(t.node.ctx, nil,
		remote.Write{Key: purseKey(pair[0]), Add: &remote.Add{Amount: -amount}},
		remote.Write{Key: purseKey(pair[1]), Add: &remote.Add{Amount: amount}},
		remote.Write{Key: tripsKey(t.node.slot), Add: &remote.Add{Amount: 1}})
	t.bank.books.transferred(t.node.slot, err == nil)
	if err != nil {
		t.node.run.count("unbounded transfers: " + string(inDoubt))
		return err
	}
	t.node.run.count("unbounded transfers: " + string(applied))
	return nil
}

func amountIn(e remote.Entry) (n int64, err error) {
	if e.Value != nil {
		err = e.Value.Decode(&n)
	}
	return n, err
}
