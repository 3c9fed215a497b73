package state

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/internal/kv"
)

func TestCommitBytesArePinned(t *testing.T) {
	const head = "58200100000000000000000000000000000000000000000000000000000000000000" + // room
		"582003759fed0728796dd086f924e7a29f34ba223fce5c871f7db782a737aa6676d8" + // writer
		"8158200200000000000000000000000000000000000000000000000000000000000000" + // heads
		"616d" // map
	body := commitBody{Format: 1, Room: roles.ID{1}, Writer: who("owner").Member(), Heads: []roles.ID{{2}}, Map: "m", Writes: []commitWrite{
		{Key: "a", InMap: true, Version: 1000, Value: []byte{0xf6}}, {Key: "b", Version: 1},
	}}
	first := must(hex.DecodeString("8286" + "01" + head + "82" + "846161f51903e841f6" + "846162f401f6" + // null under a; b erased
		"58404305f3faa1a3b59979e87c687695a1780153e9b4ee958766c58ce3cce6a594cf" +
		"780457db9c096e1b88626391a9fbd895af5591ae5e9b7d59e692c7e8a150f109"))
	if got := must(VerifyCommits([][]byte{first}))[0].body; !reflect.DeepEqual(got, body) || !agreesWithTheLibrary(t, first) {
		t.Errorf("a commit of format 1 reads as %+v", got)
	}

	body.Writes[0].Expires, body.Writes[0].Seen = 2000, []byte("abcd12345678ABCDEFGH")
	body.Writes = append(body.Writes, commitWrite{Key: "c", Version: 2, Add: tallyID{base: base{roles.Member{3}, 4, true}, run: 5}.add(-6)})
	c := sealCommit(who("owner"), body)
	const want = "8286" + "02" + head + "83" + "876161f51903e841f6" + "1907d0" + "546162636431323334353637384142434445464748" + "f6" + "876162f401f600f6f6" +
		"876163f402f600f6" + "5839" + "0300000000000000000000000000000000000000000000000000000000000000" + "0000000000000004" + // the base
		"01" + "0000000000000005" + "fffffffffffffffa" + "5840"
	if got := hex.EncodeToString(c.raw[:len(c.raw)-64]); got != want || len(must(VerifyCommits([][]byte{c.raw}))) != 1 {
		t.Errorf("the commit is\n%s", got)
	}
	if writerOfHeld(held{Commit: c}.encode()) != who("owner").Member() {
		t.Error("the writer is not at writerOffset")
	}
}

func FuzzVerifyCommits(f *testing.F) {
	raw := replicas(f)[0].set(write("state:a", 1), write("world:sky:b", nil))
	f.Add(raw)
	f.Fuzz(func(t *testing.T, other []byte) {
		if good, _ := VerifyCommits([][]byte{other}); len(good) > 0 != slices.Equal(raw, other) {
			t.Errorf("%d passed", len(good))
		}
	})
}

func TestAnyOrderOfArrivalGivesOneState(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		all := replicas(t, "a", "b")
		keys := []string{"state:0", "state:1", "state:2", "world:sky:0", "world:sky:1"}
		var commits [][]byte
		for i := range 40 {
			r := all[random.IntN(len(all))]
			r.now = epoch.Add(time.Duration(random.IntN(5)) * time.Second) // clocks that jump, and tie
			var writes []Write
			for _, k := range random.Perm(len(keys))[:1+random.IntN(3)] {
				writes = append(writes, write(keys[k], []any{i, nil}[random.IntN(4)/3]))
			}
			commits = append(commits, r.set(writes...))
			for _, w := range writes {
				if got := r.get(w.Key); !slices.Equal(got.Value, w.Value) {
					t.Fatalf("seed %d: a write to %s lost to a value that it had seen", seed, w.Key)
				}
			}
			all[random.IntN(len(all))].accept(commits[random.IntN(len(commits))])
		}
		var states []string
		for _, r := range all {
			random.Shuffle(len(commits), func(i, j int) { commits[i], commits[j] = commits[j], commits[i] })
			r.accept(commits...)
			r.read(func(s *Snapshot) {
				state := fmt.Sprint(s.Digest())
				for _, key := range keys {
					state += fmt.Sprint(r.get(key))
				}
				if states = append(states, state); state != states[0] || s.Commits().Count > uint64(len(keys)*len(all)) {
					t.Fatalf("seed %d: %d current commits and\n%s\n%s", seed, s.Commits().Count, state, states[0])
				}
			})
		}
	}
}

