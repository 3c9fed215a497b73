package remote

import (
	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/value"
)

// change is one key's part in a write, as a mirror shows it: a new entry, or an amount to add.
type change struct {
	Entry
	adds    bool
	amount  int64
	private bool // it must be sealed
}

func keysOfChanges(changes []change) []string {
	keys := make([]string, len(changes))
	for i, c := range changes {
		keys[i] = c.Key
	}
	return keys
}

// answer is how a write has ended.
type answer struct {
	Channel string      `json:"channel"` // of a set
	Value   value.Value `json:"value"`   // of an add that was no part of a batch
	refused bool
}

// unanswered is what a key shows while writes to it are under way. It is a whole value, and not an amount to lay
// over the confirmed one: an add's change arrives before its answer, and would count twice in between.
type unanswered struct {
	Entry
	sets, adds int
	added      int64 // by those adds; it wraps, and comes back as they end
}

func (u *unanswered) begin(c change) {
	if !c.adds {
		u.Entry = c.Entry
		u.sets++
		return
	}
	u.Key, u.adds, u.added = c.Key, u.adds+1, u.added+c.amount
	u.showSum(u.Value, c.amount)
}

// end reports whether that was the last write under way. Each add's answer puts the value
// right, so that a game which never stops adding still sees what the others add.
func (u *unanswered) end(c change, a answer) (last bool) {
	if c.adds {
		u.adds, u.added = u.adds-1, u.added-c.amount
	} else {
		u.sets--
	}
	switch {
	case !c.adds || u.sets > 0:
	case a.Value != nil:
		u.showSum(a.Value, u.added)
	case a.refused && u.Version == "": // with a version it is still the node's value, to which no add could be shown
		u.showSum(u.Value, -c.amount)
	}
	return u.sets+u.adds == 0
}

// showSum changes nothing if the node would refuse the sum, because v is no integer or it overflows.
func (u *unanswered) showSum(v value.Value, amount int64) {
	var n int64
	if v != nil {
		head := cborhead.Read(v)
		if !head.IsInt() {
			return
		}
		n = head.Int()
	}
	if sum := n + amount; sum > n == (amount > 0) {
		u.Entry = Entry{Key: u.Key, Value: cborhead.OfInt(sum).Append(nil)}
	}
}
