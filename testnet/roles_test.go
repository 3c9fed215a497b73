package testnet_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet"
)

// cast starts an owner and a member for each role, and returns the room on each.
func cast(t *testing.T, members ...string) (*testnet.Net, []*node.Room) {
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
		testnet.Eventually(t, func() error {
			if m, _ := room.Member(member); m.Role != want {
				return fmt.Errorf("the member is %v, want %v", m.Role, want)
			}
			return nil
		})
	}
}

func wantProblem(t *testing.T, room *node.Room, reason node.Reason) {
	t.Helper()
	testnet.Eventually(t, func() error {
		if problem := room.Status().Problem; !errors.Is(problem, reason) {
			return errors.Join(errors.New("the room lacks the problem"), reason, problem)
		}
		return nil
	})
}

func object(p *testnet.Peer, name string) string { return "world:objects:" + p.ID + ":" + name }

func tableWhere(prefix, from, to string) *routes.Table {
	before, row, _ := strings.Cut(routes.Default().TOML(), fmt.Sprintf("prefix = %q", prefix))
	return must(routes.Parse([]byte(before + fmt.Sprintf("prefix = %q", prefix) + strings.Replace(row, from, to, 1))))
}

func TestScenario19AnOverrideNamesItsRealWriter(t *testing.T) {
	net, _ := cast(t, "admin", "mod")
	g := playAll(t, net)
	key := "admin:cmd:" + net.Peers[1].ID + ":1"
	g[2].set(key, "shutdown")
	for _, g := range g {
		wantEqual(t, "the writer", g.sees(key, `"shutdown"`).Writer, net.Peers[2].ID)
		wantEqual(t, "the writer in the mirror", g.mirrored(key).Writer, net.Peers[2].ID)
	}
}

func TestScenario20AModIsDemotedWhileOffline(t *testing.T) {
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
	g[1].hears(node.RoleChanged{Member: mod.ID, Role: routes.Peer})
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
		history = append(history, fmt.Sprint(r.Value, slices.IndexFunc(net.Peers, func(p *testnet.Peer) bool { return p.ID == r.Writer }), r.Current, r.SetAside))
	}
	wantEqual(t, "the history", strings.Join(history, ", "), `"stump" 0 true false, "stump" 1 false true, "oak" 2 false false`)

	// Adopting the rest does not undo what was built on the first adoption.
	g[2].set(object(peer, "tree"), "sapling")
	net.Settle()
	wantEqual(t, "the number adopted", len(must(rooms[0].Adopt(t.Context(), node.SetAsideFilter{Member: mod.ID}))), 2)
	g[0].has(object(peer, "tree"), `"sapling"`)
}

