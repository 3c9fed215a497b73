package state

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/internal/kv"
	"github.com/worldnode/worldnode/testnet/testenv"
)

const gold = "state:gold"

func add(key string, amount int64) Write { return Write{Key: key, Add: &amount} }

func (r *replica) lasting(key string, v any, lifetime time.Duration) Write {
	w := write(key, v)
	w.Expires = r.now.Add(lifetime).UnixMicro()
	return w
}

func (r *replica) refusal(writes ...Write) (err error) {
	r.update(func(u *Update) error {
		err = u.Write(Call{Map: "m", Writes: writes})
		return nil
	})
	return err
}

// told returns the losses that the replica's game would be told of.
func (r *replica) told() (values []string) {
	r.update(func(u *Update) error {
		for _, o := range u.Overwritten([]roles.Member{u.Self()}, 100) {
			u.ForgetOverwrite(o)
			values = append(values, o.Value.String())
		}
		return nil
	})
	return values
}

func (r *replica) wantTold(values ...string) {
	r.t.Helper()
	if got := r.told(); !reflect.DeepEqual(got, values) {
		r.t.Fatalf("the game is told of %v, want %v", got, values)
	}
}

func (r *replica) current() (count uint64, digest Fingerprint) {
	r.read(func(s *Snapshot) { count, digest = s.Commits().Count, s.Digest() })
	return count, digest
}

func TestAddsMadeApartAllCountAndTheLogDoesNotGrow(t *testing.T) {
	all := replicas(t, "a", "b")
	ana, bo := all[1], all[2]
	bo.accept(ana.set(write(gold, 100)))
	var hers, his []byte
	for range 500 {
		hers, his = ana.set(add(gold, 1)), bo.set(add(gold, -2))
	}
	ana.accept(his)
	bo.accept(hers)
	ana.want(gold, "-400")
	if count, _ := bo.current(); count != 3 || !reflect.DeepEqual(ana.get(gold), bo.get(gold)) {
		t.Errorf("Bo holds %d commits, and has %+v where Ana has %+v", count, bo.get(gold), ana.get(gold))
	}
}

func TestAddsInOneUpdateShareACommitAndEachGetsItsSum(t *testing.T) {
	r := replicas(t)[0]
	out := r.update(func(u *Update) error {
		for i := range int64(100) {
			if sum := must(u.Add(Call{Writes: []Write{add(fmt.Sprint(gold, i%2), 5)}})); sum != 5*(i/2+1) {
				t.Errorf("add %d gave %d", i, sum)
			}
		}
		return nil
	})
	r.want(gold+"1", "250")
	if len(out.Written) != 1 {
		t.Errorf("there are %d commits", len(out.Written))
	}
}

func TestARestoredFolderLosesNoAddThatAMemberHolds(t *testing.T) {
	before, restored := replicas(t, "a")[1], replicas(t, "a")[1]
	before.run, restored.run = 1, 2
	restored.accept(before.set(add(gold, 10)))
	afterBackup := before.set(add(gold, 5))
	restored.set(add(gold, 1))
	restored.accept(afterBackup)
	restored.want(gold, "16")
}

func TestANodeThatMissesATransferHoldsNeitherSideOfIt(t *testing.T) {
	all := replicas(t, "a")
	ana, bo := all[0], all[1]
	first := ana.set(add(gold, 5), add("state:bank", -5))
	bo.accept(ana.set(add(gold, -1), add("state:shop", 1)))
	bo.want(gold, "-1")
	bo.accept(first)
	bo.want(gold, "4")
}

func TestAWriteThatItsWritersOwnDecisionReplacedIsNotTold(t *testing.T) {
	all := replicas(t, "a")
	ana, bo := all[0], all[1]
	bo.accept(ana.set(write("state:door", 1)))
	var decided *Commit
	ana.update(func(u *Update) (err error) {
		decided, err = u.Decisions().Propose(Call{Writes: []Write{write("state:door", 2)}}, 1)
		return err
	})
	bo.accept(decided.Raw())
	ana.accept(bo.set(write("state:door", 3)))
	ana.wantTold()
}

func TestARefusedAddChangesNothing(t *testing.T) {
	r := replicas(t)[0]
	r.set(write(gold, int64(math.MaxInt64)), write("state:name", "Ana"), write("state:speed", 1.5))
	for key, want := range map[string]error{gold: roles.OutOfRange, "state:name": roles.Invalid, "state:speed": roles.Invalid} {
		if err := r.refusal(write("state:other", 1), add(key, 1)); !errors.Is(err, want) {
			t.Errorf("adding to %s gave %v", key, err)
		}
	}
	r.want("state:other", "(absent)")
}

