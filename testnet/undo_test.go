package testnet_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func TestUndoPutsBackWhatAMemberChanged(t *testing.T) {
	net, days := skewed(t, 3)
	g, room := playAll(t, net), roomOf(t, net, net.Peers[0])
	builder, vandal := net.Peers[1], net.Peers[2]
	g[2].set(object(vandal, "old"), "where it was")
	for _, key := range []string{"world:sky:painted", "world:sky:erased", "world:sky:repaired"} {
		g[1].set(key, "builder's")
	}
	net.Settle()
	for i := range days {
		days[i].Store(2)
	}
	g[2].set(object(vandal, "old"), "moved")
	g[2].set(object(vandal, "old"), "moved again")
	g[2].set("world:sky:painted", "vandal's")
	g[2].set("world:sky:repaired", "vandal's")
	g[2].erase("world:sky:erased")
	g[2].enter("cave")
	g[2].set(object(vandal, "new"), "graffiti")
	net.Settle()
	g[1].set("world:sky:repaired", "by hand")
	net.Settle()
	must(room.Ban(t.Context(), vandal.ID))

	wantReason(t, errOf(roomOf(t, net, builder).Undo(t.Context(), vandal.ID, time.Hour)), node.ErrForbidden)
	digest := room.Status().Digest
	plan := must(room.PlanUndo(t.Context(), vandal.ID, time.Hour))
	wantEqual(t, "the digest after a dry run", room.Status().Digest, digest)
	wantEqual(t, "the keys to change", len(plan), 4)
	wantEqual(t, "the undo", fmt.Sprint(must(room.Undo(t.Context(), vandal.ID, time.Hour))), fmt.Sprint(plan))
	g[1].sees(object(vandal, "old"), `"where it was"`)
	g[1].sees("world:sky:painted", `"builder's"`)
	g[1].sees("world:sky:erased", `"builder's"`)
	g[1].has("world:sky:repaired", `"by hand"`)
	g[1].enter("cave")
	g[1].sees(object(vandal, "new"), absent)
	wantEqual(t, "the keys left to undo", len(must(room.Undo(t.Context(), vandal.ID, time.Hour))), 0)
}

func TestUndoByANewModErasesNothingOlder(t *testing.T) {
	net, _ := cast(t, "peer")
	member := net.Peers[1]
	g := play(t, net, member)
	g.set(object(member, "old"), 1)
	g.set(object(member, "moved"), 1)
	net.Settle()
	mod := net.Add()
	mod.Join(net.Peers[0].Invite("mod"))
	g.set(object(member, "moved"), 2)
	g.set(object(member, "new"), 2)
	net.Settle()
	must(roomOf(t, net, mod).Undo(t.Context(), member.ID, 1000*time.Hour))
	g.sees(object(member, "new"), absent)
	g.sees(object(member, "moved"), "1")
	g.has(object(member, "old"), "1")
}

func TestUndoLeavesWhatItsHistoryHasForgotten(t *testing.T) {
	t.Parallel()
	net := harness.New(t, 2, harness.Options{Configure: func(_ int, o *node.Options) { o.HistorySize = 1 }})
	net.Share("")
	member := net.Peers[1]
	g := play(t, net, member)
	g.set(object(member, "old"), 1)
	net.Settle()
	mod := net.Add()
	mod.Join(net.Peers[0].Invite("mod"))
	g.set(object(member, "old"), 2)
	net.Settle()
	undone := must(roomOf(t, net, mod).Undo(t.Context(), member.ID, time.Hour))
	wantReason(t, undone[0].Err, node.ErrNotFound)
	play(t, net, mod).has(object(member, "old"), "2")
}

func TestAnUndoAppliesItsPreviewHoweverMuchHasHappenedSince(t *testing.T) {
	net, days := skewed(t, 3)
	g, room, vandal := playAll(t, net), roomOf(t, net, net.Peers[0]), net.Peers[2]
	g[1].set("state:painted", "builder's")
	net.Settle()
	for _, key := range []string{"state:again", "state:new", "state:painted", "state:repaired"} {
		g[2].set(key, "vandal's")
	}
	net.Settle()
	listed := must(room.Reverse(t.Context(), vandal.ID, time.Hour, node.UndoOptions{DryRun: true}))

	for i := range days { // all that was listed is out of the last hour
		days[i].Store(2)
	}
	g[2].set("state:again", "later")
	g[2].set("state:unlisted", "later")
	g[1].set("state:repaired", "by hand")
	net.Settle()
	must(room.Ban(t.Context(), vandal.ID))
	done := must(room.Reverse(t.Context(), vandal.ID, time.Hour, node.UndoOptions{Plan: listed.Plan}))

	wantEqual(t, "the keys", done.Len(), 4)
	wantEqual(t, "the changes", fmt.Sprint(done.At(1), done.At(2)), fmt.Sprint(listed.At(1), listed.At(2)))
	wantReason(t, done.At(0).Err, node.ErrTaken)
	wantReason(t, done.At(3).Err, node.ErrTaken)
	g[0].has("state:again", `"later"`)
	g[0].has("state:new", absent)
	g[0].has("state:painted", `"builder's"`)
	g[0].has("state:repaired", `"by hand"`)
	g[0].has("state:unlisted", `"later"`)
}

func TestAnUndoWritesBackNoValueButTheOneInItsPreview(t *testing.T) {
	net := share(t, 3, "")
	g, room, vandal := playAll(t, net), roomOf(t, net, net.Peers[0]), net.Peers[2]
	net.Partition(group(net.Peers[0], vandal))
	g[1].set("state:wall", "unseen")
	g[2].set("state:wall", "vandal's")
	g[0].sees("state:wall", `"vandal's"`)
	listed := must(room.Reverse(t.Context(), vandal.ID, time.Hour, node.UndoOptions{DryRun: true}))
	wantEqual(t, "the size of the value to go back to", len(listed.At(0).To), 0)
	net.Heal()
	net.Settle()
	wantReason(t, must(room.Reverse(t.Context(), vandal.ID, time.Hour, node.UndoOptions{Plan: listed.Plan})).At(0).Err, node.ErrTaken)
	g[0].has("state:wall", `"vandal's"`)
}