func TestScenario21TwoAdminsTakeOneRightAtOnce(t *testing.T) {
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

func TestScenario22ABannedMemberCannotWriteIntoThePast(t *testing.T) {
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
	accomplice.send(func() { accomplice.out.Commits = [][]byte{banned.seal(backdated)} })
	accomplice.gossip(accomplice.commit("", "state:after"))
	for _, g := range g {
		g.sees("state:after", "1")
		g.has("state:before", "1")
		g.has("state:backdated", absent)
	}
	wantReason(t, errOf(net.Add().Node().Join(t.Context(), used)), node.ErrInviteRevoked)
}

func TestScenario22ABannedMembersInvitesAreRevoked(t *testing.T) {
	net, rooms := cast(t, "mod")
	mod := net.Peers[1]
	g := play(t, net, mod)
	made, _ := invite(t, rooms[1], node.InviteOptions{})
	must(rooms[0].Ban(t.Context(), mod.ID)) // it syncs first, so it has the invite
	g.hears(node.RoleChanged{Member: mod.ID, Role: routes.None})
	wantReason(t, errOf(g.Set(t.Context(), "player:pos:x", 1)), node.ErrBanned)
	wantReason(t, errOf(mod.Node().Join(t.Context(), net.Peers[0].Invite("peer"))), node.ErrBanned)
	// The invite names the banned node first, which must not admit anyone either.
	for range 5 {
		wantReason(t, errOf(net.Add().Node().Join(t.Context(), made)), node.ErrInviteRevoked)
	}

	wantEqual(t, "the role that it lists for itself", must(rooms[1].Member(mod.ID)).Role, routes.None)
	mod.Restart()
	wantProblem(t, roomOf(t, net, mod), node.ErrBanned)
	wantReason(t, errOf(rooms[0].SetRole(t.Context(), mod.ID, routes.Peer)), node.ErrInvalid)
	must(rooms[0].Unban(t.Context(), mod.ID, routes.None))
	net.Settle(net.Peers[:2]...)
	wantEqual(t, "the role after the unban", mod.Status().Role, "peer")
	play(t, net, mod).set("state:sorry", true)
	play(t, net, net.Peers[0]).sees("state:sorry", "true")
}

func TestScenario23AnAdmitByADemotedModIsVoid(t *testing.T) {
	net, rooms := cast(t)
	modInvite, _ := invite(t, rooms[0], node.InviteOptions{Role: routes.Mod})
	mod, alias := net.Add(), net.Add()
	mod.Join(modInvite)
	net.Settle()
	net.Partition(group(mod, alias))
	must(rooms[0].SetRole(t.Context(), mod.ID, routes.Peer))

	// The invite is edited to name the mod as the member to ask.
	ticket := must(roles.ParseTicket(modInvite))
	ticket.Contacts = must(roles.ParseTicket(must(roomOf(t, net, mod).WayBack()))).Contacts[:1]
	aliasRoom := must(alias.Node().Join(t.Context(), ticket.String()))
	playIn(t, alias, aliasRoom).set("world:chunks:0:0:0", "by the alias")
	g := play(t, net, mod)
	g.sees("world:chunks:0:0:0", `"by the alias"`)

	net.Heal()
	net.Settle()
	g.has("world:chunks:0:0:0", absent)
	wantReason(t, errOf(rooms[0].Member(alias.ID)), node.ErrNotFound)
	wantProblem(t, aliasRoom, node.ErrUnauthorized)
	audit := rooms[0].Audit()
	wantEqual(t, "the last entry", fmt.Sprint(audit[len(audit)-1].Kind, audit[len(audit)-1].Void), "admittrue")

	// It can be let in properly, and its void write stays void.
	alias.Join(net.Peers[0].Invite("mod"))
	net.Settle()
	play(t, net, alias).has("world:chunks:0:0:0", absent)
}

func TestScenario24TwoRolesAtOnce(t *testing.T) {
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

func TestScenario25AdmittedTwiceAndBannedOnce(t *testing.T) {
	net, rooms := cast(t, "mod")
	first, _ := invite(t, rooms[0], node.InviteOptions{})
	second, _ := invite(t, rooms[1], node.InviteOptions{})
	joiner := net.Add()
	net.Partition(group(net.Peers[0], joiner))
	must(joiner.Node().Join(t.Context(), first))
	check(joiner.Node().Leave(net.Room, true))
	net.Partition(group(net.Peers[1], joiner))
	must(joiner.Node().Join(t.Context(), second))
	must(rooms[0].Ban(t.Context(), joiner.ID))
	net.Heal()
	net.Settle()
	wantRole(t, rooms, joiner.ID, routes.None)
	wantProblem(t, roomOf(t, net, joiner), node.ErrBanned)
}

func TestScenario26ARaceForAOneUseInvite(t *testing.T) {
	net, rooms := cast(t)
	once, _ := invite(t, rooms[0], node.InviteOptions{Uses: 1})
	joiners := group(net.Add(), net.Add(), net.Add(), net.Add())
	errs := make([]error, len(joiners))
	var race sync.WaitGroup
	for i, p := range joiners {
		race.Go(func() { _, errs[i] = p.Node().Join(t.Context(), once) })
	}
	race.Wait()
	won := slices.Index(errs, nil)
	for _, err := range slices.Delete(errs, won, won+1) {
		wantReason(t, err, node.ErrInviteSpent)
	}
	// As if the answer had been lost on its way.
	entries := len(rooms[0].Audit())
	check(joiners[won].Node().Leave(net.Room, true))
	joiners[won].Join(once)
	wantEqual(t, "the number of entries", len(rooms[0].Audit()), entries)
	wantEqual(t, "the number of members", len(rooms[0].Members()), 2)
}

func TestScenario27AJoinerMeetsAMemberThatNeverHeardOfIt(t *testing.T) {
	net, rooms := cast(t, "mod")
	a, b := net.Peers[0], net.Peers[1]
	play(t, net, a).set("state:a", 1)
	net.Settle()
	a.Stop()
	text, _ := invite(t, rooms[1], node.InviteOptions{})
	j := net.Add()
	j.Join(text)
	play(t, net, j).set("state:j", 2)
	b.Stop()
	a.Start()
	play(t, net, a).sees("state:j", "2")
	net.Settle()
}

func TestAnyOnlineMemberOfEnoughRankAdmits(t *testing.T) {
	net, rooms := cast(t, "peer")
	forPeer, _ := invite(t, rooms[0], node.InviteOptions{})
	forMod, _ := invite(t, rooms[0], node.InviteOptions{Role: routes.Mod})
	net.Settle()
	net.Peers[0].Stop()
	net.Add().Join(forPeer)
	wantReason(t, errOf(net.Add().Node().Join(t.Context(), forMod)), node.ErrUnreachable)
}

func TestInvitesExpireAndAreRevoked(t *testing.T) {
	net, days := skewed(t, 2)
	room, stranger := roomOf(t, net, net.Peers[0]), testnet.New(t, 1, testnet.Options{}).Peers[0].Node()
	short, _ := invite(t, room, node.InviteOptions{TTL: time.Hour})
	byID, id := invite(t, room, node.InviteOptions{Role: routes.ReadOnly, Uses: 5})
	byText, _ := invite(t, room, node.InviteOptions{})
	days[0].Store(1)
	days[1].Store(1)
	wantReason(t, errOf(roomOf(t, net, net.Peers[1]).RevokeInvite(t.Context(), id)), node.ErrForbidden)
	wantEqual(t, "the id", must(room.RevokeInvite(t.Context(), id[:20])), id)
	must(room.RevokeInvite(t.Context(), byText))
	net.Settle()
	wantReason(t, errOf(stranger.Join(t.Context(), short)), node.ErrInviteExpired)
	wantReason(t, errOf(stranger.Join(t.Context(), byID)), node.ErrInviteRevoked)
	wantReason(t, errOf(stranger.Join(t.Context(), byText)), node.ErrInviteRevoked)
	wantReason(t, errOf(stranger.Join(t.Context(), must(room.WayBack()))), node.ErrUnreachable)

	var listed []string
	for _, i := range roomOf(t, net, net.Peers[1]).Invites() {
		listed = append(listed, fmt.Sprint(i.Role, i.Used, i.Uses, " ", node.ReasonOf(i.Err)))
	}
	wantEqual(t, "the invites", strings.Join(listed, ", "),
		"peer 1 0 , peer 0 0 invite_expired, read-only 0 5 invite_revoked, peer 0 0 invite_revoked")
}

func TestScenario28BanningAMemberWithManyCommits(t *testing.T) {
	commits := 200_000
	if raceDetector {
		commits = 17_000 // still more than one page
	}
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

func TestScenario29Undo(t *testing.T) {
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

func TestScenario29UndoByANewModErasesNothingOlder(t *testing.T) {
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
	net := testnet.New(t, 2, testnet.Options{Configure: func(_ int, o *node.Options) { o.HistorySize = 1 }})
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

func TestNamesSettingsAndTheAuditLog(t *testing.T) {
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
	wantReason(t, errOf(node.ImportIdentity(p.Dir, backup, false)), node.ErrTaken)
	wantEqual(t, "the member imported", must(node.ImportIdentity(p.Dir, backup, true)), owner.ID)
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
