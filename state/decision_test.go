package state

import (
	"bytes"
	"errors"
	"testing"
	"time"
)

func (r *replica) propose(lane uint64, writes ...Write) (c *Commit) {
	r.t.Helper()
	r.update(func(u *Update) (err error) {
		c, err = u.Decisions().Propose(Call{Map: "m", Writes: writes}, lane)
		return err
	})
	return c
}

// The authority knows a batch by its commit, so it would tell both games that theirs had been applied.
func TestTwoGamesThatProposeTheSameWritesSignDifferentCommits(t *testing.T) {
	all := replicas(t, "a")
	owner, ahead := all[0], all[1]
	ahead.now = epoch.Add(time.Minute)
	owner.accept(ahead.set(write(gold, 1)))
	first, second := owner.propose(1, write(gold, 2)), owner.propose(2, write(gold, 2))
	if bytes.Equal(first.raw, second.raw) {
		t.Fatal("they are one commit")
	}
	ahead.accept(first.raw)
	ahead.wantTold()
	owner.accept(first.raw, ahead.set(write(gold, 3)))
	owner.wantTold()
}

func TestALogKnowsWhichDecidedCommitsAPullWouldNotHaveBrought(t *testing.T) {
	all := replicas(t, "a", "b")
	owner, ana, successor := all[0], all[1], all[2]
	ana.accept(owner.set(write(gold, 100)))
	spent, mixed := ana.propose(1, add(gold, -1)), ana.propose(2, add(gold, -1), write("state:bag", "sword"))
	owner.accept(spent.raw)
	successor.accept(owner.set(write(gold, 500))) // the owner's only current commit
	successor.update(func(u *Update) error {
		if applied, err := u.Decisions().Decide(Conditions{}, spent); applied || !errors.Is(err, ErrStale) {
			t.Errorf("the verdict is %v, %v", applied, err)
		}
		if !u.Decisions().Supersedes(spent) || u.Decisions().Supersedes(mixed) {
			t.Errorf("it supersedes the add: %v, and the batch: %v", u.Decisions().Supersedes(spent), u.Decisions().Supersedes(mixed))
		}
		return nil
	})
}
