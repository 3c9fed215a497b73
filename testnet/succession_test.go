package testnet_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func TestARoomOutlivesItsFirstOwner(t *testing.T) {
	net, rooms := cast(t, "peer", "admin")
	p, g, ctx := net.Peers, playAll(t, net), t.Context()
	check(rooms[0].SetRoutes(ctx, tableWhere("state:", `role = "peer"`, `role = "owner"`)))
	g[0].set("state:charter", "first")
	forAdmins, forPeers := p[0].Invite("admin"), p[0].Invite("peer")
	wantReason(t, errOf(rooms[2].Transfer(ctx, p[1].ID)), node.ErrForbidden)
	wantReason(t, errOf(rooms[0].Transfer(ctx, p[0].ID)), node.ErrInvalid)

	wantEqual(t, "the heir's role", must(rooms[0].Transfer(ctx, p[1].ID)).Role, routes.Owner)
	for _, g := range g {
		g.hears(event.RoleChanged{Member: p[0].ID, Role: routes.Admin})
		g.hears(event.RoleChanged{Member: p[1].ID, Role: routes.Owner})
	}
	wantReason(t, errOf(g[0].Set(ctx, "state:charter", "second")), node.ErrForbidden)
	wantReason(t, errOf(rooms[0].Transfer(ctx, p[2].ID)), node.ErrForbidden)
	g[1].set("state:law", "new")

	newcomer := net.Add()
	wantReason(t, errOf(newcomer.Node().Join(ctx, forAdmins)), node.ErrInviteRevoked)
	newcomer.Join(forPeers)
	must(rooms[1].Ban(ctx, p[0].ID))
	wantReason(t, errOf(rooms[1].Transfer(ctx, p[0].ID)), node.ErrInvalid)
	must(rooms[1].SetRole(ctx, p[2].ID, routes.Mod))
	p[0].Stop()
	newcomer.Restart()
	net.Settle()
	late := play(t, net, newcomer)
	late.has("state:charter", `"first"`)
	late.has("state:law", `"new"`)
	wantEqual(t, "the owner", roomOf(t, net, newcomer).Members()[0].ID, p[1].ID)
}

func TestAnOwnersOldBackupCanNeitherCompactNorTransferAgain(t *testing.T) {
	net, rooms := cast(t, "peer", "peer")
	p, ctx := net.Peers, t.Context()
	play(t, net, p[2]).set("state:first", 1)
	check(rooms[0].Compact(ctx))
	play(t, net, p[2]).set("state:second", 2)
	net.Settle()
	p[0].Stop()
	backup := t.TempDir()
	check(os.CopyFS(backup, os.DirFS(p[0].Dir)))
	restore := func() *node.Room {
		net.Partition(p[1:3])
		p[0].Stop()
		check(errors.Join(os.RemoveAll(p[0].Dir), os.CopyFS(p[0].Dir, os.DirFS(backup))))
		p[0].Start()
		return roomOf(t, net, p[0])
	}
	p[0].Start()
	room := roomOf(t, net, p[0])
	must(room.SetRole(ctx, p[2].ID, routes.Mod))
	must(room.Transfer(ctx, p[1].ID))
	net.Settle()
	play(t, net, p[2]).set("state:third", 3)
	check(rooms[1].Compact(ctx))
	agreed := func(wantVoid string) {
		t.Helper()
		net.Heal()
		net.Settle()
		for _, member := range net.Peers {
			room, g, void := roomOf(t, net, member), play(t, net, member), ""
			for _, e := range room.Audit() {
				if e.Void {
					void += e.Kind
				}
			}
			wantEqual(t, "the void entries", void, wantVoid)
			wantEqual(t, "the owner", room.Members()[0].ID, p[1].ID)
			wantEqual(t, "the next highest role", room.Members()[1].Role, routes.Admin)
			for i, key := range []string{"state:first", "state:second", "state:third", "state:offline"} {
				g.sees(key, fmt.Sprint(i+1))
			}
		}
	}

	room = restore()
	play(t, net, p[0]).set("state:offline", 4)
	check(room.Compact(ctx))
	agreed("checkpoint")

	must(restore().Transfer(ctx, p[2].ID))
	agreed("checkpoint")
	net.Add().Join(p[1].Invite("peer"))
	agreed("checkpoint")
}