func TestSumsPastAnInt64AreHeldAtItsEndAndNotLost(t *testing.T) {
	all := replicas(t, "a")
	owner, ana := all[0], all[1]
	hers := ana.set(add(gold, math.MaxInt64))
	ana.accept(owner.set(add(gold, math.MaxInt64)))
	ana.want(gold, integer(math.MaxInt64).String())
	owner.accept(hers)
	ana.accept(owner.set(add(gold, -math.MaxInt64)))
	for range 3 { // her own total passes an int64, though the counter never does
		ana.accept(owner.set(add(gold, -math.MaxInt64)))
		owner.accept(ana.set(add(gold, math.MaxInt64)))
	}
	ana.set(add(gold, 7-math.MaxInt64))
	ana.want(gold, "7")
}

func TestOnlyAWriteThatLosesUnseenIsTold(t *testing.T) {
	all := replicas(t, "a", "b")
	cy, ana, bo := all[0], all[1], all[2]

	bo.accept(ana.set(write("state:door", 1)))
	cy.accept(bo.set(write("state:door", 2)))
	ana.accept(cy.set(write("state:door", 3))) // Cy knows of hers only through Bo's
	ana.wantTold()

	bo.now = ana.now.Add(time.Hour)
	hers := ana.set(write("state:sign", 4))
	bo.set(write("state:sign", 5))
	bo.accept(hers) // which has lost already, so his game never sees it
	ana.accept(bo.set(write("state:sign", 6)))
	ana.wantTold("4")
	ana.wantTold()
	bo.wantTold()

	bo.accept(ana.set(add(gold, 1)))
	ana.accept(bo.set(write(gold, 100)))
	ana.wantTold()
	bo.accept(ana.set(add(gold, 1)))
	ana.set(add(gold, 1))
	ana.accept(bo.set(write(gold, 0)))
	ana.want(gold, "0")
	ana.wantTold("102")
}

func TestAValueExpiresWithNoWriteAndComesBackIfTheClockWasWrong(t *testing.T) {
	r := replicas(t)[0]
	r.set(r.lasting(gold, 10, time.Minute), r.lasting("state:later", 1, time.Hour))
	r.set(add(gold, 1))
	_, digest := r.current()
	idle := func(by time.Duration) Outcome {
		r.now = r.now.Add(by)
		return r.update(func(*Update) error { return nil })
	}
	out := idle(time.Minute)
	if len(out.Changes) != 1 || len(out.Changes[0]) != 1 || !out.Changes[0][0].After.Expired || out.Expiry.Next != r.get("state:later").Expires {
		t.Fatalf("expiry gave %+v", out)
	}
	r.want(gold, "(absent)")
	if out = idle(-time.Minute); len(out.Changes) != 1 || out.Changes[0][0].After.Value.String() != "11" {
		t.Fatalf("putting the clock back gave %+v", out)
	}
	if _, now := r.current(); now != digest {
		t.Error("something was written")
	}
	idle(time.Minute)
	r.set(add(gold, 5))
	r.want(gold, "5")
}

func TestManyValuesExpireOverSeveralUpdates(t *testing.T) {
	r := replicas(t)[0]
	const batches, each = 3, 3000
	for b := range batches {
		var writes []Write
		for i := range each {
			writes = append(writes, r.lasting(fmt.Sprint("state:", b, ":", i), 1, time.Minute))
		}
		r.set(writes...)
	}
	r.now = r.now.Add(time.Hour)
	for _, want := range []int{2 * each, each} {
		if out := r.update(func(*Update) error { return nil }); len(out.Changes[0]) != want {
			t.Fatalf("%d expired, want %d", len(out.Changes[0]), want)
		}
	}
}

func TestABanBringsBackTheAddsUnderAVoidSet(t *testing.T) {
	all := replicas(t, "a", "b")
	owner, ana, vandal := all[0], all[1], all[2]
	start := vandal.set(write(gold, 100))
	ana.accept(start)
	owner.accept(start, ana.set(add(gold, 50)))
	ban := owner.change(roles.Change{Kind: roles.SetRole, Member: who("b").Member()})
	ana.accept(vandal.set(write(gold, 0)), vandal.set(add(gold, -7)))
	ana.want(gold, "-7")
	ana.learn(ban)
	ana.want(gold, "150")
	_, hers := ana.current()
	if _, his := owner.current(); hers != his {
		t.Error("they hold different commits")
	}
}

func TestAVoidAddCanBeAdoptedOnce(t *testing.T) {
	all := replicas(t, "a")
	owner, ana := all[0], all[1]
	owner.accept(ana.set(add(gold, 10)))
	owner.change(roles.Change{Kind: roles.SetRole, Member: who("a").Member()})
	void := must(VerifyCommits([][]byte{ana.set(add(gold, 2)), ana.set(add(gold, 3))}))
	owner.now = ana.now.Add(time.Hour)
	for round := range 2 {
		owner.set(add(gold, 100)) // play goes on meanwhile
		owner.update(func(u *Update) (err error) {
			for _, r := range u.SetAside(void) {
				err = errors.Join(err, u.Adopt(r))
			}
			return err
		})
		owner.want(gold, fmt.Sprint(115+100*round))
	}
}

