package state

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// BenchmarkOpenLargeRoom opens a store whose room has 1,000 members and 5,000
// membership entries. One entry in ten forks from an earlier point, so that
// some are void.
func BenchmarkOpenLargeRoom(b *testing.B) {
	names := make([]string, 999)
	for i := range names {
		names[i] = fmt.Sprint("member ", i)
	}
	members := membership(names...)
	random := rand.New(rand.NewPCG(1, 2))
	past := [][]roles.ID{members.Heads()}
	for entries := 1 + 2*len(names); entries < 5000; {
		parents := members.Heads()
		if random.IntN(10) == 0 {
			parents = past[max(len(past)-20, 0)]
		}
		signer, change := "owner", roles.Change{Kind: roles.SetRole, Member: who(names[random.IntN(20)]).Member(), Role: routes.Peer + routes.Role(random.IntN(2))}
		if random.IntN(2) == 0 { // by one of the twenty, if it is a mod there
			signer, change.Member, change.Role = names[random.IntN(20)], who(names[20+random.IntN(len(names)-20)]).Member(), routes.Role(random.IntN(3))
		}
		if members.Add(must(who(signer).SignEntry(members.Room(), parents, int64(entries), change, nil))) == nil {
			past, entries = append(past, members.Heads()), entries+1
		}
	}
	dir := b.TempDir()
	store := onDisk(dir)
	must(store.CreateLog(who("owner"), members))
	must(0, store.Close())

	var opening time.Duration
	var opened *roles.State
	for b.Loop() {
		start := time.Now()
		store := onDisk(dir)
		opened = must(store.OpenLog(who("owner"), members.Room())).Members()
		opening += time.Since(start)
		must(0, store.Close())
	}
	void := 0
	for i := range opened.Len() {
		if _, isVoid := opened.Entry(i); isVoid {
			void++
		}
	}
	b.ReportMetric(opening.Seconds()/float64(b.N), "open-s")
	b.ReportMetric(float64(len(opened.Members)), "members")
	b.ReportMetric(float64(opened.Len()), "entries")
	b.ReportMetric(float64(void), "void")
}
