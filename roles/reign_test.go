package roles

import (
	"testing"

	"github.com/worldnode/worldnode/routes"
)

func transferTo(name string) Change { return Change{Kind: Transfer, Member: who(name).Member()} }

func replace(name, with string) Change {
	return Change{Kind: Replace, Member: who(name).Member(), With: who(with).Member()}
}

var stateForOwner = tableWith("prefix = \"state:\"\nchannel = \"durable\"\nrole = \"peer\"", "prefix = \"state:\"\nchannel = \"durable\"\nrole = \"owner\"")

// wantOwner also checks that nobody else is one.
func (s *story) wantOwner(name string) {
	s.t.Helper()
	s.inEveryOrder(func(l *Log) {
		s.t.Helper()
		state := l.State()
		for m, info := range state.Members {
			if is := m == who(name).Member(); is != (info.Role == routes.Owner) || is != (m == state.Owner) {
				s.t.Fatalf("%s is %s, and the owner should be %s, who is %s", m, info.Role, name, who(name).Member())
			}
		}
	})
}

func (s *story) wantVoid(want bool, labels ...string) {
	s.t.Helper()
	s.inEveryOrder(func(l *Log) {
		s.t.Helper()
		for _, label := range labels {
			if _, void := l.State().Entry(l.byID[s.entries[label].ID].index); void != want {
				s.t.Fatalf("%q is void: %t", label, void)
			}
		}
	})
}

func TestOnlyTheOwnerTransfersAndThenIsAnAdmin(t *testing.T) {
	s := newStory(t, cast)
	s.refuse(Forbidden, "admin", transferTo("peer"), "start")
	s.refuse(NotFound, "owner", transferTo("stranger"), "start")
	s.refuse(Invalid, "owner", transferTo("owner"), "start")
	s.add("to peer", "owner", transferTo("peer"), "start")
	s.wantOwner("peer")
	s.wantRole("owner", routes.Admin)
	s.refuse(Forbidden, "owner", transferTo("mod"), "to peer")
	s.refuse(Forbidden, "owner", setRole("peer", routes.None), "to peer")
	s.refuse(Forbidden, "owner", setRole("admin", routes.Mod), "to peer")
	s.refuse(InviteRevoked, "owner", s.admit("alias", "for admin"), "to peer")
	s.add("friend", "owner", s.admit("friend", "for mod"), "to peer")
	s.add("back", "peer", transferTo("owner"), "friend")
	s.wantOwner("owner")
	s.wantRole("peer", routes.Admin)
}

func TestAnExOwnersBackdatedEntriesCountAsAnAdmins(t *testing.T) {
	s := newStory(t, cast)
	s.add("promote", "owner", setRole("mod2", routes.Admin), "start")
	work := s.commit("mod2", adminKey, "promote")
	s.add("transfer", "owner", transferTo("peer"), "promote")
	s.add("demote admin", "owner", setRole("admin", routes.Peer), "start")
	s.add("ban it then", "owner", setRole("admin", routes.None), "demote admin")
	s.add("admit", "owner", s.admit("alias", "for admin"), "start")
	s.add("ban heir", "owner", setRole("peer", routes.None), "start")
	s.add("ban mod2", "owner", setRole("mod2", routes.None), "start")
	s.add("ban guest", "owner", setRole("guest", routes.None), "start")
	s.wantVoid(true, "demote admin", "ban it then", "admit")
	s.wantOwner("peer")
	s.wantRole("admin", routes.Admin)
	s.wantRole("mod2", routes.Admin)
	s.wantValid(work, true)
	s.wantRole("guest", routes.None)

	s.add("remove", "peer", setRole("owner", routes.None), "transfer")
	s.wantRole("owner", routes.None)
	s.wantRole("guest", routes.ReadOnly)
}