func TestCallsShareACommitOnlyIfTheyShareAFate(t *testing.T) {
	mod := replicas(t, "mod")[1]
	own := "world:objects:" + who("mod").Member().String()
	var sizes []int
	for _, raw := range mod.update(func(u *Update) (err error) {
		for _, call := range []Call{
			{Map: "m", Writes: []Write{write(own+":a", 1)}},
			{Map: "m", Writes: []Write{write(own+":b", 1)}},
			{Map: "m", Writes: []Write{write(own+":a", 2)}},              // the same key
			{Map: "m", Writes: []Write{write("world:objects:you:a", 1)}}, // an override
			{Map: "n", Writes: []Write{write("world:objects:you:b", 1)}}, // another map
			{Map: "n", Writes: []Write{write("state:a", 1), write("state:b", 1)}},
			{Map: "n", Writes: []Write{write("state:c", 1)}},
			{Map: "m", Writes: []Write{write("state:d", 1)}}, // room-wide, so the map is no matter
		} {
			err = errors.Join(err, u.Write(call))
		}
		return err
	}).Written {
		sizes = append(sizes, len(must(parseCommit(raw)).body.Writes))
	}
	if want := []int{2, 1, 1, 1, 2, 2}; !slices.Equal(sizes, want) {
		t.Errorf("the commits have %v writes, want %v", sizes, want)
	}
	mod.want(own+":a", "2")
}

func TestHistoryIsCappedBySizeAndAge(t *testing.T) {
	r := &replica{Log: must(MemoryStore(Retention{Size: 4000, Age: time.Hour}).CreateLog(who("owner"), membership())), t: t, now: epoch}
	var commits [][]byte
	for i := range 100 {
		commits = append(commits, r.set(write("state:a", i)))
	}
	if r.holds(commits[80]) || !r.holds(commits[95]) {
		t.Error("the history does not hold just the newest 4,000 bytes")
	}
	r.now = r.now.Add(2 * time.Hour)
	r.update(func(*Update) error { return nil })
	if r.holds(commits[98]) || !r.holds(commits[99]) || r.meta.HistorySize != 0 {
		t.Errorf("%d bytes of history are left after its age", r.meta.HistorySize)
	}
}

func TestAVoidWriteFallsBackAndIsOutranked(t *testing.T) {
	all := replicas(t, "mod", "peer")
	owner, mod, peer := all[0], all[1], all[2]
	key := "world:objects:" + who("peer").Member().String() + ":tree"
	planted := peer.set(write(key, "oak"))
	mod.accept(planted)
	mod.now = epoch.Add(24 * time.Hour)
	override := mod.set(write(key, "stump"))
	peer.accept(override)
	peer.want(key, `"stump"`)

	demotion := owner.change(roles.Change{Kind: roles.SetRole, Member: who("mod").Member(), Role: routes.Peer})
	out := peer.learn(demotion)
	peer.want(key, `"oak"`)
	if len(out.Changes) != 1 || out.Changes[0][0].After.Writer != who("peer").Member() || out.SetAside || !peer.holds(override) {
		t.Errorf("the outcome is %+v", out)
	}
	if !mod.learn(demotion).SetAside {
		t.Error("the writer was not told")
	}
	// Should the override ever come back, what was written after seeing it must win.
	peer.set(write(key, "elm"))
	if peer.get(key).Version <= must(parseCommit(override)).newest() {
		t.Error("a new write did not pass the set-aside version")
	}
}

func TestAStoreReopensAsItWasLeftAndAnErasedRoomLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	store := onDisk(dir)
	r := &replica{Log: must(store.CreateLog(who("owner"), membership("peer"))), t: t, now: epoch}
	other := &replica{Log: must(store.CreateLog(who("owner"), func() *roles.Log {
		return must(roles.NewLog(must(who("owner").SignEntry(roles.ID{}, nil, 1, roles.Change{Kind: roles.Create, Text: "Other", Table: routes.Default().Encode()}, nil))))
	}())), t: t, now: epoch}
	r.accept(replicas(t, "peer")[1].set(write("state:a", 1)))
	r.change(roles.Change{Kind: roles.SetRole, Member: who("peer").Member()})
	other.set(write("state:a", 2))
	room, meta := r.Members().Room, r.meta
	must(0, errors.Join(store.SetMetadata(other.Members().Room, "n", []byte{1}), store.Erase(other.Members().Room), store.Close()))

	store = onDisk(dir)
	defer store.Close()
	r.Log = must(store.OpenLog(who("owner"), room))
	r.want("state:a", "1")
	if ban, _ := r.Members().Entry(3); r.meta != meta || ban.Kept() != 1 || !slices.Equal(must(store.Rooms()), []roles.ID{room}) {
		t.Error("the store is not as it was left")
	}
	must(0, store.scan(nil, func(key, _ []byte) bool {
		if key[0] != tableDirectory && !slices.Equal(key[:len(r.space)], r.space[:]) {
			t.Errorf("%q is left of the erased room", key)
		}
		return true
	}))
}

// spyDB counts the records that are read, and can refuse writes.
type spyDB struct {
	kv.DB
	read      int
	full, low bool
}

type spySnapshot struct {
	kv.Snapshot
	db *spyDB
}

func (db *spyDB) Snapshot() kv.Snapshot { return spySnapshot{db.DB.Snapshot(), db} }

func (db *spyDB) Writable() error {
	if db.low {
		return kv.ErrDiskFull
	}
	return nil
}

func (db *spyDB) Write(ops []kv.Op) error {
	if db.full {
		return kv.ErrDiskFull
	}
	return db.DB.Write(ops)
}

