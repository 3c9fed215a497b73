package state

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// slowly makes every room a large one.
var slowly = pace{smallRoom: 1, slice: 40, findings: 12}

func (r *replica) slice() Outcome {
	r.t.Helper()
	return r.update(func(u *Update) error {
		u.Work()
		return nil
	})
}

func (r *replica) finishSlices() {
	r.t.Helper()
	for r.Chores().Rejudging {
		r.slice()
	}
}

// kill drops all that the log has in memory.
func (r *replica) kill() {
	was := r.pace
	r.Log = must(r.store.OpenLog(r.self, r.saved.Room))
	r.pace = was
}

func (r *replica) stored(table byte) (n int) {
	must(0, r.store.scan(r.space.key(table), func(_, _ []byte) bool { n++; return true }))
	return n
}

func (r *replica) digestNow() (d Fingerprint) {
	r.read(func(s *Snapshot) { d = s.Digest() })
	return d
}

// rejudgingHistory returns what some members sign, in an order in which it can arrive. The
// moderators hear little, so their changes void much, and the owner's ban of the admin brings some back.
func rejudgingHistory(t *testing.T, random *rand.Rand, names, keys []string) (records []func(*Update)) {
	all := replicas(t, names...)
	for range 70 {
		at := random.IntN(len(all))
		r, hear := all[at], 40
		var record func(*Update)
		if at < 2 && random.IntN(3) == 0 {
			subject := names[at+random.IntN(len(names)-at)]
			role := []routes.Role{routes.None, routes.ReadOnly, routes.Peer, routes.Mod}[random.IntN(4)]
			must(r.Update(r.later(), func(u *Update) {
				if e, err := u.Change(setRole(subject, role)); err == nil {
					record, hear = func(u *Update) { _ = u.AcceptEntry(e) }, 10
				}
			}))
		} else {
			var writes []Write
			for _, i := range random.Perm(len(keys))[:1+random.IntN(3)] {
				w := write(keys[i], random.IntN(100))
				if random.IntN(2) == 0 {
					w = Write{Key: keys[i], Add: new(random.Int64N(100))}
				}
				writes = append(writes, w)
			}
			out := must(r.Update(r.later(), func(u *Update) { _ = u.Write(Call{Map: "m", Writes: writes}) }))
			for _, c := range must(VerifyCommits(out.Written)) {
				record = func(u *Update) { _ = u.Accept(c, false) }
			}
		}
		if record == nil {
			continue
		}
		records = append(records, record)
		for _, other := range all {
			if random.IntN(100) < hear {
				must(other.Update(other.later(), record))
			}
		}
	}
	return records
}

func TestRejudgingInSlicesEndsAsRejudgingAtOnceDoes(t *testing.T) {
	names, keys := []string{"admin", "a", "b", "c"}, []string{"state:0", "state:1", "state:2", "state:3", "state:4", "state:5", "state:6", "state:7"}
	setAside, killed := 0, 0
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		whole, sliced := replicas(t, names...)[0], replicas(t, names...)[0]
		sliced.pace = slowly
		told := map[string]Tag{}
		step := func(build func(*Update)) {
			timed := func(u *Update) {
				u.SetOvertime(func() bool { return random.Uint64N(2) < seed%3 }) // from never to always
				build(u)
			}
			for _, changes := range must(sliced.Update(whole.now, timed)).Changes {
				for _, c := range changes {
					if c.Before.Tag != told[c.After.Key] {
						t.Fatalf("seed %d: a view is told of a change to %s from a value that it does not hold", seed, c.After.Key)
					}
					told[c.After.Key] = c.After.Tag
				}
			}
		}
		for _, record := range rejudgingHistory(t, random, names, keys) {
			must(whole.Update(whole.later(), record))
			step(func(u *Update) {
				if record(u); random.IntN(2) == 0 {
					u.Work()
				}
			})
			for range random.IntN(8) {
				step((*Update).Work)
			}
			if sliced.Chores().Rejudging && random.IntN(4) == 0 {
				sliced.kill()
				killed++
			}
			must(sliced.verify(t.Context()))
		}
		for sliced.Chores().Rejudging {
			step((*Update).Work)
		}
		for _, key := range keys {
			if got, want := sliced.get(key), whole.get(key); !reflect.DeepEqual(got, want) || got.Tag != told[key] {
				t.Fatalf("seed %d: %s is %+v, want %+v, and views hold %v", seed, key, got, want, told[key])
			}
		}
		if sliced.digestNow() != whole.digestNow() {
			t.Fatalf("seed %d: the digests differ", seed)
		}
		setAside += sliced.stored(tableAside)
	}
	if setAside < 50 || killed < 20 {
		t.Errorf("the histories set aside only %d commits, and had %d kills", setAside, killed)
	}
}

