// Package rooms simulates whole rooms. Each machine runs the production engine, with real views and
// their event queues over a store in memory, and this package is its driver: the clock, the disk, and links
// that stand in for package replicate. So moves, joins, claims, messages, elections and the ownership of
// realtime keys are all decided by the code that ships.
//
// A history is a few episodes of trouble. Machines stall, as do their disks; they exit, are killed, lose
// their power and lose each other; gossip is lost or overtaken. After each episode the room must come to rest.
// The promises that are checked, during and after, are in promises.go. shared.go has a second kind of history.
package rooms

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// The features of a history.
const (
	Handovers  sim.Feature = "timed handovers"
	Takeovers  sim.Feature = "takeovers by a host"
	Grants     sim.Feature = "granted claims"
	LostClaims sim.Feature = "claims lost in a partition"
	Inherited  sim.Feature = "writes read by a later holder"
	Messages   sim.Feature = "messages that followed a write"
	Replies    sim.Feature = "replies that followed a write"
	Joins      sim.Feature = "joins"
	KeptKeys   sim.Feature = "kept keys found in a map that everyone had left"
)

var (
	machineNames = []string{"ana", "bo", "cy", "di", "ed", "flo"}

	mapIDs = []string{"default", "cave"}
	scopes = append([]string{""}, mapIDs...)
	epoch  = time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)
)

// world is one history in progress.
type world struct {
	sim.History
	clock    time.Duration
	agenda   agenda
	machines []*machine

	room    roles.ID
	network network
	ledger  ledger
	script  script
	// maxVoters is 0, or so few that the larger rooms have members who are no voters.
	maxVoters int
	hosting   bool // its machines have guests
}

// script is the part of a history that differs between its kinds: which games run, and what is watched.
type script interface {
	started(*node)
	stepped(*node, engine.Effects)
	heard(*game, event.Event)
}

func newWorld(seed uint64) *world {
	return &world{History: sim.New(seed), ledger: newLedger(), maxVoters: 3 * int(seed%2)}
}

// Run plays the history that a seed stands for.
func Run(seed uint64) sim.Result {
	return newWorld(seed).runPlayers()
}

func (w *world) runPlayers() sim.Result {
	w.script = players{}
	return w.Try(func() {
		w.populate()
		w.rest()
		for range 5 {
			sim.Pick(w.Random, w.bustle, w.churn, w.churn, w.depose, w.depose, w.vacate, w.havoc)()
			w.rest()
		}
	})
}

// populate makes a room with some keys in each scope, and starts all of its members but perhaps one, who is yet to join.
func (w *world) populate() {
	w.network = newNetwork(w)
	for i, name := range machineNames[:2+w.Random.IntN(5)] {
		id := roles.NewIdentity(sha256.Sum256(fmt.Append(nil, w.Random.Uint64())))
		w.machines = append(w.machines, &machine{
			name: name, index: i, id: id, member: id.Member(), store: state.MemoryStore(state.Retention{}),
			willing: w.Chance(90), dedicated: w.Chance(20), syncTime: sim.Pick(w.Random, time.Millisecond, time.Millisecond, slowestSync),
		})
	}
	founders := w.machines
	if len(founders) > 2 && w.Chance(60) {
		founders = founders[:len(founders)-1]
	}
	members := w.found(founders, func(u *state.Update) {
		for _, m := range founders {
			if w.hosting {
				w.admitGuests(u, m)
			}
		}
		for _, m := range founders[1:] {
			sim.Must(u.Change(roles.Change{Kind: roles.SetRole, Member: m.member, Role: sim.Pick(w.Random, routes.Admin, routes.Mod, routes.Peer, routes.Peer, routes.ReadOnly)}))
			if w.Chance(5) {
				sim.Must(u.Change(roles.Change{Kind: roles.MarkHost, Member: m.member, Host: true}))
			}
		}
	})
	w.logf("latency is up to %v, and %d%% of gossip is lost", w.network.latency, w.network.loss)
	for _, m := range founders {
		w.logf("%s is %s; host %t, willing %t", m, members.Role(m.member), m.dedicated, m.willing)
		w.start(m)
		w.pass(w.upTo(100 * time.Millisecond))
	}
}

