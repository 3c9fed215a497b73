package checkpoints

import (
	"errors"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// message is one piece of gossip. Exactly one field is set.
type message struct {
	entry  *roles.Entry
	commit *commit
}

// The network shuts nobody out, so a banned member goes on sending, and must end up agreeing too.
func reaches(a, b *replica) bool { return a != b && a.side == b.side && !a.away && !b.away }

func (w *world) gossip(from *replica, m message) {
	for _, n := range w.replicas {
		if reaches(from, n) && !w.Chance(w.loss) {
			n.inbox = append(n.inbox, m)
		}
	}
}

func (w *world) deliver(n *replica) {
	if len(n.inbox) > 0 {
		w.Logf("%s hears gossip", n)
		w.receive(n, sim.Deliver(&w.History, &n.inbox))
	}
}

// receive gives n some records in one update. Those that are early or void are refused.
func (w *world) receive(n *replica, messages []message) {
	var took []string
	w.update(n, func(u *state.Update) {
		for _, m := range messages {
			switch {
			case m.entry != nil && u.AcceptEntry(m.entry) == nil:
				took = append(took, m.entry.Kind.String())
			case m.commit != nil && u.Accept(m.commit.Commit, n.joining) == nil:
				n.took[m.commit], took = true, append(took, m.commit.name)
			}
		}
		w.Logf("  %s takes %v", n, took)
	})
}

func (w *world) partition(*replica) {
	sides := make([][]*replica, sim.Pick(w.Random, 1, 1, 2, 2, 3))
	for _, n := range w.replicas {
		n.side = w.Random.IntN(len(sides))
		n.away = n.away && w.Chance(80)
		sides[n.side] = append(sides[n.side], n)
	}
	w.Logf("the network is now %v", sides)
	w.dropPulls(func(p *pull) bool { return !reaches(p.to, p.from) })
}

// goAway has n play by itself, for longer than most partitions last.
func (w *world) goAway(n *replica) {
	w.Logf("%s goes away", n)
	n.away = true
	w.dropPulls(func(p *pull) bool { return !reaches(p.to, p.from) })
	w.write(n)
}

// pull is a reconciliation under way. Other events happen between its rounds.
type pull struct {
	*reconcile.Pull
	to, from        *replica
	theirs          *state.Snapshot
	rounds, records int
}

func newPull(to, from *replica) *pull {
	p := &pull{Pull: reconcile.NewPull(to.log.Members()), to: to, from: from, theirs: from.log.Snapshot()}
	p.FirstSync = to.joining
	return p
}

func (w *world) startPull(n *replica) {
	switch from := sim.Pick(w.Random, w.replicas...); {
	case !reaches(n, from):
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

func (w *world) dropPulls(which func(*pull) bool) { w.pulls = slices.DeleteFunc(w.pulls, which) }

func (w *world) pullAll(to, from *replica) *pull {
	p := newPull(to, from)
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
		if p.to.joining && !p.from.joining { // a first sync ends once its checkpoints are in use
			w.finishChores(p.to)
			p.to.joining = false
		}
		return false
	}
	got, err := p.Step(p.to.log.Snapshot(), overWire(sim.Must(reconcile.Answer(p.theirs, overWire(req)))))
	if errors.Is(err, reconcile.ErrPageMissing) { // the other is a newcomer too
		return false
	}
	var messages []message
	for _, e := range sim.Must(got, err).Entries {
		messages = append(messages, message{entry: e})
	}
	for _, raw := range got.Commits { // each signature was checked when it was made
		messages = append(messages, message{commit: w.ledger.commitOf[roles.Hash(raw)]})
	}
	if p.rounds, p.records = p.rounds+1, p.records+len(messages); len(messages) > 0 {
		w.Logf("%s pulls from %s", p.to, p.from)
		w.receive(p.to, messages)
	}
	if d := got.Delivery; d != nil {
		w.Logf("%s gets %d pages from %s: first %t, last %t, early %t", p.to, len(d.Pages), p.from, d.First, d.Last, d.Early)
		p.records++
		w.update(p.to, func(u *state.Update) { sim.Must(0, u.Deliver(*d)) })
	}
	return true
}

func overWire[T any](sent T) (arrived T) {
	sim.Must(0, cbor.Unmarshal(sim.Must(cbor.Marshal(sent)), &arrived))
	return arrived
}

// heal mends the network and the clocks, and reconciles around a ring until all agree and have nothing left to do.
func (w *world) heal() {
	w.Logf("the network heals")
	w.pulls = nil
	ring := slices.Clone(w.replicas)
	w.Random.Shuffle(len(ring), func(i, j int) { ring[i], ring[j] = ring[j], ring[i] })
	for _, n := range ring {
		n.skew, n.side, n.away = 0, 0, false
		w.update(n, func(*state.Update) {})
		w.finishChores(n)
	}
	differs := func(n *replica) bool { return digest(n) != digest(ring[0]) }
	for lap := 0; slices.ContainsFunc(ring, differs); lap++ {
		if lap == 6 {
			sim.Failf("digests are equal", "%s differs from %s", ring[slices.IndexFunc(ring, differs)], ring[0])
		}
		for i, n := range ring {
			if from := ring[(i+len(ring)-1)%len(ring)]; digest(n) != digest(from) {
				w.pullAll(n, from)
				w.finishChores(n)
			}
		}
	}
	if p := w.pullAll(ring[0], ring[1]); p.records > 0 {
		sim.Failf("reconciliation falls silent", "%s's pull from %s took %d records", p.to, p.from, p.records)
	}
	w.Logf("all agree on %x", digest(ring[0]))
}

func digest(n *replica) state.Fingerprint { return n.log.Snapshot().Digest() }