const ownedTable = `
[[route]]
prefix = "thing:"
channel = "durable"
role = "peer"
map_scope = "thing:"
author = ["thing:"]

[[route]]
prefix = "bag:"
channel = "durable"
role = "peer"
map_scope = ""
author = []
personal = true

[[route]]
prefix = "medal:"
channel = "durable"
role = "owner"
map_scope = ""
author = ["medal:"]

[[route]]
prefix = "note:"
channel = "durable"
role = "peer"
map_scope = ""
author = []
`

func TestANewIdentityTakesThePlaceOfALostOne(t *testing.T) {
	net := share(t, 1, ownedTable)
	owner, ctx := net.Peers[0], t.Context()
	shared, admin, lost, found := owner.Invite("peer"), net.Add(), net.Add(), net.Add()
	admin.Join(owner.Invite("admin"))
	lost.Join(shared)
	found.Join(shared)
	net.Settle()
	g := playAll(t, net)
	g[0].set("medal:"+lost.ID, "gold")
	g[2].set("note:"+lost.ID, "shared")
	g[2].set("bag:"+lost.ID+":gold", 10)
	must(g[2].Add(ctx, "bag:"+lost.ID+":gold", node.Add{Amount: 5}))
	check(g[2].Batch(ctx, node.Write{Key: "bag:" + lost.ID + ":torch", Value: "lit", TTL: time.Hour}))
	torch := must(g[2].History(ctx, "bag:"+lost.ID+":torch", 1))[0]
	g[2].set("thing:"+lost.ID, "house")
	g[2].set("thing:"+lost.ID+":gone", 1)
	g[2].erase("thing:" + lost.ID + ":gone")
	g[2].enter("cave")
	g[2].set("thing:"+lost.ID+":for:"+lost.ID, "lamp")
	g[3].set("bag:"+found.ID+":gold", 0)
	net.Settle()
	byOwner, byAdmin := roomOf(t, net, owner), roomOf(t, net, admin)
	check(byOwner.Compact(ctx)) // so that the keys are in a checkpoint
	net.Settle()
	lost.Stop()
	must(byOwner.SetRole(ctx, found.ID, routes.Mod))
	net.Settle()

	digest := byAdmin.Status().Digest
	wantReason(t, errOf(byAdmin.Replace(ctx, owner.ID, found.ID)), node.ErrForbidden)
	wantReason(t, errOf(byAdmin.Replace(ctx, lost.ID, admin.ID)), node.ErrForbidden)
	wantReason(t, errOf(byAdmin.Replace(ctx, lost.ID, lost.ID)), node.ErrInvalid)
	wantEqual(t, "the digest after refusals", byAdmin.Status().Digest, digest)

	done := must(byAdmin.Replace(ctx, lost.ID, found.ID))
	wantEqual(t, "the old member", done.Member, node.Member{ID: lost.ID, Name: done.Member.Name, ReplacedBy: found.ID})
	wantEqual(t, "the new role", done.With.Role, routes.Peer)
	wantEqual(t, "the outcome", fmt.Sprint(done.Moved, done.Overwritten, len(done.Skipped)), fmt.Sprintf("4 [{ bag:%s:gold}] 1", found.ID))
	wantReason(t, done.Skipped[0].Err, node.ErrForbidden)
	net.Settle()
	player := g[3]
	wantEqual(t, "the gold", must(player.Add(ctx, "bag:"+found.ID+":gold", node.Add{Amount: 1})), 16)
	wantEqual(t, "the torch's end", must(player.History(ctx, "bag:"+found.ID+":torch", 1))[0].Expires, torch.Expires)
	player.has("thing:"+found.ID, `"house"`)
	player.has("thing:"+lost.ID, absent)
	player.has("note:"+lost.ID, `"shared"`)
	player.enter("cave")
	player.has("thing:"+found.ID+":for:"+lost.ID, `"lamp"`)

	// A second call moves what the first could not, and takes nothing that the player has gained.
	must(byOwner.SetRole(ctx, found.ID, routes.Mod))
	g[0].set("bag:"+lost.ID+":gold", 1)
	wantReason(t, errOf(byOwner.Replace(ctx, lost.ID, admin.ID)), node.ErrTaken)
	done = must(byOwner.Replace(ctx, lost.ID, found.ID))
	wantEqual(t, "the second outcome", fmt.Sprint(done.With.Role, done.Moved, len(done.Skipped)), "mod 1 1")
	player.sees("medal:"+found.ID, `"gold"`)
	player.has("bag:"+found.ID+":gold", "16")

	net.Add().Join(shared)
	lost.Start()
	retired := roomOf(t, net, lost) // which may be turned away before any game could hear of it
	harness.Eventually(t, func() error {
		if role := retired.Status().Role; role != routes.None {
			return fmt.Errorf("the lost identity still takes itself for a %s", role)
		}
		return nil
	})
}

