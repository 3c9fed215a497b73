package logs

import (
	"slices"

	"github.com/fxamacker/cbor/v2"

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
	w.dropPulls(func(p *pull) bool { return p.to.side != p.from.side })
}

// pull is a reconciliation under way. Other events happen between its rounds.
type pull struct {
	*reconcile.Pull
	to, from        *replica
	theirs          *state.Snapshot
	rounds, records int
}

func newPull(to, from *replica) *pull {
	return &pull{Pull: reconcile.NewPull(to.log.Members()), to: to, from: from, theirs: from.log.Snapshot()}
}

func (w *world) startPull(n *replica) {
	from := sim.Pick(w.Random, w.joined()...)
	switch {
	case from == n || from.side != n.side:
	case w.Chance(50):
		w.pullAll(n, from)
	default:
		w.pulls = append(w.pulls, newPull(n, from))
		w.round(w.pulls[len(w.pulls)-1])
	}
}

// resumePull takes some pull a little further, or abandons it.
func (w *world) resumePull(*replica) {
	if len(w.pulls) == 0 {
		return
	}
	p := sim.Pick(w.Random, w.pulls...)
	if w.Chance(10) || !w.round(p) || !w.round(p) {
		w.dropPulls(func(other *pull) bool { return other == p })
	}
}

func (w *world) dropPulls(which func(*pull) bool) {
	w.pulls = slices.DeleteFunc(w.pulls, func(p *pull) bool {
		if !which(p) {
			return false
		}
		p.theirs.Release()
		return true
	})
}

func (w *world) pullAll(to, from *replica) *pull {
	p := newPull(to, from)
	defer p.theirs.Release()
	for w.round(p) {
		if p.rounds > 100 {
			sim.Failf("reconciliation falls silent", "%s's pull from %s does not end", to, from)
		}
	}
	return p
}

// round plays one request and its reply, and returns false if none was left.
func (w *world) round(p *pull) bool {
	req, more := p.Next([]string{sim.Pick(w.Random, mapIDs...)})
	if !more {
		return false
	}
	if req.Split != nil {
		w.Tally[SplitSpans]++
	}
	local := p.to.log.Snapshot()
	defer local.Release()
	got := sim.Must(p.Step(local, overWire(sim.Must(reconcile.Answer(p.theirs, overWire(req))))))

	var messages []message
	for _, e := range got.Entries {
		messages = append(messages, message{entry: w.entries[e.ID]})
	}
	for _, raw := range got.Commits { // each signature was checked when it was made
		messages = append(messages, message{commit: w.commitOf[roles.Hash(raw)]})
	}
	if p.rounds, p.records = p.rounds+1, p.records+len(messages); len(messages) > 0 {
		w.Logf("%s pulls from %s", p.to, p.from)
		w.receive(p.to, messages...)
	}
	return true
}

func overWire[T any](sent T) (arrived T) {
	sim.Must(0, cbor.Unmarshal(sim.Must(cbor.Marshal(sent)), &arrived))
	return arrived
}

// heal mends the network and the clocks, and reconciles around a ring until all agree.
func (w *world) heal() {
	w.Logf("the network heals")
	w.dropPulls(func(*pull) bool { return true })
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
