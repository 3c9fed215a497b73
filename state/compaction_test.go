package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/testnet/testenv"
)

func TestACompactionDropsEveryCommitAndChangesNoValue(t *testing.T) {
	all := replicas(t, "a")
	owner, a := all[0], all[1]
	a.set(items(0, 3000, "dropped")...)
	owner.pull(a)
	owner.set(items(100, 3000, nil)...)
	owner.set(Write{Key: "state:gold", Add: new(int64(5))})
	owner.change(roles.Change{Kind: roles.SetRole, Member: a.self.Member()}) // a keep-list must not pin anything
	a.pull(owner)
	want, size := owner.values(), owner.meta.Size

	owner.compact(Compaction{})
	for _, out := range a.pull(owner) {
		if len(out.Changes) > 0 || out.Reload || len(out.Overwritten) > 0 {
			t.Fatalf("a member that had kept up is told of %+v", out)
		}
	}
	for _, r := range all {
		if got := r.values(); !maps.Equal(got, want) || len(got) != 101 {
			t.Fatalf("the values are %v, want %v", got, want)
		}
		if r.commitCount() != 0 || r.meta.Size > size/20 || r.digest() != owner.digest() {
			t.Fatalf("%d commits and %d of %d bytes are left, or the digests differ", r.commitCount(), r.meta.Size, size)
		}
		must(r.verify(t.Context()))
	}
}

func TestASliceEndsWhenItsTimeIsUp(t *testing.T) {
	const commits = 100
	slices := func(overtime bool) (compacting, following int) {
		all := replicas(t, "a")
		owner, a := all[0], all[1]
		for i := range commits {
			a.set(items(i, i+1, "kept")...)
		}
		owner.pull(a)
		for _, r := range all {
			r.overtime = func() bool { return overtime }
		}
		owner.update(func(u *Update) error { return u.Compact(Compaction{}) })
		compacting, following = len(owner.finishChores()), len(a.pull(owner))
		if len(a.values()) != commits || a.commitCount() != 0 || a.digest() != owner.digest() {
			t.Fatalf("%d values and %d commits are left, or the digests differ", len(a.values()), a.commitCount())
		}
		return compacting, following
	}
	if compacting, following := slices(false); compacting >= commits/4 || following >= commits/4 {
		t.Errorf("with no clock, the owner takes %d slices and the member %d", compacting, following)
	}
	if compacting, following := slices(true); compacting < 2*commits || following < commits {
		t.Errorf("with no time, the owner takes only %d slices and the member %d", compacting, following)
	}
}

func TestAMemberThatReturnsKeepsItsWorkAndBringsNothingBack(t *testing.T) {
	all := replicas(t, "away")
	owner, away := all[0], all[1]
	away.set(write("state:a", 1), write("state:b", 1), write("state:gold", 10), write("state:old:x", 1))
	away.set(Write{Key: "state:gold", Add: new(int64(1))})
	owner.pull(away)
	away.update(func(u *Update) error {
		u.NoteShared(u.now)
		return nil
	})
	away.set(write("state:offline", 1), write("state:clash", "mine"))
	away.set(Write{Key: "state:gold", Add: new(int64(100))})

	owner.now = owner.now.Add(time.Hour)
	owner.set(write("state:a", nil), write("state:b", 2), write("state:clash", "theirs"))
	owner.erasePrefix("state:old:")
	owner.compact(Compaction{})
	owner.pull(away)

	var told []Overwrite
	changes := 0
	for _, out := range away.pull(owner) {
		told, changes = append(told, out.Overwritten...), changes+len(out.Changes)+index(out.Reload)
	}
	for _, r := range all {
		r.want("state:a", "(absent)")
		r.want("state:old:x", "(absent)")
		r.want("state:b", "2")
		r.want("state:offline", "1")
		r.want("state:gold", "111")
	}
	if changes != 1 {
		t.Errorf("the checkpoint showed in %d steps, want all of it in one", changes)
	}
	if len(told) != 1 || told[0].Key != "state:clash" || told[0].Value.String() != `"mine"` {
		t.Errorf("the member is told of %v, want only its write that nobody had seen", told)
	}
}