func (s spySnapshot) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	return s.Snapshot.Scan(prefix, from, func(key, value []byte) bool {
		s.db.read++
		return visit(key, value)
	})
}

func (s spySnapshot) ScanBounded(prefix, from []byte, visit func(key, value []byte) bool) error {
	return s.Scan(prefix, from, visit)
}

func TestAFailedUpdateLeavesNoTrace(t *testing.T) {
	db := &spyDB{DB: kv.Memory()}
	r := &replica{Log: must(storeOn(db, StoreOptions{}).CreateLog(who("owner"), membership("peer"))), t: t, now: epoch}
	db.full = true
	_, err := r.Update(epoch, func(u *Update) {
		must(u.Change(roles.Change{Kind: roles.SetRole, Member: who("peer").Member()}))
		must(0, u.Write(Call{Writes: []Write{write("state:a", 1)}}))
	})
	db.full = false
	r.set(write("state:b", 2))
	r.want("state:a", "(absent)")
	if !errors.Is(err, roles.DiskFull) || r.Members().Role(who("peer").Member()) != routes.Peer {
		t.Errorf("got %v, and the peer is %v", err, r.Members().Role(who("peer").Member()))
	}
}

// Leaving a room, or banning a member, is the way to free such a disk.
func TestADiskThatIsNearlyFullRefusesOnlyTheCommitsOfAnUpdate(t *testing.T) {
	db := &spyDB{DB: kv.Memory(), low: true}
	r := &replica{Log: must(storeOn(db, StoreOptions{}).CreateLog(who("owner"), membership("peer"))), t: t, now: epoch}
	var refused error
	r.update(func(u *Update) error {
		refused = u.Write(Call{Writes: []Write{write("state:a", 1)}})
		_, err := u.Change(roles.Change{Kind: roles.SetRole, Member: who("peer").Member()})
		return err
	})
	r.want("state:a", "(absent)")
	if !errors.Is(refused, roles.DiskFull) || r.Members().Role(who("peer").Member()) != routes.None {
		t.Errorf("got %v, and the peer is %v", refused, r.Members().Role(who("peer").Member()))
	}
}

func TestListingCostsWhatItReturns(t *testing.T) {
	store := onDisk(t.TempDir())
	defer store.Close()
	db := &spyDB{DB: store.current()}
	r := &replica{Log: must(storeOn(db, StoreOptions{}).CreateLog(who("owner"), membership())), t: t, now: epoch}
	for _, prefix := range []string{"state:a:", "state:z:", "world:sky:"} {
		var writes []Write
		for i := range 4000 {
			writes = append(writes, write(fmt.Sprint(prefix, i), i))
		}
		r.set(writes...)
	}
	r.set(write("state:m:1", 1), write("state:m:2", 2))
	reading := NewRealtime(who("owner").Member(), r.Members()).Read(r.Snapshot(), "m")
	defer reading.Release()
	for _, c := range []struct {
		q        Query
		returned int
	}{
		{Query{Prefix: "state:m:", MaxRecords: 1000}, 2},
		{Query{Prefix: "state:q:", MaxRecords: 1000}, 0},
		{Query{After: "state:z:2", MaxRecords: 50}, 50},
	} {
		db.read, c.q.MaxSize = 0, 1<<20
		if page, _, err := reading.Page(c.q); err != nil || len(page) != c.returned || db.read > 2*c.returned+4 {
			t.Errorf("%+v returned %d records and read %d: %v", c.q, len(page), db.read, err)
		}
	}
}

func TestManyHeadsAreMergedBeforeAWrite(t *testing.T) {
	all := replicas(t, "peer")
	start := all[0].Members()
	for i := range 3 * roles.MaxHeads {
		all[0].learn(must(who("peer").SignEntry(start.Room, start.Heads, int64(i), roles.Change{Kind: roles.Merge}, nil)))
	}
	raw := all[0].set(write("state:a", 1))
	for i, merged := start.Len(), all[0].Members(); i < merged.Len(); i++ {
		e, _ := merged.Entry(i)
		all[1].learn(e)
	}
	all[1].accept(raw)
	all[1].want("state:a", "1")
}

func TestCommitsThatAreExpectedAreStillAcceptedOnce(t *testing.T) {
	all := replicas(t, "peer")
	reader, writer := all[0], all[1]
	var raws [][]byte
	for i := range 100 {
		raws = append(raws, writer.set(write(fmt.Sprint("state:", i), i)))
	}
	commits := must(VerifyCommits(raws))
	slices.SortFunc(commits, func(a, b *Commit) int { return a.id.Compare(b.id) })
	// With a repeat inside it; around those held; and all of them again.
	for _, run := range [][]*Commit{slices.Insert(slices.Clone(commits[40:60]), 9, commits[41]), commits[20:80], commits} {
		reader.update(func(u *Update) (err error) {
			u.Expect(run)
			for _, c := range run {
				err = errors.Join(err, u.Accept(c, true))
			}
			return err
		})
	}
	if reader.meta.Commits != writer.meta.Commits || reader.meta.HistoryNext != 0 {
		t.Errorf("the reader has %+v, and the writer %+v", reader.meta, writer.meta)
	}
}
