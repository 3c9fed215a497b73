package rooms

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// The features of a history with guests.
const (
	GuestGrants     sim.Feature = "claims granted to guests"
	GuestSimulators sim.Feature = "guests that became the simulator"
	GuestsExpelled  sim.Feature = "guests put out by a ban"
)

const guestsPerHost = 3

// RunWithGuests is Run in a room where most games are guests', on hosts and on players' nodes alike. The same promises hold for them.
func RunWithGuests(seed uint64) sim.Result {
	w := newWorld(seed)
	w.hosting = true
	return w.runPlayers()
}

// admitGuests has a machine that is a peer admit some, in the owner's log.
func (w *world) admitGuests(u *state.Update, host *machine) {
	invite := roles.Ticket{Room: w.room, Secret: [16]byte{byte(host.index), 1}}
	sim.Must(u.Change(roles.Change{Kind: roles.Invite, Key: invite.Key(), Role: routes.Peer}))
	for i := range guestsPerHost {
		guest, members := roles.NewIdentity(sha256.Sum256(fmt.Append(nil, host.member, i))), u.Members()
		admit := sim.Must(members.Admission(host.member, guest.Member(), invite.ApplyAsGuest(guest, "", host.member), epoch))
		sim.Must(0, u.AcceptEntry(sim.Must(host.id.SignEntry(w.room, members.Heads, 0, *admit, nil))))
		host.guests = append(host.guests, guest)
	}
}

// attachGuest starts a game for one of the node's guests, which may have another already.
func (n *node) attachGuest() {
	w := n.world
	g := n.attach(w.Chance(10))
	g.guest = sim.Pick(w.Random, n.guests...)
	g.enter(sim.Pick(w.Random, mapIDs...))
	n.PaceGuests(sim.Pick(w.Random, 0, 20*time.Millisecond))
}

// member returns the one for whom the game plays.
func (g *game) member() roles.Member {
	if g.guest != nil {
		return g.guest.Member()
	}
	return g.node.member
}

func (g *game) memberID() string { return g.node.Presence.IDOf(g.member()) }

// expelled ends the game of a guest that has been banned.
func (g *game) expelled() {
	g.node.world.logf("%s is put out", g)
	g.node.world.Tally[GuestsExpelled]++
	clear(g.holds)
	g.view, g.calls, g.closing = nil, nil, false
	g.close()
}

// banGuest has the owner, if it is up, ban one of a machine's.
func (w *world) banGuest(host *machine) {
	owner := w.machines[0].run
	if owner == nil {
		return
	}
	guest := sim.Pick(w.Random, host.guests...).Member()
	w.logf("%s bans a guest of %s", owner, host)
	w.ledger.mayBeVoid[host] = true
	owner.do(func() {
		owner.Commits.Add(&commitq.Job{Apply: func(u *state.Update) error {
			_, err := u.Change(roles.Change{Kind: roles.SetRole, Member: guest})
			return err
		}})
	})
}

// checkGuestsAtRest holds every node's list of the guests that are online to the games that there are.
func (w *world) checkGuestsAtRest(games []*game) {
	for _, n := range w.running() {
		for _, host := range w.machines {
			for _, guest := range host.guests {
				plays := slices.ContainsFunc(games, func(g *game) bool { return g.guest == guest })
				if n.Presence.Playing(guest.Member()) != plays {
					sim.Failf("a guest is online while it has a game", "%s is wrong about a guest of %s, for which that is %t", n, host, plays)
				}
			}
		}
	}
	for _, g := range games {
		for _, other := range games {
			if e, found, _ := g.view.Get(other.positionKey()); found && e.Writer != other.memberID() {
				sim.Failf("a key names its writer", "%s has %s from %s", g, e.Key, e.Writer)
			}
		}
	}
}