func TestAReplacementThatIsCutShortLosesAndDoublesNothing(t *testing.T) {
	const keys = 2000
	net, rooms := cast(t, "peer", "peer")
	owner, lost, found, g := net.Peers[0], net.Peers[1], net.Peers[2], playAll(t, net)
	var writes []node.Write
	for i := range keys {
		writes = append(writes, node.Write{Key: object(lost, fmt.Sprint(i)), Value: i})
	}
	check(g[1].Batch(t.Context(), writes...))
	net.Settle()
	lost.Stop()

	ctx, cut := context.WithCancel(t.Context())
	defer cut()
	g[0].onEvent(func(mirror map[string]event.Entry, _ event.Event) {
		if _, moved := mirror[object(found, "0")]; moved {
			cut()
		}
	})
	g[0].flush()
	_, _ = rooms[0].Replace(ctx, lost.ID, found.ID) // it may have finished after all
	owner.Kill()
	owner.Start()
	left, after := 0, play(t, net, owner).state()
	for key := range after {
		if strings.Contains(key, lost.ID) {
			left++
		}
	}
	wantEqual(t, "the keys after the kill", len(after), keys)

	done := must(roomOf(t, net, owner).Replace(t.Context(), lost.ID, found.ID))
	wantEqual(t, "the second outcome", fmt.Sprint(done.Moved, done.Overwritten, done.Skipped), fmt.Sprint(left, " [] []"))
	net.Settle()
	for i := range keys {
		wantEqual(t, "a moved value", text(g[2].get(object(found, fmt.Sprint(i)))), fmt.Sprint(i))
	}
}

func TestTheGoClientGetsEveryPageOfAReplacement(t *testing.T) {
	const keys = 150
	net, _ := cast(t, "peer", "peer")
	p, g, ctx := net.Peers, play(t, net, net.Peers[0]), t.Context()
	for _, member := range p[1:] {
		var writes []node.Write
		for i := range keys {
			writes = append(writes, node.Write{Key: object(member, fmt.Sprintf("%0430d", i)), Value: i})
		}
		check(g.Batch(ctx, writes...))
	}
	client := p[0].Dial(remote.Options{})
	must(client.EnterRoom(ctx, net.Room))
	done := must(client.ReplaceMember(ctx, p[1].ID, p[2].ID))
	wantEqual(t, "the outcome", fmt.Sprint(done.With, " ", done.Moved, done.Overwritten, len(done.Keys)), fmt.Sprint(p[2].ID, " ", keys, keys, keys))
	check(client.TransferRoom(ctx, p[2].ID))
	wantEqual(t, "its own role", must(client.Status(ctx)).Role, "admin")
}

func TestAReplacementShowsAModNothingFromARowThatHasTurnedPrivate(t *testing.T) {
	net := share(t, 3, ownedTable)
	p, g, ctx := net.Peers, playAll(t, net), t.Context()
	g[1].set("bag:"+p[1].ID+":own", "diary")
	g[0].set("bag:"+p[1].ID+":given", "map")
	net.Settle()
	check(g[0].Room().SetRoutes(ctx, must(routes.Parse([]byte(strings.Replace(ownedTable, "personal = true", "personal = true\nread = \"author\"", 1))))))
	done := must(g[0].Room().Replace(ctx, p[1].ID, p[2].ID))
	wantEqual(t, "the keys moved and skipped", fmt.Sprint(done.Moved, len(done.Skipped)), "1 1")
	g[2].sees("bag:"+p[2].ID+":given", `"map"`)
	g[0].has("bag:"+p[2].ID+":own", absent)
	g[0].cannotRead("bag:" + p[1].ID + ":own")
}
