package testnet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func TestARefusedWriteChangesNothing(t *testing.T) {
	net := share(t, 2, extendedTable)
	g := playAll(t, net)
	owner, peer := g[0], g[1]
	theirs := "world:objects:" + net.Peers[0].ID + ":tree"
	cursor := "cursor:" + net.Peers[0].ID
	keys := []string{"world:settings:gravity", theirs, cursor, "door:front", "world:bots:registry:wolf"}
	for _, key := range keys {
		owner.set(key, "owner's")
		peer.sees(key, `"owner's"`)
	}
	owner.set("world:settings:loose", "owner's")
	owner.ok(owner.Demote(t.Context(), "world:settings:loose"))
	keys = append(keys, "world:settings:loose")
	peer.sees("world:settings:loose", `"owner's"`)
	net.Settle()
	spy := joinRogue(t, net.Peers[0].Invite("peer"))
	spy.follow("default")
	net.Settle()
	digest := net.Peers[1].Status().Digest

	for _, key := range keys {
		wantReason(t, peer.CanWrite(t.Context(), key), node.ErrForbidden)
		wantReason(t, errOf(peer.Set(t.Context(), key, "peer's")), node.ErrForbidden)
		wantReason(t, peer.Erase(t.Context(), key), node.ErrForbidden)
		if key != cursor {
			wantReason(t, peer.Promote(t.Context(), key), node.ErrForbidden)
			wantReason(t, peer.Demote(t.Context(), key), node.ErrForbidden)
		}
	}
	wantReason(t, errOf(peer.Set(t.Context(), "world:objects::tree", 1)), node.ErrInvalid)

	peer.flush(owner)
	spy.awaitKey("player:state:mark")
	for _, key := range keys {
		owner.has(key, `"owner's"`)
		peer.has(key, `"owner's"`)
		if spy.heardFrom(net.Peers[1].ID, key) {
			t.Errorf("%s was sent", key)
		}
	}
	wantEqual(t, "the digest", net.Peers[1].Status().Digest, digest)
}

func TestAReadOnlyMemberWalksButStoresNothing(t *testing.T) {
	net := share(t, 1, extendedTable)
	owner := play(t, net, net.Peers[0])
	owner.set("state:sign", "welcome")
	p := net.Add()
	p.Join(net.Peers[0].Invite("read-only"))
	guest := play(t, net, p)
	guest.has("state:sign", `"welcome"`)
	for _, key := range []string{"player:pos:" + p.ID, "ball:mine", "unrouted"} {
		guest.set(key, 1)
		owner.sees(key, "1")
	}
	for _, key := range []string{"state:sign", "world:objects:" + p.ID + ":hut", "world:players:" + p.ID, "door:front"} {
		wantReason(t, errOf(guest.Set(t.Context(), key, 1)), node.ErrForbidden)
	}
	wantReason(t, guest.Promote(t.Context(), "ball:mine"), node.ErrForbidden)
	wantReason(t, guest.Promote(t.Context(), "unrouted"), node.ErrForbidden)
	wantReason(t, guest.Demote(t.Context(), "state:sign"), node.ErrForbidden)
	wantEqual(t, "the number of commits", p.Status().Commits, 1)
}

