package state

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

func setRole(name string, role routes.Role) roles.Change {
	return roles.Change{Kind: roles.SetRole, Member: who(name).Member(), Role: role}
}

// wantUndo checks the plan for the one key that a member has written since a time.
func (r *replica) wantUndo(name string, since time.Time, want string) {
	r.t.Helper()
	r.update(func(u *Update) error {
		plan := slices.Collect(u.PlanUndo(who(name).Member(), since).All())
		if len(plan) != 1 {
			return fmt.Errorf("the plan is %v", plan)
		}
		got := plan[0].Back.String()
		if plan[0].Forgotten {
			got = "forgotten"
		}
		if got != want {
			return fmt.Errorf("the key goes back to %s, want %s", got, want)
		}
		return nil
	})
}

func (r *replica) later() time.Time {
	r.now = r.now.Add(time.Hour)
	return r.now
}

func TestUndoNeverBringsBackAVoidWrite(t *testing.T) {
	all := replicas(t, "mod", "admin")
	owner, mod, admin := all[0], all[1], all[2]
	const key = "world:chunks:0"
	good := owner.set(write(key, "good"))
	mod.accept(good)
	demotion := owner.change(setRole("mod", routes.Peer))
	promotion := owner.change(setRole("mod", routes.Mod))
	admin.accept(good, mod.set(write(key, "void")), mod.set(write(key, "void again")))
	for _, r := range all[1:] {
		r.learn(demotion)
		r.learn(promotion)
	}
	since := admin.later()
	admin.accept(mod.set(write(key, "grief")))
	admin.wantUndo("mod", since, `"good"`)
}

func TestUndoUsesAWriteThatABanDidNotKeepOnlyBecauseItWasOverwritten(t *testing.T) {
	all := replicas(t, "mod", "peer")
	owner, mod, peer := all[0], all[1], all[2]
	old, moved := peer.set(write("state:a", "old")), peer.set(write("state:a", "moved"))
	owner.accept(old, moved)
	mod.accept(old)
	since := mod.later()
	mod.learn(owner.change(setRole("peer", routes.None))) // the membership always comes first
	mod.accept(moved)
	mod.wantUndo("peer", since, `"old"`)
}

func TestUndoDoesNotFallBackToAnOldEraseForAForgottenValue(t *testing.T) {
	peer := replicas(t, "peer")[1]
	owner := &replica{Log: must(MemoryStore(Retention{Size: 1}).CreateLog(who("owner"), membership("peer"))), t: t, now: epoch}
	peer.accept(owner.set(write("state:a", nil)))
	owner.accept(peer.set(write("state:a", "old")))
	since := owner.later()
	owner.accept(peer.set(write("state:a", "moved")))
	owner.wantUndo("peer", since, "forgotten")
}
