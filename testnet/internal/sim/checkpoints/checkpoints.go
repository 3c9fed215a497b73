// Package checkpoints simulates a room that is compacted as it is played in: the production rules of roles, state
// and reconcile, with honest members. The owner compacts at any moment, and a ban, a transfer, a split, a restart or
// a newcomer comes between any two slices of the work. Members stay away for weeks, and write meanwhile.
//
// Package logs holds every node to a model of which commits it stores, and a checkpoint changes just that. So the
// judges here go by values alone. One is last-write-wins over all that was ever signed. The other is a control:
// a log that is given every commit, and never a checkpoint's pages.
package checkpoints

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// The features of a history.
const (
	Checkpoints  sim.Feature = "checkpoints"
	Void         sim.Feature = "void checkpoints"
	Interrupted  sim.Feature = "restarts between slices of a chore"
	Ambushes     sim.Feature = "bans, transfers and splits in the middle of a compaction"
	Transfers    sim.Feature = "transfers"
	Twins        sim.Feature = "owners on two computers"
	Newcomers    sim.Feature = "newcomers after a checkpoint"
	Returns      sim.Feature = "members who wrote while they missed a checkpoint"
	PrefixErases sim.Feature = "prefix erases"
	Bulk         sim.Feature = "more keys than a page holds"
	Pinned       sim.Feature = "void commits that a checkpoint kept"
	Dropped      sim.Feature = "commits that every node has dropped"
	Controlled   sim.Feature = "rooms that equal their control"
	Told         sim.Feature = "lost writes that were told"
)

const day = 24 * time.Hour

var epoch = time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)

// world is one history in progress.
type world struct {
	sim.History
	now         time.Time
	room        roles.ID
	replicas    []*replica // those that have joined
	outside     []*replica
	loss        int      // percent of gossip
	lawless     bool     // rights may be taken away, so a key's version may go back
	unsteady    *replica // the one whose clock may be wrong by weeks
	weeksPassed bool     // so commits may have left the history by their age
	pulls       sim.Pulls[*replica]
	ledger      ledger
}

// event is one kind of thing that can happen to a node.
type event struct {
	weight int
	run    func(*world, *replica)
}

var events = []event{
	{30, (*world).write},
	{5, (*world).erasePrefix},
	{1, (*world).writeBulk},
	{16, (*world).deliver},
	{9, (*world).startPull},
	{9, (*world).resumePull},
	{12, (*world).work},
	{6, (*world).compact},
	{4, (*world).changeRights},
	{1, (*world).transfer},
	{3, (*world).partition},
	{1, (*world).goAway},
	{3, (*world).restart},
	{2, (*world).admit},
	{2, (*world).setClock},
	{1, (*world).passWeeks},
}

// Run plays the history that a seed stands for.
func Run(seed uint64) sim.Result {
	w := &world{History: sim.New(seed), now: epoch, ledger: newLedger()}
	w.pulls = sim.Pulls[*replica]{History: &w.History, Round: w.round}
	return w.Try(func() {
		w.populate()
		twinAt := w.Random.IntN(800)
		for i := range 60 + w.Random.IntN(90) {
			if i == twinAt {
				w.copyOwner()
			}
			w.step()
		}
		if !w.heal() {
			return
		}
		w.audit()
		// Whatever has happened, the room can be compacted once more, and a newcomer gets the same.
		w.compactWhole(w.owner())
		w.admit(w.owner())
		if w.heal() {
			w.audit()
		}
	})
}

func (w *world) step() {
	w.now = w.now.Add(sim.Pick(w.Random, 0, time.Microsecond, time.Second)) // standing still makes versions tie
	sim.PickWeighted(w.Random, events, func(e event) int { return e.weight }).run(w, sim.Pick(w.Random, w.replicas...))
}

var identities = sync.OnceValue(func() (ids []*roles.Identity) {
	for _, name := range names {
		ids = append(ids, roles.NewIdentity(sha256.Sum256([]byte(name))))
	}
	return ids
})

var names = []string{"ana", "bo", "cy", "di", "ed", "flo", "gus"}

// populate makes the room, with an admin and one or two others.
func (w *world) populate() {
	w.loss, w.lawless = sim.Pick(w.Random, 0, 10, 50), w.Chance(60)
	for i, at := range w.Random.Perm(len(names)) {
		var history state.Retention
		if !w.lawless && w.Chance(30) { // with no write to turn void, nothing may depend on the history
			history.Size = 1
		}
		w.outside = append(w.outside, newReplica(names[i], identities()[at], state.MemoryStore(history)))
	}
	owner := w.outside[0]
	first := sim.Must(owner.id.SignEntry(roles.ID{}, nil, 0, roles.Change{Kind: roles.Create, Text: "Room", Table: tables()[routes.Peer]}, nil))
	w.room, w.outside = first.ID, w.outside[1:]
	sim.Must(owner.store.CreateLog(owner.id, sim.Must(roles.NewLog(first))))
	w.start(owner)
	for range 2 + w.Random.IntN(2) {
		w.admit(owner)
	}
	w.change(owner, roles.Change{Kind: roles.SetRole, Member: w.replicas[1].member, Role: routes.Admin})
	for _, n := range w.replicas[1:] {
		w.pullAll(n, owner)
	}
	w.unsteady = sim.Pick(w.Random, owner, owner, w.replicas[2])
}

