package rooms

import (
	"time"

	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

const dialInterval = 100 * time.Millisecond

// network is what lies between the machines.
type network struct {
	world    *world
	latency  time.Duration // one way, at most
	loss     int           // percent of gossip
	redial   time.Duration // how often a node that is in no hurry dials those that it has no link with
	remote   bool          // each machine is on a network of its own, and most links have datagrams
	encodes  bool          // calls, responses and election states pass through their CBOR
	apart    map[[2]*machine]bool
	verified map[roles.ID]*state.Commit // each signature is checked once
}

func newNetwork(w *world) network {
	return network{
		world: w, redial: dialInterval, apart: map[[2]*machine]bool{}, verified: map[roles.ID]*state.Commit{},
		latency: sim.Pick(w.Random, time.Millisecond, 20*time.Millisecond, 50*time.Millisecond), loss: sim.Pick(w.Random, 0, 20),
	}
}

func (net *network) reaches(a, b *machine) bool {
	return !net.apart[[2]*machine{a, b}] && !net.apart[[2]*machine{b, a}]
}

// dial links a node to the members that it can reach and has no link with.
func (net *network) dial(a *node) {
	for _, b := range net.world.runningBut(a) {
		if a.exiting || a.links.to(b.member) != nil || !net.reaches(a.machine, b.machine) || b.stalled() || a.Presence.Members().Role(b.member) == routes.None {
			continue
		}
		if b.Presence.Members().Role(a.member) == routes.None { // it must first show the entries that admit it
			b.step(func() { b.Store(entriesOf(a.Presence.Members()), nil, func(error) {}) })
			continue
		}
		if old := b.links.to(a.member); old != nil {
			b.step(old.end)
		}
		here, there := &link{node: a, peer: b}, &link{node: b, peer: a}
		here.far, there.far = there, here
		net.world.logf("%s links to %s", a, b)
		line := fanout.Line{Local: !net.remote, Datagrams: net.remote && net.world.Chance(80)}
		here.open(line)
		there.open(line)
	}
}

func (net *network) verify(raws [][]byte) (commits []*state.Commit) {
	for _, raw := range raws {
		id := roles.Hash(raw)
		if net.verified[id] == nil {
			net.verified[id] = sim.Must(state.VerifyCommits([][]byte{raw}))[0]
		}
		commits = append(commits, net.verified[id])
	}
	return commits
}

// carry returns a message as its receiver gets it.
func carry[T any](net *network, sent T) T {
	if !net.encodes {
		return sent
	}
	return sim.OverWire(sent)
}
