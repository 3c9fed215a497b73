package reconcile

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	owner = roles.NewIdentity(sha256.Sum256([]byte("owner")))
	first = must(owner.SignEntry(roles.ID{}, nil, 0, roles.Change{Kind: roles.Create, Text: "Room", Table: routes.Default().Encode()}, nil))
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

func newLog() *state.Log {
	return must(state.MemoryStore(state.Retention{}).CreateLog(owner, must(roles.NewLog(first))))
}

// commits returns n commits of one key each, spread over the maps ("" is room-wide).
func commits(n int, maps ...string) []*state.Commit {
	var raws [][]byte
	log := newLog()
	for i := range n {
		mapID, key := maps[i%len(maps)], fmt.Sprint("world:sky:", i)
		if mapID == "" {
			key = fmt.Sprint("state:", i)
		}
		raws = append(raws, must(log.Update(epoch, func(u *state.Update) {
			must(0, u.Write(state.Call{Map: mapID, Writes: []state.Write{{Key: key, Value: []byte{1}}}}))
		})).Written...)
	}
	return must(state.VerifyCommits(raws))
}

func holding(commits []*state.Commit) *state.Log {
	log := newLog()
	store(log, nil, commits)
	return log
}

func store(log *state.Log, entries []*roles.Entry, commits []*state.Commit) {
	must(log.Update(epoch, func(u *state.Update) {
		for _, e := range entries {
			must(0, u.AcceptEntry(e))
		}
		for _, c := range commits {
			must(0, u.Accept(c, false))
		}
	}))
}

type traffic struct {
	bytes, rounds, entries, commits int
	scopes                          []string // in the order that their commits came
}

func overWire[T any](tr *traffic, message T) (arrived T) {
	raw := must(cbor.Marshal(message))
	tr.bytes += len(raw)
	must(0, cbor.Unmarshal(raw, &arrived))
	return arrived
}

func pull(to, from *state.Log, inUse ...string) (tr traffic) {
	p, theirs := NewPull(to.Members()), from.Snapshot()
	for req, more := p.Next(inUse); more; req, more = p.Next(inUse) {
		got := must(p.Step(to.Snapshot(), overWire(&tr, must(Answer(theirs, overWire(&tr, req))))))
		store(to, got.Entries, must(state.VerifyCommits(got.Commits)))
		tr.rounds, tr.entries, tr.commits = tr.rounds+1, tr.entries+len(got.Entries), tr.commits+len(got.Commits)
		if len(got.Commits) > 0 {
			tr.scopes = slices.Compact(append(tr.scopes, p.scope))
		}
	}
	return tr
}

func TestAPullFetchesExactlyWhatIsMissing(t *testing.T) {
	all := commits(3000, "", "a", "a", "a", "b")
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		var mine, theirs []*state.Commit
		missing := 0
		share := []float64{0, 0.01, 0.5, 0.999}[seed%4]
		for _, c := range all {
			iHave, theyHave := random.Float64() < share, random.Float64() < []float64{0.01, 0.5, 1}[seed%3]
			if iHave {
				mine = append(mine, c)
			}
			if theyHave {
				theirs = append(theirs, c)
			}
			if theyHave && !iHave {
				missing++
			}
		}
		a, b := holding(mine), holding(theirs)
		if tr := pull(a, b); tr.commits != missing {
			t.Errorf("seed %d: %d commits were sent, and %d were missing", seed, tr.commits, missing)
		}
		if pull(b, a); a.Snapshot().Digest() != b.Snapshot().Digest() {
			t.Errorf("seed %d: the digests differ", seed)
		}
		if tr := pull(a, b); tr.rounds != 2 || tr.bytes > 300 {
			t.Errorf("seed %d: a pull between equals took %+v", seed, tr)
		}
	}
}

func TestAPullCostsInProportionToTheDifference(t *testing.T) {
	all := commits(20_000, "a")
	if tr := pull(holding(all[10:]), holding(all)); tr.commits != 10 || tr.bytes > 14_000 || tr.rounds > 8 {
		t.Errorf("10 of 20,000 commits took %+v", tr)
	}
}

func TestScopesComeInOrderOfUse(t *testing.T) {
	tr := pull(newLog(), holding(commits(40, "a", "b", "c", "")), "c")
	if want := []string{"", "c", "a", "b"}; !slices.Equal(tr.scopes, want) {
		t.Errorf("got %q, want %q", tr.scopes, want)
	}
}

func TestMoreMapsThanOneReplyLists(t *testing.T) {
	maps := make([]string, 2*maxScopes)
	for i := range maps {
		maps[i] = fmt.Sprint(i)
	}
	if tr := pull(newLog(), holding(commits(len(maps), maps...))); tr.commits != len(maps) {
		t.Errorf("%d commits came", tr.commits)
	}
}

func TestOnlyRecentEntriesAreSentAgain(t *testing.T) {
	grow := func(log *state.Log, n int, name string) {
		must(log.Update(epoch, func(u *state.Update) {
			for range n {
				must(u.Change(roles.Change{Kind: roles.SetRoomName, Text: name}))
			}
		}))
	}
	a, b := newLog(), newLog()
	grow(b, 2000, "shared")
	if tr := pull(a, b); tr.entries != 2000 || tr.rounds < 3 {
		t.Fatalf("the first pull took %+v", tr)
	}
	grow(a, 20, "a")
	grow(b, 5, "b")
	if tr := pull(a, b); tr.entries > 5+20 || a.Members().Len() != 2026 {
		t.Errorf("after a fork it took %+v", tr)
	}
}

// Whatever a peer sends, the answer is an error or a reply, and never a panic.
func FuzzAnswerAndStep(f *testing.F) {
	all := commits(200, "a")
	theirs, mine := holding(all).Snapshot(), holding(all[100:]).Snapshot()
	for p, round := NewPull(mine.Members), uint8(0); ; round++ {
		req, more := p.Next(nil)
		if !more {
			break
		}
		r := must(Answer(theirs, req))
		f.Add(round, must(cbor.Marshal(req)))
		f.Add(round, must(cbor.Marshal(r)))
		must(p.Step(mine, r))
	}
	f.Fuzz(func(t *testing.T, round uint8, raw []byte) {
		var req Request
		if cbor.Unmarshal(raw, &req) == nil {
			if r, err := Answer(theirs, req); err == nil && len(must(cbor.Marshal(r))) > 2<<20 {
				t.Error("the reply is over the limit")
			}
		}
		p := NewPull(mine.Members)
		for i := range uint8(100) {
			req, more := p.Next(nil)
			r, err := Answer(theirs, req)
			if i == round {
				r = Reply{}
				err = cbor.Unmarshal(raw, &r)
			}
			if !more || err != nil {
				return
			}
			if _, err := p.Step(mine, r); err != nil {
				return
			}
		}
	})
}
