package logs

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// story is a history written by hand. Gossip is never delivered, so a node
// learns only by share. Every check of a seeded history applies.
type story struct {
	*world
	owner *replica
}

// tell plays a story, heals it, and returns what it counted.
func tell(t *testing.T, play func(story)) sim.Tally {
	t.Helper()
	w := newWorld(0)
	r := w.Try(func() {
		s := story{w, w.addReplica("owner", state.Retention{})}
		w.create(s.owner)
		play(s)
		w.finish()
	})
	if r.Failure != nil {
		t.Fatalf("%s\nbreaks %q: %s", strings.Join(r.Trace, "\n"), r.Failure.Check, r.Failure.Detail)
	}
	return r.Tally
}

// member admits a new node, and lets everyone know.
func (s story) member(name string, role routes.Role) *replica {
	n := s.addReplica(name, state.Retention{})
	s.change(s.owner, s.newInvite(role))
	s.join(n, s.owner, s.tickets[len(s.tickets)-1], true)
	s.share(s.owner, s.joined()...)
	return n
}

func (s story) share(from *replica, to ...*replica) {
	for _, n := range to {
		s.pullAll(n, from)
	}
}

func (s story) set(n *replica, keys ...string) *commit {
	s.now = s.now.Add(time.Second)
	call := state.Call{Map: mapIDs[0]}
	for _, key := range keys {
		call.Writes = append(call.Writes, state.Write{Key: key, Value: []byte{1}})
	}
	return s.call(n, call)[0]
}

func (s story) setRole(by, of *replica, role routes.Role) {
	s.change(by, roles.Change{Kind: roles.SetRole, Member: of.member, Role: role})
}

func (s story) setRow(by *replica, prefix string, role routes.Role) {
	t := *s.standing(by).table
	t.rows = slices.Clone(t.rows)
	t.rows[slices.IndexFunc(t.rows, func(r row) bool { return r.prefix == prefix })].role = role
	s.change(by, roles.Change{Kind: roles.SetRoutes, Table: s.encode(t)})
}

func TestAVoidWriteFromAFastClockDoesNotSpoilItsKey(t *testing.T) {
	tell(t, func(s story) {
		mod := s.member("mod", routes.Mod)
		s.skewClock(mod, 130*year)
		s.set(mod, "note:1", "sign:1")
		s.setRole(s.owner, mod, routes.Peer)
		s.share(s.owner, mod)
		s.skewClock(mod, 0)
		s.set(mod, "note:1")
	})
}

func TestAWriteBeatsOneThatWaitsForTheClock(t *testing.T) {
	tell(t, func(s story) {
		s.skewClock(s.owner, 50*year)
		s.set(s.owner, "note:1")
		s.skewClock(s.owner, 0)
		s.set(s.owner, "note:1", "note:2")
		s.skewClock(s.owner, -60*year)
		s.set(s.owner, "note:2")
	})
}

func TestATableThatInheritsARaisedRowKeepsWhatWasKept(t *testing.T) {
	tally := tell(t, func(s story) {
		first, second, peer := s.member("first", routes.Admin), s.member("second", routes.Admin), s.member("peer", routes.Peer)
		s.set(peer, "note:1")
		s.share(peer, s.owner, first, second)
		s.setRow(first, "note:", routes.Mod)
		s.share(first, second)
		s.setRow(second, "sign:", routes.Admin)
		s.setRole(s.owner, first, routes.Peer) // which voids the table that first kept the write
	})
	if tally[Saved] != 1 {
		t.Errorf("got %v", tally)
	}
}

func TestATableThatInheritsAVoidRowKeepsWhatItsSignerSaw(t *testing.T) {
	tally := tell(t, func(s story) {
		first, second, peer := s.member("first", routes.Admin), s.member("second", routes.Admin), s.member("peer", routes.Peer)
		s.set(peer, "note:1")
		s.setRole(first, peer, routes.Mod) // so that the write needs no keeper yet
		s.setRow(first, "note:", routes.Mod)
		s.share(first, second)
		s.share(peer, second)
		s.setRow(second, "sign:", routes.Admin)
		s.setRole(s.owner, first, routes.Peer)
	})
	if tally[Saved] != 1 {
		t.Errorf("got %v", tally)
	}
}

// wantKept checks how many commits the latest entry names, and whether it inherits more.
func (s story) wantKept(t *testing.T, count int, inherits bool) {
	t.Helper()
	if e := s.model[len(s.model)-1]; e.Kept() != count || e.Inherits != inherits {
		t.Errorf("%s names %d commits, and inherits: %t", e, e.Kept(), e.Inherits)
	}
}

func TestAKeepListNamesOnlyWhatIsAtRiskAndNotYetKept(t *testing.T) {
	tell(t, func(s story) {
		mod := s.member("mod", routes.Mod)
		s.set(mod, "note:1")
		s.set(mod, "sign:1")
		s.share(mod, s.owner)
		s.setRole(s.owner, mod, routes.Admin)
		s.wantKept(t, 0, false)
		s.setRole(s.owner, mod, routes.Peer)
		s.wantKept(t, 1, false)
		s.setRow(s.owner, "sign:", routes.Peer)
		s.wantKept(t, 0, false)
		s.setRole(s.owner, mod, routes.ReadOnly)
		s.wantKept(t, 1, true)
		s.setRole(s.owner, mod, routes.Peer)
		s.setRole(s.owner, mod, routes.None)
		s.wantKept(t, 0, true)
	})
}

func TestABanKeepsWhatItInheritedFromAnEntryThatTurnsVoid(t *testing.T) {
	tally := tell(t, func(s story) {
		ousted, admin, peer := s.member("ousted", routes.Admin), s.member("admin", routes.Admin), s.member("peer", routes.Peer)
		s.set(peer, "note:1")
		s.share(peer, ousted)
		s.setRole(ousted, peer, routes.ReadOnly)
		s.share(ousted, admin)
		s.setRole(admin, peer, routes.None)
		s.wantKept(t, 0, true)
		s.setRole(s.owner, ousted, routes.None)
	})
	if tally[Saved] != 1 || tally[VoidEntries] != 1 {
		t.Errorf("got %v", tally)
	}
}

func TestChangesThatAreHarmlessApartLoseNothingTogether(t *testing.T) {
	tally := tell(t, func(s story) {
		admin, mod := s.member("admin", routes.Admin), s.member("mod", routes.Mod)
		s.set(mod, "note:1")
		s.share(mod, s.owner, admin)
		s.setRole(s.owner, mod, routes.Peer)
		s.wantKept(t, 0, false)
		s.setRow(admin, "note:", routes.Mod)
	})
	if tally[Saved] != 1 {
		t.Errorf("got %v", tally)
	}
}