func TestALargeRoomShowsAFewVoidBatchesGoInOneStep(t *testing.T) {
	all := replicas(t, "mod", "peer")
	owner, mod, peer := all[0], all[1], all[2]
	mod.pace = pace{smallRoom: 1}
	var kept [][]byte
	for i := range 900 {
		kept = append(kept, peer.set(write(fmt.Sprint("state:", i), "kept")))
	}
	mod.accept(kept...)
	owner.accept(kept...)
	mod.accept(peer.set(write("state:1", "void"), write("state:2", "void")), peer.set(write("state:1", "void again")))
	void := mod.get("state:2").Tag
	mod.learn(owner.change(setRole("peer", routes.None)))

	meets := func(key string, tag Tag) (err error) {
		must(mod.Update(mod.now, func(u *Update) { err = u.Decisions().Meets(Conditions{Expect: []Expectation{{Key: key, Tag: tag}}}) }))
		return err
	}
	if err := meets("state:2", void); !errors.Is(err, ErrStale) {
		t.Errorf("a decision on a value that is about to be set aside: %v", err)
	}
	if err := meets("state:3", mod.get("state:3").Tag); err != nil {
		t.Errorf("a decision on another: %v", err)
	}

	var changes [][]Change
	count := 0
	for ; mod.Chores().Rejudging; count++ {
		changes = append(changes, mod.slice().Changes...)
	}
	if count < 4 || len(changes) != 1 || len(changes[0]) != 2 {
		t.Errorf("%d slices told views %v", count, changes)
	}
	mod.want("state:1", `"kept"`)
	mod.want("state:2", `"kept"`)
	if mod.digestNow() != owner.digestNow() {
		t.Error("the digests differ")
	}
}

func (r *replica) prepare(c roles.Change) (p *Preparation) {
	r.t.Helper()
	r.update(func(u *Update) (err error) {
		p, err = u.Prepare(c)
		return err
	})
	return p
}

func (r *replica) stageAll(stage func(*Update) bool) (updates int) {
	for more := true; more; updates++ {
		must(r.Update(r.now, func(u *Update) { more = stage(u) }))
	}
	return updates
}

func (r *replica) signPrepared(p *Preparation) (e *roles.Entry, err error) {
	defer p.Close()
	r.stageAll(p.Stage)
	must(r.Update(r.now, func(u *Update) { e, err = p.Sign(u) }))
	return e, err
}

func TestAPreparedBanKeepsWhatArrivesMeanwhile(t *testing.T) {
	all := replicas(t, "peer", "other")
	owner, peer := all[0], all[1]
	owner.pace = slowly
	owner.accept(peer.set(write("state:before", 1)))
	p := owner.prepare(setRole("peer", routes.None))
	owner.accept(peer.set(write("state:early", 1)))
	must(0, p.List(t.Context()))
	owner.change(setRole("other", routes.None)) // which is no reason to start again
	owner.accept(peer.set(write("state:late", 1)))
	ban := must(owner.signPrepared(p))
	owner.finishSlices()
	owner.kill()
	if ban.Kept() != 3 || owner.stored(tablePages) != len(ban.Pages) || owner.stored(tableLoose) != 0 {
		t.Errorf("it keeps %d commits, and %d pages are stored", ban.Kept(), owner.stored(tablePages))
	}
	for _, key := range []string{"state:before", "state:early", "state:late"} {
		owner.want(key, "1")
	}
}

func TestAPreparationThatComesToNothingLeavesNothing(t *testing.T) {
	all := replicas(t, "mod", "peer")
	owner, mod, peer := all[0], all[1], all[2]
	mod.pace = slowly
	mod.accept(peer.set(write("state:a", 1)))

	p := mod.prepare(setRole("owner", routes.None))
	if err := p.List(t.Context()); !errors.Is(err, roles.Forbidden) {
		t.Errorf("a ban of the owner: %v", err)
	}
	p.Close()

	ended, end := context.WithCancel(t.Context())
	end()
	p = mod.prepare(setRole("peer", routes.None))
	if err := p.List(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("a list that was cut short: %v", err)
	}
	p.Close()

	p = mod.prepare(setRole("peer", routes.None))
	must(0, p.List(t.Context()))
	mod.learn(owner.change(setRole("peer", routes.ReadOnly)))
	if _, err := mod.signPrepared(p); !errors.Is(err, ErrOutdated) || mod.stored(tablePages) != 1 {
		t.Errorf("after another change to the member: %v, with %d pages", err, mod.stored(tablePages))
	}
	mod.finishSlices()
	if n := mod.stored(tablePages) + mod.stored(tableLoose) + len(mod.preparing); n != 0 {
		t.Errorf("%d things are left", n)
	}
}

func TestALongKeepListIsStoredAPageAtATime(t *testing.T) {
	r := replicas(t, "peer")[1]
	keep := make([]roles.ID, 2*roles.IDsPerPage+1)
	for i := range keep {
		keep[i] = roles.ID{byte(i >> 8), byte(i)}
	}
	ban := must(who("owner").SignEntry(r.saved.Room, r.saved.Heads, 0, setRole("peer", routes.None), keep))

	r.stageAll(NewStaging([]*roles.Entry{ban}).Stage)
	r.kill()
	r.slice()
	if n := r.stored(tablePages); n != 0 {
		t.Errorf("a kill has left %d pages", n)
	}

	updates := r.stageAll(NewStaging([]*roles.Entry{ban}).Stage)
	r.learn(ban)
	if updates != 3 || r.lastOps > 5 {
		t.Errorf("it took %d updates, and the entry's wrote %d records", updates, r.lastOps)
	}
	r.kill()
	r.slice()
	r.kill()
	if got, _ := r.Members().Entry(r.Members().Len() - 1); !slices.EqualFunc(got.Pages, ban.Pages, slices.Equal) {
		t.Error("the pages differ after a restart")
	}
}
