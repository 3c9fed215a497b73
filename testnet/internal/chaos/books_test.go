package chaos

import (
	"errors"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

func TestTheAuditPassesOnlyWhatOneOrderExplains(t *testing.T) {
	// Each of these moves 5 from account 0, which may go down to -5, to account 1.
	swap := decision{{account: 0, amount: -5, conditional: true}, {account: 1, amount: 5, conditional: true}}
	bounded := decision{{account: 0, amount: -5, min: -5, max: credit}, {account: 1, amount: 5, min: -credit, max: credit}}
	type call struct {
		decision
		outcome
		began, ended time.Duration
	}
	once, twice := holdings{balances: balances{-5, 5}}, holdings{balances: balances{-10, 10}}
	for _, c := range []struct {
		name  string
		calls []call
		held  holdings
		want  error
	}{
		{"one of two rivals wins", []call{{swap, declined, 1, 4}, {swap, applied, 2, 3}}, once, nil},
		{"both rivals win", []call{{swap, applied, 1, 4}, {swap, applied, 2, 3}}, once, ErrNotLinearizable},
		{"a bound is passed", []call{{bounded, applied, 1, 4}, {bounded, applied, 2, 3}}, twice, ErrNotLinearizable},
		{"a refusal comes before its cause", []call{{bounded, declined, 1, 2}, {swap, applied, 3, 4}}, once, ErrNotLinearizable},
		{"an acknowledged decision is lost", []call{{swap, applied, 1, 2}}, holdings{}, ErrNotLinearizable},
		{"one in doubt never takes effect", []call{{swap, inDoubt, 1, 2}}, holdings{}, nil},
		{"one in doubt takes effect late", []call{{bounded, inDoubt, 1, 2}, {swap, declined, 3, 4}}, once, nil},
		{"one in doubt takes effect twice", []call{{bounded, inDoubt, 1, 2}}, twice, ErrNotLinearizable},
		{"one in doubt takes effect and is undone", []call{{swap, inDoubt, 1, 2}, {swap, declined, 3, 4}}, holdings{}, ErrNotLinearizable},
		{"a repeat in doubt takes effect", []call{{swap, inDoubt, 1, 2}, {swap, inDoubt, 3, 4}}, once, nil},
		{"an add to the till is lost", []call{{decision{{account: till, amount: 1, max: 1}}, applied, 1, 2}}, holdings{}, ErrNotLinearizable},
		{"half of a batch is applied", []call{{swap, inDoubt, 1, 2}}, holdings{balances: balances{-5}}, errNotConserved},
		{"a purse is minted", nil, holdings{purses: [purses]int64{1}}, errNotConserved},
	} {
		b := new(books)
		for _, call := range c.calls {
			b.decided(0, call.decision, call.outcome, b.epoch.Add(call.began), b.epoch.Add(call.ended))
		}
		if err := b.audit([]holdings{c.held}, func(porcupine.Model, porcupine.LinearizationInfo) {}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
	}
}

func TestTheAuditCountsEachAcknowledgedTransferOnce(t *testing.T) {
	for counted, want := range []error{ErrLost, nil, nil, errInvented} {
		b := new(books)
		b.transferred(0, true)
		b.transferred(0, false)
		if err := b.audit([]holdings{{trips: [slots]int64{int64(counted)}}}, nil); !errors.Is(err, want) {
			t.Errorf("with %d counted: got %v, want %v", counted, err, want)
		}
	}
}
