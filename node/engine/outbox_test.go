package engine

import (
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

func TestARunOfDecisionsSharesItsGossipUnlessSomethingWaits(t *testing.T) {
	o := &outbox{
		alone:    func() bool { return false },
		realtime: state.NewRealtime(roles.Member{1}, new(roles.State)),
		decided:  func(commit []byte) bool { return string(commit) == "decided" },
	}
	now := time.Second
	sends := func(want int, commits ...string) {
		t.Helper()
		for _, c := range commits {
			o.add([][]byte{[]byte(c)})
		}
		got := 0
		if out := o.next(now); out != nil {
			got, o.sending = len(out.Commits.Raw), false
		}
		if got != want {
			t.Fatalf("%d commits are gossiped; want %d", got, want)
		}
	}
	sends(1, "decided")
	sends(0, "decided", "decided")
	if now += decidedInterval; o.deadline() != now {
		t.Fatalf("they are held until %v", o.deadline())
	}
	sends(2)
	sends(2, "decided", "plain")
	sends(0, "decided")
	o.hurry()
	sends(1)
}