// tables holds the room's table for each role that its items may need.
var tables = sync.OnceValue(func() map[routes.Role][]byte {
	all := map[routes.Role][]byte{}
	for _, role := range []routes.Role{routes.Peer, routes.Mod} {
		var text string
		for _, row := range [][3]string{{"item:", role.String(), ""}, {"item:map:", "peer", "item:map:"}, {"bank:", "peer", ""}, {"world:", "peer", "world:"}} {
			text += fmt.Sprintf("[[route]]\nprefix = %q\nchannel = \"durable\"\nrole = %q\nmap_scope = %q\nauthor = []\n", row[0], row[1], row[2])
		}
		all[role] = sim.Must(routes.Parse([]byte(text))).Encode()
	}
	return all
})

// owner returns a node that takes itself for the owner, or nil while a transfer is on its way.
func (w *world) owner() *replica {
	owners := slices.DeleteFunc(slices.Clone(w.replicas), func(n *replica) bool { return n.role() != routes.Owner })
	if len(owners) == 0 {
		return nil
	}
	return sim.Pick(w.Random, owners...)
}

// change has n try a change, and reports whether it could make it.
func (w *world) change(n *replica, c roles.Change) (made bool) {
	w.update(n, func(u *state.Update) {
		_, err := u.Change(c)
		made = err == nil
	})
	return made
}

// admit lets a newcomer in, who starts with the membership alone. The last is kept for the history's end.
func (w *world) admit(by *replica) {
	if len(w.outside) == 0 || len(w.outside) == 1 && !w.ledger.audited || by.role() < routes.Admin {
		return
	}
	n := w.outside[0]
	ticket := roles.Ticket{Room: w.room, Secret: [16]byte{byte(len(w.outside))}}
	w.change(by, roles.Change{Kind: roles.Invite, Key: ticket.Key(), Role: routes.Peer})
	admission := sim.Must(by.log.Members().Admission(by.member, n.member, ticket.Apply(n.id, n.name), w.clock(by)))
	if !w.change(by, *admission) {
		return
	}
	w.Logf("%s joins through %s", n, by)
	if len(w.ledger.checkpoints) > 0 && !w.ledger.audited {
		w.Tally[Newcomers]++
	}
	sim.Must(n.store.CreateLog(n.id, membershipOf(by.log.Members())))
	n.side, n.joining, w.outside = by.side, true, w.outside[1:]
	w.start(n)
	w.pulls.Add(newPull(n, by))
}

func membershipOf(members *roles.State) *roles.Log {
	first, _ := members.Entry(0)
	log := sim.Must(roles.NewLog(first))
	for i := 1; i < members.Len(); i++ {
		e, _ := members.Entry(i)
		sim.Must(0, log.Add(e))
	}
	return log
}

// changeRights has the owner or an admin ban, demote or restore someone, or change the table.
func (w *world) changeRights(of *replica) {
	if !w.lawless {
		return
	}
	c := roles.Change{Kind: roles.SetRole, Member: of.member, Role: sim.Pick(w.Random, routes.None, routes.ReadOnly, routes.Peer, routes.Peer, routes.Mod)}
	if w.Chance(20) {
		c = roles.Change{Kind: roles.SetRoutes, Table: tables()[sim.Pick(w.Random, routes.Peer, routes.Mod)]}
	}
	able := slices.DeleteFunc(slices.Clone(w.replicas), func(n *replica) bool { return n.role() < routes.Admin })
	w.change(sim.Pick(w.Random, able...), c)
}

func (w *world) transfer(to *replica) {
	if owner := w.owner(); owner != nil && w.change(owner, roles.Change{Kind: roles.Transfer, Member: to.member}) {
		w.Tally[Transfers]++
	}
}

// copyOwner starts a second computer from a backup of the owner's folder. Only so can two checkpoints be concurrent, or one turn void.
func (w *world) copyOwner() {
	owner := w.owner()
	if owner == nil {
		return
	}
	twin := newReplica(owner.name+"2", owner.id, sim.Must(owner.store.MemoryCopy()))
	w.Logf("%s starts from a copy of %s's folder", twin, owner)
	w.Tally[Twins]++
	for c := range owner.took {
		twin.took[c] = true
	}
	owner.copied, twin.copied, twin.side, w.lawless = true, true, owner.side+1, true
	twin.offset = time.Millisecond
	w.start(twin)
}

func (w *world) passWeeks(*replica) {
	w.Logf("weeks pass")
	w.weeksPassed = true
	w.now = w.now.Add(8*day + time.Duration(w.Random.IntN(20))*day)
}

func (w *world) setClock(n *replica) {
	if n.skew = sim.Pick(w.Random, 0, 0, -3*time.Second, time.Second); n == w.unsteady {
		n.skew = sim.Pick(w.Random, 0, -time.Hour, 300*day)
	}
	w.Logf("%s's clock is off by %s", n, n.skew)
}

func (w *world) clock(n *replica) time.Time { return w.now.Add(n.skew + n.offset) }
