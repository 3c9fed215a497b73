package state

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// wantPlan checks what undoing a member does to each key.
func (r *replica) wantPlan(name string, since time.Time, want map[string]string) {
	r.t.Helper()
	got := map[string]string{}
	r.update(func(u *Update) error {
		for _, step := range slices.Collect(u.PlanUndo(who(name).Member(), since).All()) {
			if got[step.Key] = step.Back.String(); step.Forgotten {
				got[step.Key] = "forgotten"
			}
		}
		return nil
	})
	if !maps.Equal(got, want) {
		r.t.Fatalf("undo gives %v, want %v", got, want)
	}
}

func TestUndoingAnEraseOfAPrefixRestoresJustWhatWasThere(t *testing.T) {
	all := replicas(t, "vandal")
	owner, vandal := all[0], all[1]
	owner.set(write("state:old:gone", "erased"), write("state:before", "built"), write("state:after", "built"))
	owner.erasePrefix("state:old:")
	vandal.pull(owner)
	vandal.now = owner.later()
	owner.accept(vandal.set(write("state:before", "graffiti")), vandal.erasePrefix("state:"), vandal.set(write("state:after", "graffiti")))
	owner.wantPlan("vandal", epoch, map[string]string{"state:before": `"built"`, "state:after": `"built"`})
}

func TestUndoLeavesAMembersEarlierEraseOfThePrefixInForce(t *testing.T) {
	for history, want := range map[int64]map[string]string{
		1 << 20: {"state:round:2": "2"},
		1:       {"state:round:1": "forgotten", "state:round:2": "2"},
	} {
		peer := replicas(t, "peer")[1]
		owner := &replica{Log: must(MemoryStore(Retention{Size: history}).CreateLog(who("owner"), membership("peer"))), t: t, now: epoch}
		peer.accept(owner.set(write("state:round:1", 1)))
		owner.accept(peer.erasePrefix("state:round:"))
		since := owner.later()
		peer.accept(owner.set(write("state:round:2", 2)))
		owner.accept(peer.erasePrefix("state:round:"))
		owner.wantPlan("peer", since, want)
	}
}

func TestAdoptingAnEraseOfAPrefixSparesLaterWrites(t *testing.T) {
	all := replicas(t, "peer")
	owner, peer := all[0], all[1]
	peer.accept(owner.set(write("state:item:old", 1)))
	ban := owner.change(setRole("peer", routes.None))
	void := [][]byte{peer.set(write("state:item:brief", 1)), peer.erasePrefix("state:item:"), peer.set(write("state:item:next", 1))}
	peer.learn(ban)
	owner.later()
	owner.set(write("state:item:new", 1))
	for _, want := range []int{3, 0} { // the erase is listed room-wide and for its map
		owner.update(func(u *Update) error {
			refused := u.SetAside(must(VerifyCommits(void)))
			if len(refused) != want {
				t.Fatalf("%d writes are set aside, want %d: %v", len(refused), want, refused)
			}
			for _, r := range refused {
				must(0, u.Adopt(r))
			}
			return nil
		})
	}
	for key, want := range map[string]string{"old": "(absent)", "brief": "(absent)", "next": "1", "new": "1"} {
		owner.want("state:item:"+key, want)
	}
}

func TestAnEraseOfAPrefixCanBeUndoneAndVoided(t *testing.T) {
	for _, keys := range []int{3, maxListed + 3} {
		all := replicas(t, "vandal", "other")
		owner, vandal, other := all[0], all[1], all[2]
		owner.set(append(items(0, keys, "built"), write("state:items", 1))...)
		owner.compact(Compaction{})
		owner.set(items(0, 1, "rebuilt")...)
		vandal.pull(owner)
		other.pull(owner)
		want := owner.values()
		ban := owner.change(roles.Change{Kind: roles.SetRole, Member: vandal.self.Member()})

		other.accept(vandal.erasePrefix("state:item:"))
		if other.finishChores(); len(other.values()) != 1 {
			t.Fatalf("%d keys are left, want the one outside the prefix", len(other.values()))
		}
		other.update(func(u *Update) error {
			plan := slices.Collect(u.PlanUndo(vandal.self.Member(), epoch).All())
			if len(plan) != keys || plan[0].Back.String() != `"rebuilt"` || plan[1].Back.String() != `"built"` {
				t.Fatalf("undo would put back %d of %d keys, or the wrong values", len(plan), keys)
			}
			return nil
		})
		if out := other.learn(ban); !out.Reload || !maps.Equal(other.values(), want) {
			t.Fatal("the values are not back, or views are not told, once the erase is void")
		}
		if other.finishChores(); !maps.Equal(other.values(), want) {
			t.Fatal("the values are gone again after the sweep")
		}
	}
}
