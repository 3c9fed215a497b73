package chaos

import (
	"errors"
	"testing"
)

func TestACounterHoldsEachAcknowledgedAddOnce(t *testing.T) {
	plain, decided := place{"", "room:counter:0"}, place{"", "room:decided:0"}
	for _, c := range []struct {
		name   string
		at     place
		checks []hash // after two acknowledged adds and one in doubt
		want   error
	}{
		{"without the add in doubt", plain, []hash{2, 2}, nil},
		{"with it", plain, []hash{3, 3}, nil},
		{"an add is lost", plain, []hash{1}, ErrLost},
		{"an add counts twice", plain, []hash{4}, errInvented},
		{"an add is lost after its check", plain, []hash{3, 2}, ErrLost},
		{"an add appears after its check", plain, []hash{2, 3}, errInvented},
		{"a decision does", decided, []hash{2, 3}, nil},
	} {
		record := newCounters()
		record.begin(c.at)()
		record.begin(c.at)()
		record.begin(c.at)
		var err error
		for _, sum := range c.checks {
			err = errors.Join(err, record.settle(map[place]hash{c.at: sum}))
		}
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
	}
}