func TestANewcomerAddsToAnErasedCounterBeforeItHasTheTombstones(t *testing.T) {
	all := replicas(t, "new")
	owner, newcomer := all[0], all[1]
	owner.set(write("state:gold", 50), write("state:flag", 1))
	owner.now = owner.now.Add(time.Hour) // so that the erases are ahead of the newcomer's clock
	owner.set(write("state:gold", nil), write("state:flag", nil))
	owner.compact(Compaction{})
	owner.set(Write{Key: "state:gold", Add: new(int64(2))})

	newcomer.takeLog(owner)
	parts := deliveries(owner, true)
	newcomer.deliver(parts[0])
	newcomer.set(Write{Key: "state:gold", Add: new(int64(3))}, write("state:flag", 2))
	newcomer.want("state:gold", "5")
	for _, d := range parts[1:] {
		newcomer.deliver(d)
	}
	newcomer.finishChores()
	owner.pull(newcomer)
	for _, r := range all {
		r.want("state:gold", "5")
		r.want("state:flag", "2")
	}
}

func TestAnExpiredValueStaysUntilASecondClockAgrees(t *testing.T) {
	owner := replicas(t)[0]
	drop := write("state:drop", 1)
	drop.Expires = epoch.Add(time.Hour).UnixMicro()
	owner.set(drop)
	owner.set(add("state:drop", 1))
	owner.now = epoch.Add(48 * time.Hour) // wrongly
	owner.work()
	owner.compact(Compaction{})
	owner.want("state:drop", "(absent)")
	owner.now = epoch
	owner.work()
	if owner.values()["state:drop"] == "" {
		t.Fatal("one wrong clock has taken the value for good")
	}

	owner.now = epoch.Add(48 * time.Hour)
	owner.update(func(u *Update) error {
		u.NoteClock(u.now)
		return nil
	})
	if owner.compact(Compaction{}); owner.commitCount() != 0 || len(owner.ground.layers[0].Live) > 0 {
		t.Fatal("the expired value, or its total, is kept although two clocks agree")
	}
}

func TestARestatedRevisionKeepsItsLifetime(t *testing.T) {
	all := replicas(t, "a")
	owner, newcomer := all[0], all[1]
	drop := write("state:drop", 1)
	drop.Expires = epoch.Add(time.Hour).UnixMicro()
	owner.set(drop)
	owner.compact(Compaction{})
	newcomer.pull(owner)
	snap := newcomer.Snapshot()
	defer snap.Release()
	if revisions := must(snap.History("", drop.Key, 10)); len(revisions) != 1 || revisions[0].Expires != drop.Expires {
		t.Errorf("the history is %+v", revisions)
	}
}

func TestTheBackgroundCompactionWaitsForWasteAndLeavesUndoAlone(t *testing.T) {
	all := replicas(t, "a")
	owner, a := all[0], all[1]
	background := Compaction{KeepRecent: true, IfWasteful: true}
	for i := range 3 {
		a.set(write(fmt.Sprint("state:big:", i), make([]byte, 200<<10)))
	}
	owner.pull(a)
	week := func() { owner.now, a.now = owner.now.Add(8*24*time.Hour), a.now.Add(8*24*time.Hour) }
	week()
	if owner.compact(background); len(owner.ground.layers) > 0 {
		t.Fatal("a room of live values was compacted, which only makes everyone fetch it again")
	}
	owner.set(write("state:big:0", nil), write("state:big:1", nil))
	if owner.compact(background); len(owner.ground.layers) > 0 {
		t.Fatal("erases that could still be undone were settled")
	}
	week()
	a.pull(owner)
	a.set(write("state:big:2", "vandalised"))
	owner.pull(a)
	if owner.compact(background); owner.commitCount() != 1 {
		t.Fatalf("%d commits are left, want only the recent one", owner.commitCount())
	}
	owner.update(func(u *Update) error {
		if plan := slices.Collect(u.PlanUndo(a.self.Member(), u.now.Add(-time.Hour)).All()); len(plan) != 1 || len(plan[0].Back) < 200<<10 {
			t.Fatalf("undo would put back %d values, or not the restated one", len(plan))
		}
		return nil
	})
}

