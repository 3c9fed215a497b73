package logs

import (
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// message is one piece of gossip. Exactly one field is set.
type message struct {
	entry  *entry
	commit *commit
}

// gossip sends m to the nodes on the sender's side, losing some copies.
func (w *world) gossip(from *replica, m message) {
	for _, n := range w.joined() {
		if n != from && n.side == from.side && !w.Chance(w.loss) {
			n.inbox = append(n.inbox, m)
		}
	}
}

func (w *world) deliver(n *replica) {
	if len(n.inbox) > 0 {
		w.Logf("%s hears gossip", n)
		w.receive(n, sim.Deliver(&w.History, &n.inbox)...)
	}
}

func (w *world) partition(*replica) {
	sides := make([][]*replica, sim.Pick(w.Random, 1, 2, 2, 3))
	for _, n := range w.replicas {
		n.side = w.Random.IntN(len(sides))
		sides[n.side] = append(sides[n.side], n)
	}
	w.Logf("the network is now %v", sides)
	w.pulls.Drop(func(p *pull) bool { return p.To.side != p.From.side })
}

type pull = sim.Pull[*replica]

func newPull(to, from *replica) *pull {
	return &pull{Pull: reconcile.NewPull(to.log.Members()), To: to, From: from, Theirs: from.log.Snapshot()}
}

func (w *world) startPull(n *replica) {
	if from := sim.Pick(w.Random, w.joined()...); from != n && from.side == n.side {
		w.pulls.Start(newPull(n, from))
	}
}

func (w *world) resumePull(*replica) { w.pulls.Resume() }

func (w *world) pullAll(to, from *replica) *pull { return w.pulls.Finish(newPull(to, from)) }

// round plays one request and its reply, and returns false if none was left.
func (w *world) round(p *pull) bool {
	req, more := p.Next([]string{sim.Pick(w.Random, mapIDs...)})
	if !more {
		return false
	}
	if req.Split != nil {
		w.Tally[SplitSpans]++
	}
	local := p.To.log.Snapshot()
	defer local.Release()
	got := sim.Must(p.Step(local, sim.OverWire(sim.Must(reconcile.Answer(p.Theirs, sim.OverWire(req))))))

	var messages []message
	for _, e := range got.Entries {
		messages = append(messages, message{entry: w.entries[e.ID]})
	}
	for _, raw := range got.Commits { // each signature was checked when it was made
		messages = append(messages, message{commit: w.commitOf[roles.Hash(raw)]})
	}
	if p.Rounds, p.Records = p.Rounds+1, p.Records+len(messages); len(messages) > 0 {
		w.Logf("%s pulls from %s", p.To, p.From)
		w.receive(p.To, messages...)
	}
	return true
}

// heal mends the network and the clocks, and reconciles around a ring until all agree.
func (w *world) heal() {
	w.Logf("the network heals")
	w.pulls.Drop(func(*pull) bool { return true })
	ring := w.joined()
	w.Random.Shuffle(len(ring), func(i, j int) { ring[i], ring[j] = ring[j], ring[i] })
	for _, n := range ring {
		w.skewClock(n, 0)
	}
	// Entries reach everyone in two laps, and the commits that they revive in two more.
	for range 4 {
		agreed := true
		for i, n := range ring {
			if from := ring[(i+len(ring)-1)%len(ring)]; digest(n) != digest(from) {
				w.pullAll(n, from)
				agreed = false
			}
		}
		if agreed {
			break
		}
	}
	w.check.agreement(ring)
	w.Logf("all agree on %x", digest(ring[0]))
}

func digest(n *replica) state.Fingerprint {
	snap := n.log.Snapshot()
	defer snap.Release()
	return snap.Digest()
}
