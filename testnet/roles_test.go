package testnet_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/testenv"
)

// cast starts an owner and a member for each role, and returns the room on each.
func cast(t *testing.T, members ...string) (*harness.Net, []*node.Room) {
	t.Helper()
	net := share(t, 1, "")
	for _, role := range members {
		net.Add().Join(net.Peers[0].Invite(role))
	}
	net.Settle()
	var rooms []*node.Room
	for _, p := range net.Peers {
		rooms = append(rooms, roomOf(t, net, p))
	}
	return net, rooms
}

func invite(t *testing.T, room *node.Room, opts node.InviteOptions) (text, id string) {
	t.Helper()
	text, id, err := room.Invite(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return text, id
}

func wantRole(t *testing.T, rooms []*node.Room, member string, want routes.Role) {
	t.Helper()
	for _, room := range rooms {
		harness.Eventually(t, func() error {
			if m, _ := room.Member(member); m.Role != want {
				return fmt.Errorf("the member is %v, want %v", m.Role, want)
			}
			return nil
		})
	}
}

func wantProblem(t *testing.T, room *node.Room, reason node.Reason) {
	t.Helper()
	harness.Eventually(t, func() error {
		if problem := room.Status().Problem; !errors.Is(problem, reason) {
			return errors.Join(errors.New("the room lacks the problem"), reason, problem)
		}
		return nil
	})
}

func object(p *harness.Peer, name string) string { return "world:objects:" + p.ID + ":" + name }

func tableWhere(prefix, from, to string) *routes.Table {
	before, row, _ := strings.Cut(routes.Default().TOML(), fmt.Sprintf("prefix = %q", prefix))
	return must(routes.Parse([]byte(before + fmt.Sprintf("prefix = %q", prefix) + strings.Replace(row, from, to, 1))))
}

func TestAnOverrideNamesItsRealWriter(t *testing.T) {
	net, _ := cast(t, "admin", "mod")
	g := playAll(t, net)
	key := "admin:cmd:" + net.Peers[1].ID + ":1"
	g[2].set(key, "shutdown")
	for _, g := range g {
		wantEqual(t, "the writer", g.sees(key, `"shutdown"`).Writer, net.Peers[2].ID)
		wantEqual(t, "the writer in the mirror", g.mirrored(key).Writer, net.Peers[2].ID)
	}
}

func TestOverridesByAModDemotedWhileOfflineAreSetAside(t *testing.T) {
	net, rooms := cast(t, "mod", "peer")
	g := playAll(t, net)
	mod, peer := net.Peers[1], net.Peers[2]
	g[2].set(object(peer, "tree"), "oak")
	g[2].set(object(peer, "rock"), "grey")
	net.Settle()
	g[1].set(object(peer, "rock"), "painted")
	net.Settle()

	net.Partition(group(net.Peers[0], peer))
	g[1].set(object(mod, "hut"), "built offline")
	g[1].set(object(peer, "tree"), "stump")
	g[1].erase(object(peer, "rock"))
	g[1].set(object(peer, "sign"), "planted")
	must(rooms[0].SetRole(t.Context(), mod.ID, routes.Peer))
	net.Heal()
	agreed := func() {
		t.Helper()
		net.Settle()
		for _, g := range g {
			g.has(object(mod, "hut"), `"built offline"`)
			wantEqual(t, "the tree's writer", g.has(object(peer, "tree"), `"oak"`).Writer, peer.ID)
			g.has(object(peer, "rock"), `"painted"`)
			g.has(object(peer, "sign"), absent)
		}
	}
	agreed()
	g[1].hears(event.RoleChanged{Member: mod.ID, Role: routes.Peer})
	for _, name := range []string{"tree", "rock", "sign"} {
		wantReason(t, g[1].hearsRejected(object(peer, name)).Err, node.ErrForbidden)
	}

	must(rooms[0].SetRole(t.Context(), mod.ID, routes.Mod))
	agreed()

	// The owner never held the overrides, and can still list and adopt them.
	wantReason(t, errOf(rooms[2].SetAside(t.Context(), node.SetAsideFilter{})), node.ErrForbidden)
	aside := must(rooms[0].SetAside(t.Context(), node.SetAsideFilter{Member: mod.ID}))
	wantEqual(t, "the number set aside", len(aside), 3)
	wantEqual(t, "the last", fmt.Sprint(aside[2].Place, aside[2].Value, aside[2].Writer),
		fmt.Sprint(node.Place{Map: "default", Key: object(peer, "tree")}, ` "stump"`, mod.ID))
	adopt := node.SetAsideFilter{Key: object(peer, "tree")}
	wantEqual(t, "the number adopted", len(must(rooms[0].Adopt(t.Context(), adopt))), 1)
	wantEqual(t, "the adopted write's writer", g[2].sees(object(peer, "tree"), `"stump"`).Writer, net.Peers[0].ID)
	wantReason(t, errOf(rooms[0].Adopt(t.Context(), adopt)), node.ErrNotFound)

	net.Settle()
	var history []string
	for _, r := range must(g[1].History(t.Context(), object(peer, "tree"), 0)) {
		history = append(history, fmt.Sprint(r.Value, slices.IndexFunc(net.Peers, func(p *harness.Peer) bool { return p.ID == r.Writer }), r.Current, r.SetAside))
	}
	wantEqual(t, "the history", strings.Join(history, ", "), `"stump" 0 true false, "stump" 1 false true, "oak" 2 false false`)

	// Adopting the rest does not undo what was built on the first adoption.
	g[2].set(object(peer, "tree"), "sapling")
	net.Settle()
	wantEqual(t, "the number adopted", len(must(rooms[0].Adopt(t.Context(), node.SetAsideFilter{Member: mod.ID}))), 2)
	g[0].has(object(peer, "tree"), `"sapling"`)
}

func TestTwoAdminsWhoTakeOneRightAtOnceKeepWhatBothSaw(t *testing.T) {
	net, rooms := cast(t, "admin", "admin", "mod")
	g := playAll(t, net)
	g[3].set("world:chunks:0:0:0", "seen")
	net.Settle()
	net.Partition()
	g[3].set("world:chunks:1:0:0", "unseen")
	must(rooms[1].SetRole(t.Context(), net.Peers[3].ID, routes.Peer))
	check(rooms[2].SetRoutes(t.Context(), tableWhere("world:chunks:", `"mod"`, `"admin"`)))
	net.Heal()
	net.Settle()
	for _, g := range g {
		g.has("world:chunks:0:0:0", `"seen"`)
		g.has("world:chunks:1:0:0", absent)
	}
}

func TestABannedMemberCannotWriteIntoThePast(t *testing.T) {
	net, rooms := cast(t, "peer")
	g := playAll(t, net)
	used, _ := invite(t, rooms[0], node.InviteOptions{Role: routes.Mod})
	banned, accomplice := joinRogue(t, used), joinRogue(t, net.Peers[0].Invite("peer"))
	banned.await("the membership", func() bool { return len(banned.log.Members().Members) == 4 })
	net.Settle()
	before := banned.commit("", "state:before")
	banned.gossip(before)
	g[0].sees("state:before", "1")
	must(rooms[0].Ban(t.Context(), banned.id.Member().String()))
	wantRole(t, rooms, banned.id.Member().String(), routes.None)

	backdated := banned.commit("", "state:backdated")
	backdated.Heads, backdated.Writes[0].Version = before.Heads, before.Writes[0].Version-1_000_000
	accomplice.await("the ban", func() bool { return accomplice.log.Members().Role(banned.id.Member()) == routes.None })
	accomplice.send(func() { accomplice.out.Commits.Raw = [][]byte{banned.seal(backdated)} })
	accomplice.gossip(accomplice.commit("", "state:after"))
	for _, g := range g {
		g.sees("state:after", "1")
		g.has("state:before", "1")
		g.has("state:backdated", absent)
	}
	wantReason(t, errOf(net.Add().Node().Join(t.Context(), used)), node.ErrInviteRevoked)
}

func TestOfTwoRolesGivenAtOnceTheLowerHolds(t *testing.T) {
	net, rooms := cast(t, "admin", "admin", "read-only")
	g := playAll(t, net)
	member := net.Peers[3]
	net.Partition(group(net.Peers[1], member))
	must(rooms[1].SetRole(t.Context(), member.ID, routes.Mod))
	must(rooms[2].SetRole(t.Context(), member.ID, routes.Peer))
	net.Settle()
	g[3].set("world:chunks:0:0:0", "as a mod")
	g[3].set("state:note", "as a peer")
	net.Settle()
	net.Heal()
	net.Settle()
	wantRole(t, rooms, member.ID, routes.Peer)
	for _, g := range g {
		g.has("world:chunks:0:0:0", absent)
		g.has("state:note", `"as a peer"`)
	}
}

func TestABanKeepsEveryCommitThatItSawHoweverMany(t *testing.T) {
	commits := testenv.Size(17_000, 200_000) // more than one page
	net, rooms := cast(t, "peer")
	v := must(net.Peers[1].Node().NewView(node.ViewOptions{}))
	check(v.EnterRoom(t.Context(), rooms[1]))
	key := func(i int) string { return fmt.Sprint([]string{"state:", "presence:"}[i%2], i) } // so no two share a commit
	var last *node.Pending
	for i := range commits {
		last = v.Start(t.Context(), node.Write{Key: key(i), Value: i})
	}
	must(last.Wait(t.Context()))
	net.Settle()
	must(rooms[0].Ban(t.Context(), net.Peers[1].ID))
	net.Peers[1].Stop()
	audit := rooms[0].Audit()
	wantEqual(t, "the commits kept", audit[len(audit)-1].Kept, commits)

	net.Peers[0].Restart()
	late := net.Add()
	late.Join(net.Peers[0].Invite("peer"))
	net.Settle()
	wantEqual(t, "the commits that a later joiner accepts", late.Status().Commits, uint64(commits))
}

func TestChangingTheTableHidesAndShows(t *testing.T) {
	net, rooms := cast(t, "peer")
	g := playAll(t, net)
	g[1].set("state:score", 7)
	g[1].set("world:sky:time", "dusk")
	net.Settle()
	next := tableWhere("state:", `"durable"`, `"realtime"`)
	wantEqual(t, "the preview", fmt.Sprint(must(rooms[0].PreviewRoutes(t.Context(), next))), "{1 0 [{ state:score}]}")
	wantReason(t, rooms[1].SetRoutes(t.Context(), next), node.ErrForbidden)
	check(rooms[0].SetRoutes(t.Context(), next))
	g[1].sees("state:score", absent)
	g[1].sees("world:sky:time", `"dusk"`)
	wantEqual(t, "the channel", g[1].set("state:other", 1), routes.Realtime)

	late := net.Add()
	late.Join(net.Peers[0].Invite("peer"))
	wantEqual(t, "the values that would come back", must(rooms[0].PreviewRoutes(t.Context(), routes.Default())).Shown, 1)
	check(rooms[0].SetRoutes(t.Context(), routes.Default()))
	g[1].sees("state:score", "7")
	play(t, net, late).sees("state:score", "7")
}

func TestADemotionTakesRealtimeKeysAway(t *testing.T) {
	net := share(t, 2, extendedTable)
	g, room := playAll(t, net), roomOf(t, net, net.Peers[0])
	must(room.SetRole(t.Context(), net.Peers[1].ID, routes.Mod))
	net.Settle()
	g[1].set("cursor:"+net.Peers[0].ID, "hijacked")
	g[1].set("cursor:"+net.Peers[1].ID, "own")
	g[0].sees("cursor:"+net.Peers[1].ID, `"own"`)
	must(room.SetRole(t.Context(), net.Peers[1].ID, routes.ReadOnly))
	for _, g := range g {
		g.sees("cursor:"+net.Peers[0].ID, absent)
		g.has("cursor:"+net.Peers[1].ID, `"own"`)
	}
}

func TestNamesAndSettingsSpreadAndAreAudited(t *testing.T) {
	net, rooms := cast(t, "admin", "peer")
	check(net.Peers[2].Node().SetName(t.Context(), " Stone Mason "))
	net.Settle()
	must(rooms[1].MarkHost(t.Context(), "stone mason", true))
	check(rooms[1].Rename(t.Context(), "Quarry"))
	check(rooms[1].SetAuthorityRole(t.Context(), routes.Mod))
	wantReason(t, rooms[2].Rename(t.Context(), "Mine"), node.ErrForbidden)
	wantReason(t, rooms[1].SetAuthorityRole(t.Context(), routes.ReadOnly), node.ErrInvalid)
	net.Settle()
	wantEqual(t, "the member", must(rooms[0].Member(net.Peers[2].ID[:20])),
		node.Member{ID: net.Peers[2].ID, Name: "Stone Mason", Role: routes.Peer, Host: true, Online: true})
	wantEqual(t, "the settings", fmt.Sprint(rooms[2].Name(), rooms[2].AuthorityRole()), "Quarrymod")

	// Taking another's name, or the start of its id, makes the reference ambiguous and never wrong.
	for _, name := range []string{"Stone Mason", net.Peers[2].ID[:20]} {
		check(net.Peers[1].Node().SetName(t.Context(), name))
		wantReason(t, errOf(rooms[0].Ban(t.Context(), name)), node.ErrInvalid)
	}
	var kinds []string
	for _, e := range rooms[0].Audit()[6:] {
		kinds = append(kinds, e.Kind)
	}
	wantEqual(t, "the audit log", strings.Join(kinds, " "), "set_name mark_host set_room_name set_authority_role set_name set_name")
}

func TestAnOwnerComesBackFromABackup(t *testing.T) {
	net, _ := cast(t, "peer")
	owner := net.Peers[0]
	play(t, net, owner).set("world:settings:gravity", 3)
	net.Settle()
	backup := owner.Node().ExportIdentity()
	owner.Kill()

	p := net.Add()
	other := p.ID
	playIn(t, p, p.Node().Home()).set("state:diary", "mine")
	wantReason(t, errOf(node.ImportIdentity(p.Dir, backup, node.ImportIdentityOptions{})), node.ErrTaken)
	wantEqual(t, "the member imported", must(node.ImportIdentity(p.Dir, backup, node.ImportIdentityOptions{Replace: true})), owner.ID)
	p.Restart()
	wantEqual(t, "the id", p.ID, owner.ID)
	p.Join(string(backup))
	g := play(t, net, p)
	g.has("world:settings:gravity", "3")
	g.set("world:settings:gravity", 4)
	play(t, net, net.Peers[1]).sees("world:settings:gravity", "4")

	// What the folder held before is a data folder of its own.
	p.Stop()
	p.Dir = must(filepath.Glob(filepath.Join(p.Dir, "replaced-*")))[0]
	p.Start()
	wantEqual(t, "the replaced id", p.ID, other)
	playIn(t, p, p.Node().Home()).has("state:diary", `"mine"`)
}

func TestAnUnbannedMemberMeetsOneThatMissedTheUnban(t *testing.T) {
	net, rooms := cast(t, "peer", "peer")
	owner, stale, member := net.Peers[0], net.Peers[1], net.Peers[2]
	must(rooms[0].Ban(t.Context(), member.ID))
	net.Settle(owner, stale)
	stale.Stop()
	must(rooms[0].Unban(t.Context(), member.ID, routes.Peer))
	net.Settle()
	owner.Stop()
	stale.Start()
	member.Restart()
	net.Settle()
	play(t, net, member).set("state:back", true)
	play(t, net, stale).sees("state:back", "true")
}
