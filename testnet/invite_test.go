package testnet_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func TestABannedMembersInvitesAreRevoked(t *testing.T) {
	net, rooms := cast(t, "mod")
	mod := net.Peers[1]
	g := play(t, net, mod)
	made, _ := invite(t, rooms[1], node.InviteOptions{})
	must(rooms[0].Ban(t.Context(), mod.ID)) // it syncs first, so it has the invite
	g.hears(event.RoleChanged{Member: mod.ID, Role: routes.None})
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

func TestAnAdmitByADemotedModIsVoid(t *testing.T) {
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

func TestOneBanRemovesAMemberAdmittedTwice(t *testing.T) {
	net, rooms := cast(t, "mod")
	first, _ := invite(t, rooms[0], node.InviteOptions{})
	second, _ := invite(t, rooms[1], node.InviteOptions{})
	joiner := net.Add()
	net.Partition(group(net.Peers[0], joiner))
	must(joiner.Node().Join(t.Context(), first))
	check(joiner.Node().Leave(net.Room, node.LeaveOptions{Erase: true}))
	net.Partition(group(net.Peers[1], joiner))
	must(joiner.Node().Join(t.Context(), second))
	must(rooms[0].Ban(t.Context(), joiner.ID))
	net.Heal()
	net.Settle()
	wantRole(t, rooms, joiner.ID, routes.None)
	wantProblem(t, roomOf(t, net, joiner), node.ErrBanned)
}

func TestAOneUseInviteAdmitsOneOfThoseWhoRaceForIt(t *testing.T) {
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
	check(joiners[won].Node().Leave(net.Room, node.LeaveOptions{Erase: true}))
	joiners[won].Join(once)
	wantEqual(t, "the number of entries", len(rooms[0].Audit()), entries)
	wantEqual(t, "the number of members", len(rooms[0].Members()), 2)
}

func TestAJoinerSyncsWithAMemberThatNeverHeardOfIt(t *testing.T) {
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
	room, stranger := roomOf(t, net, net.Peers[0]), harness.New(t, 1, harness.Options{}).Peers[0].Node()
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
