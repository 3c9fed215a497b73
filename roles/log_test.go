package roles

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/routes"
)

var cast = map[string]routes.Role{
	"admin": routes.Admin, "admin2": routes.Admin, "mod": routes.Mod, "mod2": routes.Mod, "peer": routes.Peer, "guest": routes.ReadOnly,
}

// Keys that each role is the lowest to write, in the default table.
var (
	peerKey  = "state:x"
	modKey   = "admin:cmd:someone-else:1"
	adminKey = "world:settings:x"
)

func tableWith(from, to string) Change {
	return Change{Kind: SetRoutes, Table: must(routes.Parse([]byte(strings.Replace(routes.Default().TOML(), from, to, 1)))).Encode()}
}

var stateForAdmins = tableWith("prefix = \"state:\"\nchannel = \"durable\"\nrole = \"peer\"", "prefix = \"state:\"\nchannel = \"durable\"\nrole = \"admin\"")

func TestOnlyAHigherRankMayChangeAMember(t *testing.T) {
	s := newStory(t, cast)
	s.refuse(Forbidden, "peer", setRole("guest", routes.None), "start")
	s.refuse(Forbidden, "mod", setRole("mod2", routes.Peer), "start")
	s.refuse(Forbidden, "mod", setRole("peer", routes.Mod), "start")
	s.refuse(Forbidden, "mod", setRole("mod", routes.Peer), "start")
	s.refuse(Forbidden, "admin", setRole("owner", routes.Peer), "start")
	s.refuse(Forbidden, "owner", setRole("admin", routes.Owner), "start")
	s.refuse(Forbidden, "stranger", Change{Kind: Merge}, "start")
	s.refuse(NotFound, "owner", setRole("stranger", routes.Peer), "start")
	s.refuse(Forbidden, "peer", s.invite("i", routes.ReadOnly), "start")
	s.refuse(Forbidden, "mod", s.invite("i", routes.Mod), "start")
	s.refuse(Forbidden, "mod", Change{Kind: Revoke, Invite: s.entries["for mod2"].ID}, "start")
	s.refuse(Forbidden, "peer", s.admit("new", "for mod"), "start")
	s.refuse(Forbidden, "mod", stateForAdmins, "start")
	s.refuse(Forbidden, "mod", Change{Kind: MarkHost, Member: who("peer").Member(), Host: true}, "start")
	s.refuse(Invalid, "owner", Change{Kind: Merge, Name: "a stray field"}, "start")
	s.refuse(Invalid, "peer", Change{Kind: SetName, Name: "\x1b[2J"}, "start")
}

func TestAnAdmitNeedsTheInviteAndTheJoiner(t *testing.T) {
	s := newStory(t, cast)
	stolen := s.admit("new", "for peer")
	stolen.Member = who("other").Member()
	s.refuse(Unauthorized, "owner", stolen, "start")

	// A mod that could admit an admin's key in the past could ban it there.
	s.add("early", "owner", s.invite("early", routes.Admin), "start")
	s.add("late admin", "owner", s.admit("late", "early"), "early")
	s.add("mine", "mod", s.invite("mine", routes.Peer), "start")
	unasked := s.admit("late", "mine")
	copy(unasked.Proof[proofSize/2:], s.admit("mod", "mine").Proof[proofSize/2:])
	s.refuse(Unauthorized, "mod", unasked, "mine")
	s.refuse(NotFound, "mod", setRole("late", routes.None), "mine")
}

