package state

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/internal/kv"
)

// stored returns the owner's log on disk, and a peer's in memory.
func stored(t *testing.T) (owner, peer *replica) {
	t.Parallel()
	store := onDisk(filepath.Join(t.TempDir(), "store"))
	t.Cleanup(func() { must(0, store.Close()) })
	return &replica{Log: must(store.CreateLog(who("owner"), membership("peer"))), t: t, now: epoch}, replicas(t, "peer")[1]
}

// repair checks that Verify finds damage, and none afterwards.
func (r *replica) repair() Repair {
	r.t.Helper()
	if _, _, err := r.store.Verify(r.t.Context()); Problems(err) == nil {
		r.t.Fatalf("Verify returned %v", err)
	}
	must(0, r.store.Repair(r.t.Context()))
	if !r.update(func(*Update) error { return nil }).Repaired {
		r.t.Error("the next update did not tell of the repair")
	}
	if _, _, err := r.store.Verify(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
	repairs := r.store.Repairs()
	return repairs[len(repairs)-1]
}

func (r *replica) dump(tables ...byte) (text string) {
	for _, table := range tables {
		must(0, r.store.scan(r.space.key(table), func(key, record []byte) bool {
			text += fmt.Sprintf("%x %x\n", key, record)
			return true
		}))
	}
	return text
}

func TestARebuiltIndexIsTheSame(t *testing.T) {
	owner, peer := stored(t)
	random := rand.New(rand.NewPCG(5, 6))
	writes := func() (ws []Write) {
		for _, k := range random.Perm(20)[:1+random.IntN(3)] {
			ws = append(ws, write(fmt.Sprint("state:", k), []any{nil, random.Int64N(1000)}[min(random.IntN(4), 1)]))
		}
		return ws
	}
	mod := replicas(t, "peer")[0] // the owner on another machine, who has seen none of it
	for range 60 {
		owner.set(writes()...)
		owner.accept(peer.set(writes()...))
	}
	for _, demoted := range []bool{false, true} {
		if demoted {
			owner.learn(mod.change(roles.Change{Kind: roles.SetRole, Member: who("peer").Member(), Role: routes.ReadOnly}))
		}
		indexes := []byte{tableCurrent, tableBuckets, tableScopes, tableAside, tableCommits}
		before, totals, values := owner.dump(indexes...), owner.meta, map[string]Record{}
		for k := range 20 {
			values[fmt.Sprint("state:", k)] = owner.get(fmt.Sprint("state:", k))
		}
		if demoted == (owner.dump(tableAside) == "") {
			t.Fatal("the demotion should set commits aside")
		}
		must(0, owner.store.write(kv.Op{Key: owner.space.scoped(tableSlots, "", "state:3")}))
		if r := owner.repair(); r.Commits != 120 || r.Rewritten+r.Missing+r.LostRooms != 0 {
			t.Errorf("the repair was %+v", r)
		}
		if owner.dump(indexes...) != before || owner.meta.Commits != totals.Commits || owner.meta.HistorySize != totals.HistorySize {
			t.Errorf("the index has changed, and its totals from %+v to %+v", totals, owner.meta)
		}
		for key, want := range values {
			if (Change{want, owner.get(key)}).changed() {
				t.Errorf("%s is %v, want %v", key, owner.get(key), want)
			}
		}
	}
}

func TestOwnValuesOutliveTheirCommit(t *testing.T) {
	owner, peer := stored(t)
	owner.set(write("state:mine", "old"), write("state:gone", "old"))
	mine, theirs := owner.set(write("state:mine", "new"), write("state:gone", nil)), peer.set(write("state:theirs", 1))
	owner.accept(theirs)
	version := owner.get("state:mine").Version
	owner.spoil(mine)
	owner.spoil(theirs)
	if r := owner.repair(); r.Commits != 1 || r.Rewritten != 2 || r.Missing != 1 || owner.get("state:mine").Version != version {
		t.Errorf("the repair was %+v, and left %v", r, owner.get("state:mine"))
	}
	owner.want("state:mine", `"new"`)
	owner.want("state:gone", "(absent)")
	owner.want("state:theirs", "(absent)")
	owner.accept(theirs)
	owner.want("state:theirs", "1")
}

func TestARepairDoesNotBringBackAnErasedRoom(t *testing.T) {
	owner, _ := stored(t)
	owner.set(write("state:a", 1))
	store := owner.store
	must(0, store.Erase(owner.saved.Room))
	_ = store.current().MarkDamaged("a test says so")
	must(0, store.Repair(t.Context()))
	if rooms := must(store.Rooms()); len(rooms) != 0 || len(store.Repairs()) != 1 {
		t.Errorf("it holds %v after %+v", rooms, store.Repairs())
	}
}

// spoil damages a stored commit.
func (r *replica) spoil(raw []byte) {
	id := roles.Hash(raw)
	key := r.space.key(tableCommits, id[:]...)
	record := must(r.store.get(key))
	record[len(record)-1]++
	must(0, r.store.write(kv.Op{Key: key, Value: record}))
}

func TestASetThatIsSignedAgainKeepsTheAddsOnIt(t *testing.T) {
	owner, peer := stored(t)
	start := owner.set(write(gold, 100))
	peer.now = epoch.Add(time.Minute)
	owner.accept(peer.set(add(gold, 7))) // which has not seen the set
	owner.set(add(gold, 1))
	owner.spoil(start)
	owner.repair()
	owner.want(gold, "101")
}

func TestAddsAfterARepairDoNotReplaceThoseThatItLost(t *testing.T) {
	owner, peer := stored(t)
	lost := owner.set(add(gold, 10))
	peer.accept(lost)
	must(0, owner.store.scan(owner.space.key(tableTallies), func(key, _ []byte) bool {
		return owner.store.write(kv.Op{Key: slices.Clone(key)}) == nil
	}))
	owner.spoil(lost)
	owner.repair()
	peer.accept(owner.set(add(gold, 1)))
	peer.want(gold, "11")
}
