package logs

import (
	"testing"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

func TestAStricterRowKeepsWhatAConcurrentBanHadNotSeen(t *testing.T) {
	tally := tell(t, func(s story) {
		admin, mod := s.member("admin", routes.Admin), s.member("mod", routes.Mod)
		s.setRole(s.owner, mod, routes.None)
		s.set(mod, "note:1")
		s.share(mod, admin)
		s.setRow(admin, "note:", routes.Mod)
	})
	if tally[KeptByBystander] != 1 {
		t.Errorf("got %v", tally)
	}
}

func TestAModCanKeepWhatABannedMemberWritesLater(t *testing.T) {
	tally := tell(t, func(s story) {
		mod, peer := s.member("mod", routes.Mod), s.member("peer", routes.Peer)
		before := mod.log.Members().Heads
		s.setRole(s.owner, peer, routes.None)
		s.share(s.owner, mod)
		late := s.set(peer, "note:1")
		same := roles.Change{Kind: roles.SetRole, Member: peer.member, Role: routes.Peer}
		s.publish(mod, message{entry: s.noteEntry(sim.Must(mod.id.SignEntry(s.room, before, 0, same, []roles.ID{late.id})), true, false)})
	})
	if tally[KeptByAccomplice] != 1 {
		t.Errorf("got %v", tally)
	}
}

func TestADemotionKeepsWhatWasWrittenUnderAVoidPromotion(t *testing.T) {
	tally := tell(t, func(s story) {
		ousted, admin, peer := s.member("ousted", routes.Admin), s.member("admin", routes.Admin), s.member("peer", routes.Peer)
		s.setRole(s.owner, ousted, routes.None)
		s.setRole(ousted, peer, routes.Mod)
		s.share(ousted, peer)
		s.set(peer, "sign:1")
		s.share(peer, admin)
		s.setRole(admin, peer, routes.Peer)
	})
	if tally[KeptOnVoidGrant] != 1 {
		t.Errorf("got %v", tally)
	}
}

func TestAVoidPromotionShieldsAnAdmitFromAModsBan(t *testing.T) {
	tally := tell(t, func(s story) {
		ousted, mod, peer := s.member("ousted", routes.Admin), s.member("mod", routes.Mod), s.member("peer", routes.Peer)
		s.change(s.owner, s.newInvite(routes.Peer))
		s.share(s.owner, ousted, mod)
		s.setRole(s.owner, ousted, routes.None)
		s.setRole(mod, peer, routes.None)
		s.setRole(ousted, peer, routes.Mod)
		s.share(ousted, peer)
		s.join(s.addReplica("friend", state.Retention{}), peer, s.tickets[len(s.tickets)-1], true)
	})
	if tally[ShieldedByVoidRank] != 1 || tally[VoidEntries] != 1 {
		t.Errorf("got %v", tally)
	}
}