// found stores a new room on some machines, the first of which owns it. Every machine has an invite. furnish may add to what the room starts with.
func (w *world) found(founders []*machine, furnish func(*state.Update)) *roles.State {
	owner := founders[0]
	first := sim.Must(owner.id.SignEntry(roles.ID{}, nil, 0, roles.Change{Kind: roles.Create, Text: "Room", Table: routes.Default().Encode()}, nil))
	w.room = first.ID
	log := sim.Must(owner.store.CreateLog(owner.id, sim.Must(roles.NewLog(first))))
	founding := sim.Must(log.Update(epoch, func(u *state.Update) {
		for _, m := range w.machines[1:] {
			sim.Must(u.Change(roles.Change{Kind: roles.Invite, Key: w.inviteOf(m).Key(), Role: routes.Peer}))
		}
		for _, m := range founders[1:] {
			sim.Must(0, w.admit(u, owner, m))
		}
		furnish(u)
		for _, scope := range scopes {
			for _, key := range foundingKeys(scope) {
				sim.Must(0, u.Write(state.Call{Map: scope, Writes: []state.Write{{Key: key, Value: []byte{1}}}}))
				u.Sign()
			}
		}
	}))
	owner.joined = true
	for _, m := range founders[1:] {
		sim.Must(w.copyMembership(m, log.Members()).Update(epoch, func(u *state.Update) {
			for _, c := range w.network.verify(founding.Written) {
				sim.Must(0, u.Accept(c, true))
			}
		}))
	}
	return log.Members()
}

func (w *world) inviteOf(m *machine) roles.Ticket {
	return roles.Ticket{Room: w.room, Secret: [16]byte{byte(m.index)}}
}

func (w *world) admit(u *state.Update, admitter, joiner *machine) error {
	change, err := u.Members().Admission(admitter.member, joiner.member, w.inviteOf(joiner).Apply(joiner.id, joiner.name), epoch)
	if change != nil {
		_, err = u.Change(*change)
	}
	return err
}

// copyMembership stores the room on a machine that has been admitted, with no commit.
func (w *world) copyMembership(m *machine, from *roles.State) *state.Log {
	entries := entriesOf(from)
	members := sim.Must(roles.NewLog(entries[0]))
	for _, e := range entries[1:] {
		sim.Must(0, members.Add(e))
	}
	m.joined = true
	return sim.Must(m.store.CreateLog(m.id, members))
}

func entriesOf(members *roles.State) []*roles.Entry {
	entries := make([]*roles.Entry, members.Len())
	for i := range entries {
		entries[i], _ = members.Entry(i)
	}
	return entries
}

// running returns the nodes that are up, and not on their way out.
func (w *world) running() (nodes []*node) {
	for _, m := range w.machines {
		if m.run != nil && !m.run.exiting {
			nodes = append(nodes, m.run)
		}
	}
	return nodes
}

func (w *world) runningBut(n *node) []*node {
	return slices.DeleteFunc(w.running(), func(other *node) bool { return other == n })
}

// machineOf returns a member's own machine, or its host.
func (w *world) machineOf(m roles.Member) *machine {
	for _, other := range w.machines {
		if other.member == m || slices.ContainsFunc(other.guests, func(guest *roles.Identity) bool { return guest.Member() == m }) {
			return other
		}
	}
	return nil
}

// nameOf takes a member's id.
func (w *world) nameOf(id string) string {
	if m, err := roles.ParseMember(id); err == nil {
		return w.machineOf(m).name
	}
	return "nobody"
}

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.Random.Int64N(int64(d) + 1))
}

func (w *world) logf(format string, args ...any) {
	w.Logf("%7.3f %s", w.clock.Seconds(), fmt.Sprintf(format, args...))
}
