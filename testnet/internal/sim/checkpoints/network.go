package checkpoints

import (
	"errors"
	"slices"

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
	w.pulls.Drop(func(p *pull) bool { return !reaches(p.To, p.From) })
}

// goAway has n play by itself, for longer than most partitions last.
func (w *world) goAway(n *replica) {
	w.Logf("%s goes away", n)
	n.away = true
	w.pulls.Drop(func(p *pull) bool { return !reaches(p.To, p.From) })
	w.write(n)
}

type pull = sim.Pull[*replica]

func newPull(to, from *replica) *pull {
	p := &pull{Pull: reconcile.NewPull(to.log.Members()), To: to, From: from, Theirs: from.log.Snapshot()}
	p.FirstSync = to.joining
	return p
}

func (w *world) startPull(n *replica) {
	if from := sim.Pick(w.Random, w.replicas...); reaches(n, from) {
		w.pulls.Start(newPull(n, from))
	}
}

func (w *world) resumePull(*replica) { w.pulls.Resume() }

func (w *world) pullAll(to, from *replica) *pull { return w.pulls.Finish(newPull(to, from)) }

// round plays one request and its reply, and returns false if none was left.
func (w *world) round(p *pull) bool {
	req, more := p.Next([]string{sim.Pick(w.Random, mapIDs...)})
	if !more {
		if p.To.joining && !p.From.joining { // a first sync ends once its checkpoints are in use
			w.finishChores(p.To)
			p.To.joining = false
		}
		return false
	}
	got, err := p.Step(p.To.log.Snapshot(), sim.OverWire(sim.Must(reconcile.Answer(p.Theirs, sim.OverWire(req)))))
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
	if p.Rounds, p.Records = p.Rounds+1, p.Records+len(messages); len(messages) > 0 {
		w.Logf("%s pulls from %s", p.To, p.From)
		w.receive(p.To, messages)
	}
	if d := got.Delivery; d != nil {
		w.Logf("%s gets %d pages from %s: first %t, last %t, early %t", p.To, len(d.Pages), p.From, d.First, d.Last, d.Early)
		p.Records++
		w.update(p.To, func(u *state.Update) { sim.Must(0, u.Deliver(*d)) })
	}
	return true
}

// heal mends the network and the clocks, and reconciles around a ring until all agree and have nothing left to do.
// It returns false if they cannot, because a checkpoint counts that nobody has: those who heard of it before a ban wait for it.
func (w *world) heal() bool {
	w.Logf("the network heals")
	w.pulls.Drop(func(*pull) bool { return true })
	ring := slices.Clone(w.replicas)
	w.Random.Shuffle(len(ring), func(i, j int) { ring[i], ring[j] = ring[j], ring[i] })
	for _, n := range ring {
		n.skew, n.offset, n.side, n.away = 0, 0, 0, false
		w.update(n, func(*state.Update) {})
		w.finishChores(n)
	}
	differs := func(n *replica) bool { return digest(n) != digest(ring[0]) }
	for lap := 0; slices.ContainsFunc(ring, differs); lap++ {
		if lap == 6 && !slices.ContainsFunc(ring, func(n *replica) bool { return !n.log.Snapshot().Outdated() }) {
			return false
		} else if lap == 6 {
			sim.Failf("digests are equal", "%s differs from %s", ring[slices.IndexFunc(ring, differs)], ring[0])
		}
		for i, n := range ring {
			if from := ring[(i+len(ring)-1)%len(ring)]; digest(n) != digest(from) {
				w.pullAll(n, from)
				w.finishChores(n)
			}
		}
	}
	if p := w.pullAll(ring[0], ring[1]); p.Records > 0 {
		sim.Failf("reconciliation falls silent", "%s's pull from %s took %d records", p.To, p.From, p.Records)
	}
	w.Logf("all agree on %x", digest(ring[0]))
	return true
}

func digest(n *replica) state.Fingerprint { return n.log.Snapshot().Digest() }
