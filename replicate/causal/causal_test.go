package causal

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/worldnode/worldnode/roles"
)

var me, ana, bo = roles.Member{1}, roles.Member{2}, roles.Member{3}

func mark(m roles.Member, seq uint64) Mark { return Mark{Member: m, Run: 7, Seq: seq} }

func wantDue(t *testing.T, tr *Tracker, n int) []Fetch {
	t.Helper()
	due := tr.Due()
	if len(due) != n {
		t.Fatalf("%d fetches are due, want %d", len(due), n)
	}
	return due
}

func TestACommitOnItsWayCostsNoFetch(t *testing.T) {
	tr := NewTracker(me, 1)
	for seq := uint64(1); seq < 20; seq++ {
		tr.Judged(ana, Span{7, seq, seq})
		if !tr.Await(ana, mark(ana, seq)) || tr.Await(ana, mark(ana, seq+1)) {
			t.Fatalf("it should hold exactly %d commits", seq)
		}
		tr.Tick()
		wantDue(t, tr, 0)
	}
}

func TestALostCommitIsFetched(t *testing.T) {
	tr := NewTracker(me, 1)
	tr.Judged(ana, Span{7, 1, 1})
	tr.Await(ana, mark(ana, 2))
	for range graceTicks {
		wantDue(t, tr, 0)
		tr.Tick()
	}
	tr.Fetched(wantDue(t, tr, 1)[0], true)

	tr.Judged(ana, Span{7, 4, 5})
	if tr.Await(ana, mark(ana, 5)) {
		t.Fatal("it holds 5 without 3")
	}
	tr.Fetched(wantDue(t, tr, 1)[0], true) // at once, since the gap is known
	if tr.Judged(ana, Span{7, 6, 6}); !tr.Holds(ana, mark(ana, 6)) {
		t.Error("gossip does not go on from the fetch")
	}
}

func TestOneMembersWordOnAnotherCountsOnlyForItself(t *testing.T) {
	tr := NewTracker(me, 1)
	tr.Await(ana, mark(bo, 9))
	tr.Fetched(wantDue(t, tr, 1)[0], true)
	if !tr.Holds(ana, mark(bo, 9)) || tr.Holds(bo, mark(bo, 9)) {
		t.Error("a fetch from ana should settle what ana named, and not what bo does")
	}
}

func TestARoundNeedsAFetchThatBeganAfterIt(t *testing.T) {
	tr := NewTracker(me, 1)
	tr.Synced(ana, 1, 99)
	early := wantDue(t, tr, 1)[0]
	tr.Synced(ana, 2, 99)
	wantDue(t, tr, 0)
	if tr.Fetched(early, true); !tr.Synced(ana, 1, 99) || tr.Synced(ana, 2, 99) {
		t.Fatal("the fetch should count for its own round alone")
	}
	for failures := range maxFailures {
		if tr.Synced(ana, 2, 99) {
			t.Fatalf("it gave up after %d failures", failures)
		}
		for range graceTicks << failures {
			tr.Tick()
		}
		tr.Fetched(wantDue(t, tr, 1)[0], false)
	}
	if !tr.Synced(ana, 2, 99) || !tr.Synced(ana, 3, 99) {
		t.Error("it still waits for a member that never answers")
	}
}

func TestAMemberCannotHoldARoundUpByLinkingAgain(t *testing.T) {
	tr := NewTracker(me, 1)
	for tick := range 10 {
		if tr.Synced(ana, uint64(tick+1), 10) {
			t.Fatalf("it gave up after %d ticks", tick)
		}
		for _, f := range tr.Due() {
			tr.Fetched(f, false)
		}
		tr.Linked(ana)
		tr.Tick()
	}
	if !tr.Synced(ana, 11, 10) {
		t.Error("it is still waiting")
	}
}

func TestAMarkIsHeldOnlyWithEveryCommitBeforeIt(t *testing.T) {
	for seed := range uint64(300) {
		random, tr := rand.New(rand.NewPCG(seed, 0)), NewTracker(me, 1)
		var have []bool // for each commit of ana's
		var fetch *Fetch
		var snapshot int
		for step := range 200 {
			switch random.IntN(4) {
			case 0:
				arrives := random.IntN(5) > 0
				if have = append(have, arrives); arrives {
					tr.Judged(ana, Span{7, uint64(len(have)), uint64(len(have))})
				}
			case 1:
				seq := random.IntN(len(have) + 1)
				if tr.Await(ana, mark(ana, uint64(seq))) && slices.Contains(have[:seq], false) {
					t.Fatalf("seed %d, step %d: it holds %d of %v", seed, step, seq, have)
				}
			case 2:
				tr.Tick()
				for _, f := range tr.Due() {
					fetch, snapshot = &f, len(have)
				}
			case 3:
				if ok := random.IntN(4) > 0; fetch != nil {
					for i := range snapshot {
						have[i] = have[i] || ok
					}
					tr.Fetched(*fetch, ok)
					fetch = nil
				}
			}
		}
	}
}

func TestHeldItemsKeepTheirSendersOrderAndExpire(t *testing.T) {
	var h Holdback
	var got []string
	ready := map[string]bool{"a2": true, "a3": true, "b1": true}
	add := func(from roles.Member, name string, size, ticks int) {
		h.Add(from, Held{Size: size, Ticks: ticks, Expire: func() { got = append(got, "no "+name) }, Try: func(int) bool {
			if ready[name] {
				got = append(got, name)
			}
			return ready[name]
		}})
	}
	add(ana, "a1", maxHeld, 9)
	add(ana, "over", 1, 9)
	add(bo, "b1", 1, 9)
	add(bo, "b2", 1, 1)
	h.Tick()
	h.Tick()
	ready["a1"] = true
	h.Retry()
	add(ana, "a0", 1, 1)
	add(ana, "a2", 1, 9)
	add(ana, "a3", 1, 9)
	h.Tick()
	h.Tick()
	h.Retry()
	if want := []string{"no over", "b1", "no b2", "a1", "no a0", "a2", "a3"}; !slices.Equal(got, want) || !h.Empty() || h.size != 0 {
		t.Errorf("got %q with %d bytes left, want %q", got, h.size, want)
	}
}
