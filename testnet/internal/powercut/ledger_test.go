package powercut

import (
	"errors"
	"testing"
)

func TestALedgerAllowsOnlyWholeCallsInOrderWithAllThatWereAcknowledged(t *testing.T) {
	for _, c := range []struct {
		name  string
		shown facts
		want  error
	}{
		{"the acknowledged call", facts{"old": "0", "a": "1"}, nil},
		{"an unanswered one too", facts{"old": "0", "a": "2", "b": "2"}, nil},
		{"all three", facts{"a": "2", "b": "2"}, nil},
		{"a lost call", facts{"old": "0"}, ErrLost},
		{"a loss from before the last check", facts{"a": "1"}, ErrLost},
		{"half of a batch", facts{"old": "0", "a": "2"}, ErrLost},
		{"what nobody wrote", facts{"old": "0", "a": "1", "c": "1"}, ErrLost},
	} {
		l := &ledger{checked: facts{"old": "0"}, effects: []func(facts){
			func(f facts) { f["a"] = "1" },
			func(f facts) { f["a"], f["b"] = "2", "2" },
			func(f facts) { delete(f, "old") },
		}}
		l.acked.Store(1)
		l.cut()
		if err := l.check(c.shown); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
	}
}