func TestEachRefusedApplicationHasItsReason(t *testing.T) {
	s := newStory(t, cast)
	now := time.UnixMilli(1000)
	limited := s.invite("limited", routes.Peer)
	limited.Expires, limited.Uses = 2000, 1
	s.add("limited", "mod", limited, "start")
	want := func(reason Reason, err error) {
		t.Helper()
		if ReasonOf(err) != reason {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
	want("", s.apply("peer", "a", "limited", now))
	want(Unreachable, s.apply("guest", "a", "limited", now))
	want(InviteExpired, s.apply("peer", "a", "limited", time.UnixMilli(2000)))
	s.add("a", "peer", s.admit("a", "limited"), "limited")
	want("", s.apply("peer", "a", "limited", now)) // a retry
	want(InviteSpent, s.apply("peer", "b", "limited", now))
	s.add("revoke", "mod", Change{Kind: Revoke, Invite: s.entries["for peer"].ID}, "a")
	want(InviteRevoked, s.apply("peer", "b", "for peer", now))
	s.add("ban", "mod", setRole("a", routes.None), "revoke")
	want(Banned, s.apply("peer", "a", "for guest", now))
	s.invite("unknown", routes.Peer)
	want(Unreachable, s.apply("peer", "b", "unknown", now))
}

func TestConcurrentRemoversKeepWhatBothSaw(t *testing.T) {
	s := newStory(t, cast)
	seen, unseen := s.commit("mod", peerKey, "start"), s.commit("mod", peerKey+"2", "start")
	s.addKeeping("demote", "admin", setRole("mod", routes.ReadOnly), []ID{seen.ID}, "start")
	s.addKeeping("raise", "admin2", stateForAdmins, []ID{seen.ID}, "start")
	s.wantValid(seen, true)
	s.wantValid(unseen, false)
}

func TestABanCannotBeDodged(t *testing.T) {
	s := newStory(t, cast)
	s.add("own", "mod", s.invite("own", routes.Peer), "start")
	s.add("ban", "admin", setRole("mod", routes.None), "own")
	s.wantValid(s.commit("mod", peerKey, "start"), false)
	s.wantValid(s.commit("mod", peerKey, "ban"), false)
	for _, invite := range []string{"own", "for mod"} {
		s.refuse(InviteRevoked, "owner", s.admit("alias", invite), "ban")
		s.add("late "+invite, "owner", s.admit("alias", invite), "own") // by one who has not heard yet
	}
	s.wantRole("alias", routes.None)
	s.add("unban", "admin", setRole("mod", routes.Mod), "ban")
	s.wantValid(s.commit("mod", peerKey, "start"), false)
	s.wantValid(s.commit("mod", peerKey, "unban"), true)
}

func TestADemotedModsAdmitsAreVoid(t *testing.T) {
	s := newStory(t, cast)
	s.add("demote", "admin", setRole("mod", routes.Peer), "start")
	s.refuse(InviteRevoked, "mod", s.admit("alias", "for mod"), "demote")
	s.add("admit", "mod", s.admit("alias", "for mod"), "start")
	s.add("revenge", "alias", setRole("peer", routes.None), "admit")
	s.wantRole("alias", routes.None)
	s.wantRole("peer", routes.Peer)
	s.wantValid(s.commit("alias", peerKey, "admit"), false)
	// What a peer may do anyway stands.
	s.add("honest", "mod", s.admit("friend", "for peer"), "start")
	s.wantRole("friend", routes.Peer)
}

func TestTheLowerOfTwoRolesWins(t *testing.T) {
	s := newStory(t, cast)
	s.add("up", "admin", setRole("guest", routes.Mod), "start")
	s.add("down", "admin2", setRole("guest", routes.Peer), "start")
	s.add("abuse", "guest", setRole("peer", routes.None), "up")
	s.wantRole("guest", routes.Peer)
	s.wantRole("peer", routes.Peer)
	s.wantValid(s.commit("guest", modKey, "up"), false)
	s.wantValid(s.commit("guest", peerKey, "up"), true)
}

func TestABanCoversAnAdmitThatItNeverSaw(t *testing.T) {
	s := newStory(t, cast)
	s.add("first", "peer", s.admit("joiner", "for guest"), "start")
	s.add("second", "owner", s.admit("joiner", "for peer"), "start")
	s.add("ban", "mod", setRole("joiner", routes.None), "first")
	s.wantRole("joiner", routes.None)
	s.wantValid(s.commit("joiner", peerKey, "second"), false)
}

func TestAHigherRankOutlastsABackdatedEntry(t *testing.T) {
	s := newStory(t, cast)
	work := s.commit("peer", peerKey, "start")
	s.addKeeping("promote", "owner", setRole("peer", routes.Admin), []ID{work.ID}, "start")
	s.add("backdated ban", "mod", setRole("peer", routes.None), "start")
	s.add("backdated revoke", "mod", Change{Kind: Revoke, Invite: s.entries["for peer"].ID}, "for peer")
	s.wantRole("peer", routes.Admin)
	s.wantValid(work, true)
	s.wantValid(s.commit("peer", adminKey, "promote"), true)
}

func TestAVoidBanTakesNothingAway(t *testing.T) {
	s := newStory(t, cast)
	s.add("ban", "mod", setRole("peer", routes.None), "start")
	s.add("table", "admin", tableWith(`default_role = "peer"`, `default_role = "mod"`), "ban")
	work := s.commit("peer", peerKey, "start")
	s.wantValid(work, false)
	s.add("demote", "owner", setRole("mod", routes.Peer), "start")
	s.wantRole("peer", routes.Peer)
	s.wantValid(work, true)
}

func TestAForgedKeepListKeepsNothing(t *testing.T) {
	s := newStory(t, cast)
	s.add("demote", "owner", setRole("admin", routes.Mod), "start")
	backdated, never := s.commit("admin", adminKey, "start"), s.commit("guest", peerKey, "start")
	// Still a mod, it may sign this entry, but the entry is about someone else.
	s.addKeeping("forged", "admin", setRole("guest", routes.Peer), []ID{backdated.ID, never.ID}, "start")
	s.addKeeping("void", "admin", stateForAdmins, []ID{backdated.ID}, "start")
	s.addKeeping("too late", "owner", setRole("admin", routes.Admin), []ID{backdated.ID}, "demote")
	s.wantValid(backdated, false)
	s.wantValid(never, false)
}

func TestAKeepListSpansPages(t *testing.T) {
	s := newStory(t, cast)
	kept := s.commit("peer", peerKey, "start")
	keep := []ID{kept.ID}
	for i := range 2 * IDsPerPage {
		keep = append(keep, Hash([]byte{byte(i), byte(i >> 8)}))
	}
	signed := must(who("mod").SignEntry(s.log.Room(), s.ids([]string{"start"}), 0, setRole("peer", routes.None), keep))
	e := must(ParseEntry(signed.Raw))
	if err := e.AddPage(signed.Pages[1]); !errors.Is(err, Invalid) {
		t.Errorf("a page out of turn: %v", err)
	}
	for _, page := range signed.Pages {
		if err := s.log.Add(e); !errors.Is(err, Invalid) {
			t.Fatalf("an entry with %d of its pages: %v", len(e.Pages), err)
		}
		if err := e.AddPage(page); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.log.Add(e); err != nil || len(e.Pages) != 3 || e.Kept() != len(keep) {
		t.Fatalf("%v, %d pages, %d kept", err, len(e.Pages), e.Kept())
	}
	s.wantValid(kept, true)
}

func TestOnlyAnAdminMovesTheDecidingHost(t *testing.T) {
	s := newStory(t, map[string]routes.Role{"admin": routes.Admin, "mod": routes.Mod, "peer": routes.Peer})
	want := func(host Member) {
		t.Helper()
		if got := s.log.State().DecidingHost; got != host {
			t.Fatalf("the deciding host is %s, want %s", got, host)
		}
	}
	bind := Change{Kind: SetFailover, Member: who("peer").Member()}
	s.refuse(Forbidden, "mod", bind, "start")
	s.refuse(NotFound, "admin", Change{Kind: SetFailover, Member: who("stranger").Member()}, "start")
	want(Member{})
	s.add("bound", "admin", bind, "start")
	s.add("banned", "mod", setRole("peer", routes.None), "bound")
	want(bind.Member)
	s.add("freed", "admin", Change{Kind: SetFailover}, "banned")
	want(Member{})
	s.add("demoted", "owner", setRole("admin", routes.Peer), "banned") // which voids the concurrent change
	want(bind.Member)
}