func TestUndoTakesOutAMembersRecentPartOfACounter(t *testing.T) {
	for name, vandalism := range map[string]Write{"add": add(gold, -1000), "set": write(gold, 0)} {
		all := replicas(t, "a", "b")
		owner, ana, vandal := all[0], all[1], all[2]
		share := func(from *replica, w Write) {
			raw := from.set(w)
			for _, r := range all {
				r.accept(raw)
			}
		}
		share(vandal, write(gold, 100))
		share(vandal, add(gold, 20))
		share(ana, add(gold, 3))
		since := owner.now.Add(time.Millisecond)
		share(vandal, vandalism)
		share(ana, add(gold, 4))
		owner.update(func(u *Update) error {
			if plan := slices.Collect(u.PlanUndo(who("b").Member(), since).All()); len(plan) != 1 || plan[0].Back.String() != "127" || plan[0].Forgotten || !u.Holds(plan[0].Record) {
				t.Errorf("undoing the %s would do %+v", name, plan)
			}
			return nil
		})
	}
}

func TestAnyOrderOfSetsAddsAndLifetimesGivesOneState(t *testing.T) {
	for seed := range testenv.Size[uint64](25, 100) {
		random := rand.New(rand.NewPCG(seed, 0))
		all := replicas(t, "a", "b")
		keys := []string{gold, "world:sky:stars"}
		var raws [][]byte
		for range 40 {
			r := all[random.IntN(len(all))]
			var writes []Write
			for _, key := range keys[random.IntN(2):] {
				writes = append(writes, []Write{write(key, nil), write(key, 7), r.lasting(key, 9, 5*time.Second), add(key, 1), add(key, 100), add(key, -3)}[random.IntN(6)])
			}
			r.run += uint64(random.IntN(8) / 7)
			raws = append(raws, r.set(writes...))
			all[random.IntN(len(all))].accept(raws[random.IntN(len(raws))])
		}
		for _, r := range all {
			random.Shuffle(len(raws), func(i, j int) { raws[i], raws[j] = raws[j], raws[i] })
			r.now = epoch.Add(time.Duration(seed) * time.Second)
			r.accept(raws...)
			must(r.verify(context.Background()))
			_, first := all[0].current()
			if _, digest := r.current(); digest != first || !reflect.DeepEqual(r.get(keys[0]), all[0].get(keys[0])) || !reflect.DeepEqual(r.get(keys[1]), all[0].get(keys[1])) {
				t.Fatalf("seed %d: one has %+v, and another %+v", seed, r.get(gold), all[0].get(gold))
			}
		}
	}
}

func TestAddsThatGoWithAVoidSetAreTold(t *testing.T) {
	all := replicas(t, "a", "b")
	owner, ana, vandal := all[0], all[1], all[2]
	ana.accept(owner.set(write(gold, 100)))
	vandal.now = epoch.Add(time.Minute)
	ana.accept(vandal.set(write(gold, 0)))
	ana.set(add(gold, 50))
	ana.learn(owner.change(roles.Change{Kind: roles.SetRole, Member: who("b").Member()}))
	ana.want(gold, "100")
	ana.wantTold("50")
}

func TestABatchThatOnlyOthersStoredDoesNotReplaceALaterOne(t *testing.T) {
	db := &spyDB{DB: kv.Memory()}
	owner := &replica{Log: must(storeOn(db, StoreOptions{}).CreateLog(who("owner"), membership("a"))), t: t, now: epoch}
	ana := replicas(t, "a")[1]
	db.full = true
	if _, err := owner.Update(owner.now.Add(time.Minute), func(u *Update) {
		must(0, u.Write(Call{Writes: []Write{add(gold, -5), add("state:shop", 5)}}))
		ana.accept(u.Sign()...)
	}); err == nil {
		t.Fatal("the disk took it")
	}
	db.full = false
	ana.accept(owner.set(add(gold, -1), add("state:shop", 1))) // by a clock that has been put back
	ana.want("state:shop", "6")
	ana.want(gold, "-6")
}

func TestAVoidAddIsNotAdoptedOnceItsValueHasExpired(t *testing.T) {
	all := replicas(t, "a")
	owner, ana := all[0], all[1]
	ana.accept(owner.set(owner.lasting(gold, 10, time.Minute)))
	owner.change(roles.Change{Kind: roles.SetRole, Member: who("a").Member()})
	void := must(VerifyCommits([][]byte{ana.set(add(gold, 2))}))
	for _, want := range []int{1, 0} {
		owner.update(func(u *Update) error {
			if listed := u.SetAside(void); len(listed) != want {
				t.Errorf("%d writes are listed, want %d", len(listed), want)
			}
			return nil
		})
		owner.now = owner.now.Add(time.Hour)
	}
}