func TestANewcomerWaitsForTheTombstonesOnlyIfOneMayTakeAValueAway(t *testing.T) {
	for _, shared := range []bool{false, true} {
		all := replicas(t, "new")
		owner, newcomer := all[0], all[1]
		torch, sword := owner.lasting("state:torch", 1, time.Hour), write("state:sword", 1)
		if shared {
			owner.set(torch, sword) // the commit stays for the torch
		} else {
			owner.set(torch)
			owner.set(sword)
		}
		owner.set(write("state:sword", nil), write("state:zebra", nil))
		owner.compact(Compaction{})
		owner.set(write("state:tree", 1), write("state:wall", 1))

		newcomer.learn(owner.saved.Checkpoint(owner.ground.layers[0].ID))
		parts := deliveries(owner, true)
		newcomer.deliver(parts[0])
		newcomer.takeLog(owner)
		if shown := newcomer.get("state:sword").Value != nil; shown != shared || newcomer.ground.Doubtful != shared {
			t.Fatalf("the erased key shows: %v, and the room is in doubt: %v; want both %v", shown, newcomer.ground.Doubtful, shared)
		}
		reloaded := false
		for _, d := range parts[1:] {
			reloaded = newcomer.deliver(d).Reload || reloaded
		}
		newcomer.finishChores()
		if newcomer.want("state:sword", "(absent)"); newcomer.ground.Doubtful || reloaded != shared {
			t.Fatalf("the room is still in doubt, or views load again: %v", reloaded)
		}
	}
}

func TestACompactionPushesNothingOutOfTheHistory(t *testing.T) {
	peer := replicas(t, "peer")[1]
	owner := &replica{Log: must(MemoryStore(Retention{Size: 16 << 10}).CreateLog(who("owner"), membership("peer"))), t: t, now: epoch}
	for i := range 20 {
		owner.set(write(fmt.Sprint("state:big:", i), make([]byte, 2<<10)))
	}
	owner.accept(peer.set(write("state:a", "old")))
	owner.now = owner.now.Add(8 * 24 * time.Hour)
	since := owner.now
	owner.accept(peer.set(write("state:a", "moved")))
	if owner.compact(Compaction{KeepRecent: true}); owner.commitCount() != 1 {
		t.Fatalf("%d commits are left, want only the recent one", owner.commitCount())
	}
	owner.wantUndo("peer", since, `"old"`)
	if v := must(owner.verify(t.Context())); v.Commits > 6 {
		t.Fatalf("%d commits are stored, which is more than half of the history holds", v.Commits)
	}
}

func TestANewOwnerSavesTheCheckpointThatATransferFromAnOldCopyVoids(t *testing.T) {
	all := replicas(t, "heir", "other")
	owner, heir, other := all[0], all[1], all[2]
	oldCopy := replicas(t, "heir", "other")[0]
	owner.set(items(0, 3, "built")...)
	owner.compact(Compaction{})
	want := owner.values()
	heir.pull(owner)
	other.pull(owner)

	transfer := oldCopy.change(roles.Change{Kind: roles.Transfer, Member: heir.self.Member()})
	for _, r := range all {
		r.learn(transfer)
		r.finishChores()
	}
	for _, r := range append(all, oldCopy) {
		if r.pull(heir); !maps.Equal(r.values(), want) || r.digest() != heir.digest() {
			t.Fatalf("the values are %v, want %v, or the digests differ", r.values(), want)
		}
	}
}

func TestABanThatComesAheadOfACheckpointTakesNothingThatItRestates(t *testing.T) {
	all := replicas(t, "peer", "away")
	owner, peer := all[0], all[1]
	peer.accept(owner.set(write("state:erased", 1)))
	owner.accept(peer.set(write("state:erased", nil)), peer.set(write("state:built", 1)))
	peer.set(write("state:late", 1))
	all[2].pull(peer)
	owner.compact(Compaction{})
	owner.change(roles.Change{Kind: roles.SetRole, Member: peer.self.Member()})

	for _, r := range all[1:] {
		r.takeLog(owner)
		r.finishChores()
		r.want("state:erased", "(absent)")
		r.want("state:built", "1")
		r.Log = must(r.store.OpenLog(r.self, r.saved.Room))
		if r.pull(owner); !maps.Equal(r.values(), owner.values()) || r.digest() != owner.digest() {
			t.Fatalf("the values are %v, want %v, or the digests differ", r.values(), owner.values())
		}
		r.read(func(s *Snapshot) {
			if aside := must(s.asideSet()); len(aside) != 1 {
				t.Fatalf("%d commits are set aside, want only the one that the owner never had", len(aside))
			}
		})
	}
}

