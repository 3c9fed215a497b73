package roles

import (
	"testing"

	"github.com/worldnode/worldnode/routes"
)

func TestEntriesThatNeedNoRankHaveAQuota(t *testing.T) {
	s := newStory(t, map[string]routes.Role{"mod": routes.Mod, "peer": routes.Peer})
	peer, mod := who("peer").Member(), who("mod").Member()
	rename := Change{Kind: SetName, Name: "Name"}
	for signed := range maxUnranked {
		if signed == maxRenames-1 || signed == maxRenames {
			if err := s.log.State().CheckRename(peer); (ReasonOf(err) == TooLarge) != (signed == maxRenames) {
				t.Errorf("after %d changes of name, another gave %v", signed, err)
			}
		}
		s.add("start", "peer", rename, "start")
	}
	members := s.log.State()
	more := []*Entry{must(who("peer").SignEntry(members.Room, members.Heads, 0, rename, nil))}
	if err := members.CheckQuota(peer, more); ReasonOf(err) != TooLarge {
		t.Errorf("one more from its signer gave %v", err)
	}
	if members.CheckQuota(mod, more) != nil || members.CheckQuota(peer, []*Entry{s.entries["start"]}) != nil {
		t.Error("an entry was refused that another member has taken, or that this one has")
	}
	if !members.EverModerated(mod) || members.EverModerated(peer) {
		t.Error("the wrong member may sign a long keep-list")
	}
}