func TestNobodyAppliesAModifiedNodesWrites(t *testing.T) {
	net := share(t, 2, extendedTable)
	g := playAll(t, net)
	owner := net.Peers[0]
	rogue := joinRogue(t, owner.Invite("peer"))
	rogue.follow("default")
	other := must(owner.Node().CreateRoom("Other", node.RoomOptions{}))
	theirs := "world:objects:" + owner.ID + ":tree"
	now := state.NextVersion(time.Now(), 0)

	elsewhere := rogue.commit("", "state:replayed")
	elsewhere.Room = must(roles.ParseID(other.ID()))
	forged := rogue.commit("", "world:settings:forged")
	forged.Writer = must(roles.ParseMember(owner.ID))
	mixed := rogue.commit("", "state:mixed", "world:settings:mixed")
	future := rogue.commit("", "state:future")
	future.Writes[0].Version = now + state.Version(101*365*24*time.Hour/time.Microsecond)
	malformed := rogue.commit("", "state:malformed")
	malformed.Writes[0].Value = []byte{0x18, 0x01}
	bad := []rogueCommit{
		elsewhere, forged, mixed, future, malformed,
		rogue.commit("", "world:settings:gravity"), // role
		rogue.commit("default", theirs),            // author
		rogue.commit("", "player:pos:stored"),      // channel
		rogue.commit("", "world:sky:everywhere"),   // a map's key with no map
		rogue.commit("default", "state:hidden"),    // and the reverse
		rogue.commit("", "state:twice", "state:twice"),
	}
	rogue.gossip(append(bad, rogue.commit("", "state:honest"))...)

	forbidden := []string{"world:settings:live", "door:live", "cursor:" + owner.ID, "world:bots:pos:everywhere"}
	rogue.broadcast("", append(forbidden, "player:pos:honest")...)
	rogue.broadcast("default", theirs, "player:pos:hidden", "world:bots:pos:honest")

	for _, g := range g {
		for _, key := range []string{"state:honest", "player:pos:honest", "world:bots:pos:honest"} {
			wantEqual(t, "the writer", g.sees(key, "1").Writer, rogue.id.Member().String())
		}
		g.ok(g.lacks(3))
	}
	net.Settle()
	wantEqual(t, "the number of commits", owner.Status().Commits, 1)
	wantEqual(t, "the other room's commits", other.Status().Commits, 0)
}

func TestALostFrameIsRepaired(t *testing.T) {
	net := share(t, 1, "")
	g := play(t, net, net.Peers[0])
	rogue := joinRogue(t, net.Peers[0].Invite("peer"))
	rogue.broadcast("", "player:pos:first")
	g.sees("player:pos:first", "1")
	// The last frame is lost, so only a heartbeat can reveal it.
	rogue.lose("", "player:pos:last")
	g.sees("player:pos:last", "1")
	rogue.lose("", "player:pos:gap")
	rogue.broadcast("", "player:pos:after")
	g.sees("player:pos:gap", "1")
	g.sees("player:pos:after", "1")
}

func TestAnInspectionShowsLinksUnroutedKeysAndRefusals(t *testing.T) {
	net := share(t, 2, "")
	p, g := net.Peers, playAll(t, net)
	for _, mapID := range []string{"hill", "b", "cave"} {
		g[1].enter(mapID)
		g[1].set("world:sky:é", 1)
		g[1].set("state:wide", 1)
	}
	g[1].set("typo:a", 1)
	g[1].set("typo:b", strings.Repeat("x", 50_000))
	g[0].sees("typo:a", "1")
	wantReason(t, g[1].CanWrite(t.Context(), "world:settings:asked"), node.ErrForbidden)
	wantReason(t, errOf(g[1].Set(t.Context(), "world:settings:gravity", 0)), node.ErrForbidden)
	g[1].flush(g[0])

	in := roomOf(t, net, p[1]).Inspect(t.Context())
	wantEqual(t, "the maps", strings.Join(in.Maps, " "), "b cave hill")
	if len(in.Links) != 1 || in.Links[0].Member != p[0].ID || in.Links[0].RoundTrip <= 0 || in.Links[0].Relayed || in.Links[0].Sent < 50_000 || in.Sent < in.Links[0].Sent {
		t.Errorf("the links are %+v, of %d bytes in all", in.Links, in.Sent)
	}
	if !slices.Equal(in.Unrouted, []node.Unrouted{{Segment: "typo", Key: "typo:b", Writes: 2}}) || len(in.Refusals) != 1 || in.Refusals[0].Key != "world:settings:gravity" {
		t.Errorf("the inspection has %+v and %+v", in.Unrouted, in.Refusals)
	}

	rogue := joinRogue(t, p[0].Invite("peer"))
	forged := rogue.commit("", "world:settings:gravity")
	harness.Eventually(t, func() error {
		rogue.gossip(forged)
		in := roomOf(t, net, p[0]).Inspect(t.Context())
		if len(in.Refusals) == 0 || in.Refusals[0].Writer != rogue.id.Member().String() || in.Received < 50_000 {
			return fmt.Errorf("the owner has %+v", in)
		}
		return nil
	})
}