// The commits include adds that no unmodified node makes: on any base, in either phase, and to text.
func TestABanAtAnyPointGivesOneStateAndOneSize(t *testing.T) {
	keys := []string{gold, "world:sky:stars"}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 1))
		all := replicas(t, "a", "b")
		var raws [][]byte
		var ban *roles.Entry
		bases := []base{{}}
		for i := range 40 {
			if i == 20 {
				ban = all[0].change(roles.Change{Kind: roles.SetRole, Member: who("b").Member()})
			}
			r := all[random.IntN(len(all))]
			body := commitBody{Room: r.saved.Room, Heads: r.saved.Heads, Map: "m"}
			for _, key := range keys[random.IntN(2):] {
				w := commitWrite{Key: key, InMap: key != gold, Version: Version(1 + i + random.IntN(9))}
				if random.IntN(3) > 0 {
					on := bases[max(0, len(bases)-1-random.IntN(4))]
					on.onNothing = random.IntN(3) == 0
					w.Version = max(w.Version, on.version+1)
					w.Add = tallyID{base: on, run: random.Uint64N(2)}.add(int64(random.Uint64()))
				} else if bases = append(bases, base{writer: r.self.Member(), version: w.Version}); random.IntN(4) > 0 {
					w.Value, w.Expires = write(key, []any{7, "text"}[random.IntN(4)/3]).Value, []uint64{0, 1, Never - 1}[random.IntN(3)]
				}
				body.Writes = append(body.Writes, w)
			}
			raws = append(raws, sealCommit(r.self, body).raw)
			if i < 20 && random.IntN(2) == 0 {
				all[0].accept(raws[i])
			}
		}
		var states []string
		for _, r := range replicas(t, "a", "b") {
			commits := must(VerifyCommits(raws))
			random.Shuffle(len(commits), func(i, j int) { commits[i], commits[j] = commits[j], commits[i] })
			offer := func(commits []*Commit) {
				r.update(func(u *Update) error {
					for _, c := range commits {
						_ = u.Accept(c, false) // some are void, and some come ahead of the ban that they name
					}
					return nil
				})
			}
			offer(commits[:random.IntN(len(commits))])
			r.learn(ban)
			offer(commits)
			must(r.verify(context.Background()))
			_, digest := r.current()
			if states = append(states, fmt.Sprint(digest, r.get(keys[0]), r.get(keys[1]))); states[0] != states[len(states)-1] {
				t.Fatalf("seed %d: the states are %q", seed, states)
			}
			if counted := r.countSize(); counted != r.meta.Size {
				t.Fatalf("seed %d: the records have %d bytes, and the total says %d", seed, counted, r.meta.Size)
			}
		}
	}
}

// countSize works out meta.Size from the records.
func (r *replica) countSize() (size int64) {
	must(0, r.store.scan(r.space[:], func(key, record []byte) bool {
		switch _, table := splitKey(key); table {
		case tableCurrent, tableAside:
			id := idAtEnd(key)
			size += recordCost(len(must(r.store.get(r.space.key(tableCommits, id[:]...)))))
		case tableSlots, tableGraves:
			_, name := splitScoped(key)
			size += slotCost(name, len(record))
		case tableTallies:
			p, _, _ := decodeTally(key, record)
			size += tallyCost(p)
		}
		return true
	}))
	return size
}

func TestPurchasesOfItemsThatHaveGoneLeaveOneTally(t *testing.T) {
	r := replicas(t)[0]
	var gone []Write
	for i := range 50 {
		r.set(add(gold, -1), write(fmt.Sprint("state:item:", i), "sword"))
		gone = append(gone, write(fmt.Sprint("state:item:", i), nil))
	}
	r.set(gone...)
	r.want(gold, "-50")
	if count, _ := r.current(); count != 2 {
		t.Errorf("the log holds %d commits", count)
	}
}

func TestAnAddCannotLieOnALaterWriteThanItself(t *testing.T) {
	owner := replicas(t, "peer")[0]
	forever := tallyID{base: base{version: Never, onNothing: true}}
	c := sealCommit(who("peer"), commitBody{
		Room: owner.saved.Room, Heads: owner.saved.Heads, Writes: []commitWrite{{Key: "state:junk", Version: clock(epoch), Add: forever.add(1)}},
	})
	owner.update(func(u *Update) error {
		if err := u.Accept(c, false); roles.ReasonOf(err) != roles.Invalid {
			t.Errorf("an add that no erase could take away gives %v", err)
		}
		return nil
	})
}