// A twin that gets every commit, and no checkpoint, shows what the values must be.
func TestCheckpointsNeverChangeWhatTheCommitsAloneWouldGive(t *testing.T) {
	for seed := range testenv.Size[uint64](12, 40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, all := rand.New(rand.NewPCG(seed, 0)), replicas(t, "mod", "admin", "twin")
			owner, players, twin := all[0], all[:3], all[3]
			for _, r := range players {
				r.overtime = func() bool { return random.Uint64N(3) < seed%4 } // from never to always
			}
			mirrors := make([]map[string]string, len(players))
			follow := func(i int, outcomes ...Outcome) {
				for _, out := range outcomes {
					if out.Reload || len(out.ReloadMaps) > 0 {
						mirrors[i] = nil
					}
					for _, c := range slices.Concat(out.Changes...) {
						if delete(mirrors[i], c.After.Key); c.After.Value != nil && mirrors[i] != nil {
							mirrors[i][c.After.Key] = shown(c.After)
						}
					}
				}
				if now := players[i].values(); mirrors[i] == nil {
					mirrors[i] = now
				} else if !maps.Equal(mirrors[i], now) {
					t.Fatalf("the changes give %v, and a scan %v", mirrors[i], now)
				}
			}
			key := func() string {
				return fmt.Sprint([]string{"state:", "world:sky:"}[random.IntN(2)], random.IntN(2), ":", random.IntN(3))
			}
			for range 120 {
				i := random.IntN(len(players))
				r, w := players[i], write(key(), random.IntN(9))
				step := func(u *Update) error { return u.Write(Call{Map: "m", Writes: []Write{w}}) }
				switch random.IntN(12) {
				case 0, 1:
					w.Value = nil
				case 2, 3, 4:
					w = Write{Key: w.Key, Add: new(int64(1 + random.IntN(5)))}
					r.run += random.Uint64N(2)
				case 5:
					step = func(u *Update) error { return u.ErasePrefix("m", w.Key[:len(w.Key)-random.IntN(3)], false, 0) }
				case 6:
					follow(0, owner.update(func(u *Update) error { return u.Compact(Compaction{}) }))
					continue
				case 7:
					for range random.IntN(8) {
						follow(0, owner.work())
					}
					continue
				case 8, 9:
					from := players[random.IntN(len(players))]
					follow(i, r.takeLog(from))
					for _, d := range deliveries(from, false) {
						follow(i, r.deliver(d))
					}
					for range random.IntN(5) {
						follow(i, r.work())
					}
					continue
				case 10:
					r.Log, mirrors[i] = must(r.store.OpenLog(r.self, r.saved.Room)), nil
					r.run = random.Uint64()
					continue
				}
				out := r.update(step)
				follow(i, out)
				twin.update(func(u *Update) error {
					for n := range r.saved.Len() {
						e, _ := r.saved.Entry(n)
						must(0, u.AcceptEntry(e))
					}
					return u.Accept(must(VerifyCommits(out.Written))[0], false)
				})
			}
			for range 2 {
				for i, r := range players {
					follow(i, r.finishChores()...)
					for _, from := range players {
						follow(i, r.pull(from)...)
					}
				}
			}
			for _, r := range players {
				if got, want := r.values(), twin.values(); !maps.Equal(got, want) || r.digest() != owner.digest() {
					t.Fatalf("the values are\n%v, want\n%v, or the digests differ", got, want)
				}
				must(r.verify(t.Context()))
			}
			if owner.compact(Compaction{}); owner.commitCount() != 0 || !maps.Equal(owner.values(), twin.values()) {
				t.Fatalf("the last compaction leaves %d commits, or changes a value", owner.commitCount())
			}
		})
	}
}

func TestErasesAndValuesThatTheNodeMergesDoNotShareACommit(t *testing.T) {
	out := replicas(t)[0].update(func(u *Update) error {
		for _, w := range slices.Concat(items(0, 3, "big"), items(3, 6, nil)) {
			must(0, u.Write(Call{Writes: []Write{w}}))
		}
		return nil
	})
	if len(out.Written) != 2 {
		t.Fatalf("three sets and three erases made %d commits, want 2", len(out.Written))
	}
}
