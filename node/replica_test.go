package node

import (
	"testing"
	"time"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// A first sync that is interrupted may never bring the value that such a commit overwrote.
func TestUndoLeavesGossipThatCameDuringTheFirstSync(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	n, err := Open(Options{Dir: t.TempDir(), Offline: true})
	ok(err)
	defer n.Close()
	r := n.Home()
	first, _ := r.members.Load().Entry(0)
	members, err := roles.NewLog(first)
	ok(err)
	elsewhere, err := state.MemoryStore(state.Retention{}).CreateLog(n.self, members)
	ok(err)

	for i, key := range []string{"state:during", "state:after"} {
		ok(r.editNotes(func(notes *roomNotes) { notes.Joining = key == "state:during" }))
		out, err := elsewhere.Update(time.Now(), func(u *state.Update) {
			ok(u.Write(state.Call{Writes: []state.Write{{Key: key, Value: []byte{1}}}}))
		})
		ok(err)
		replica{r}.ReceiveCommits(n.self.Member(), replicate.Commits{Raw: out.Written})
		for deadline := time.Now().Add(time.Minute); int(r.Status().Commits) <= i && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
	}
	plan, err := r.PlanUndo(t.Context(), n.ID(), time.Hour)
	ok(err)
	if len(plan) != 1 || plan[0].Key != "state:after" || r.Status().Commits != 2 {
		t.Errorf("of %d commits, undo would take back %v", r.Status().Commits, plan)
	}
}