func TestATransferKeepsTheOwnersWrites(t *testing.T) {
	s := newStory(t, cast)
	s.add("table", "owner", stateForOwner, "start")
	kept, backdated := s.commit("owner", "state:kept", "table"), s.commit("owner", "state:backdated", "table")
	s.addKeeping("transfer", "owner", transferTo("peer"), []ID{kept.ID}, "table")
	s.wantValid(kept, true)
	s.wantValid(backdated, false)
	s.wantValid(s.commit("owner", adminKey, "table"), true)
	s.wantValid(s.commit("peer", "state:new", "transfer"), true)
	s.add("back", "peer", transferTo("owner"), "transfer")
	s.wantValid(backdated, false)
}

func TestATransferOutlastsWhatHappensToItsHeirMeanwhile(t *testing.T) {
	s := newStory(t, cast)
	s.add("invite", "mod", s.invite("invite", routes.Peer), "start")
	s.add("admit", "mod", s.admit("heir", "invite"), "invite")
	s.add("transfer", "owner", transferTo("heir"), "admit")
	s.add("revoke", "mod", Change{Kind: Revoke, Invite: s.entries["invite"].ID}, "invite")
	s.add("ban", "admin", setRole("heir", routes.None), "admit")
	s.wantVoid(true, "admit")
	s.wantOwner("heir")
}

func TestASecondTransferVoidsNothingOfEitherLine(t *testing.T) {
	s := newStory(t, cast)
	s.add("admit", "owner", s.admit("new", "for admin"), "start")
	s.add("promote", "owner", setRole("mod", routes.Admin), "admit")
	s.add("first", "owner", transferTo("peer"), "promote")
	s.add("reign", "peer", setRole("mod2", routes.Admin), "first")
	s.add("onward", "peer", transferTo("new"), "reign")
	honest := []string{"admit", "promote", "first", "reign", "onward"}

	s.add("stale", "owner", transferTo("guest"), "start")
	s.wantOwner("new")
	s.wantRole("guest", routes.Admin)

	s.add("padding", "owner", Change{Kind: Merge}, "start")
	for range 3 {
		s.add("padding", "owner", Change{Kind: Merge}, "padding")
	}
	s.add("theft", "owner", transferTo("admin"), "padding")
	s.wantOwner("admin")
	s.wantVoid(false, honest...)
	for _, name := range []string{"owner", "peer", "new", "mod", "mod2"} {
		s.wantRole(name, routes.Admin)
	}

	// The owner can end a line that has lost, as it can anyone's rights.
	s.add("end", "admin", setRole("new", routes.Admin), "theft", "onward")
	s.add("defiance", "new", setRole("admin2", routes.None), "onward")
	s.wantVoid(true, "defiance")
}

func TestAReplacementIsABanThatRevokesNoInvite(t *testing.T) {
	s := newStory(t, cast)
	s.add("shared", "mod", s.invite("shared", routes.Peer), "start")
	s.add("new", "mod", s.admit("new", "shared"), "shared")
	s.refuse(Forbidden, "mod2", replace("mod", "new"), "new")
	s.refuse(Forbidden, "admin", replace("owner", "new"), "new")
	s.refuse(NotFound, "admin", replace("mod", "stranger"), "new")
	s.refuse(Invalid, "admin", replace("mod", "mod"), "new")

	kept := s.commit("mod", peerKey, "start")
	s.addKeeping("replace", "admin", replace("mod", "new"), []ID{kept.ID}, "new")
	s.add("found key", "mod", setRole("peer", routes.None), "new")
	s.wantRole("mod", routes.None)
	s.wantRole("peer", routes.Peer)
	s.wantValid(kept, true)
	s.wantValid(s.commit("mod", peerKey, "new"), false)
	s.add("by its invite", "peer", s.admit("friend", "shared"), "replace")
	s.add("by its way in", "admin", s.admit("other", "for mod"), "replace")
	s.wantVoid(false, "by its invite", "by its way in")
	if got := s.log.State().Members[who("mod").Member()].ReplacedBy(); got != who("new").Member() {
		t.Errorf("it is replaced by %s", got)
	}
}
