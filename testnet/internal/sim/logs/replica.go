package logs

import (
	"cmp"
	"fmt"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// replica is one member's log, and what the simulator has seen it do.
type replica struct {
	name      string
	id        *roles.Identity
	member    roles.Member
	peerID    string
	store     *state.Store
	log       *state.Log // nil until it has joined
	rogue     bool       // it also signs what an honest node would not
	forgetful bool       // its history is tiny
	skew      time.Duration
	side      int // of a partition
	inbox     []message

	oldHeads [][]roles.ID
	accepted map[*commit]bool // ever
	aside    map[*commit]bool // accepted, and invalid when last audited
	// What its game has been told.
	mirror map[place]state.Record
	shown  map[place][]state.Version
	told   map[*commit]bool
}

func newReplica(name string, id *roles.Identity, history state.Retention) *replica {
	forgetful := history != state.Retention{}
	history.Age = cmp.Or(history.Age, 250*year) // so that a wrong clock deletes nothing
	return &replica{
		name: name, id: id, member: id.Member(), peerID: id.Member().String(), store: state.MemoryStore(history), forgetful: forgetful,
		accepted: map[*commit]bool{}, aside: map[*commit]bool{},
		mirror: map[place]state.Record{}, shown: map[place][]state.Version{}, told: map[*commit]bool{},
	}
}

func (n *replica) String() string { return n.name }

// update runs one update on n, plays its game's part, and gossips what it wrote.
func (w *world) update(n *replica, build func(*state.Update)) (written []*commit) {
	before := n.log.Members()
	out := sim.Must(n.log.Update(w.clock(n), build))
	for _, raw := range out.Written {
		c := w.noteCommit(raw, false)
		w.check.versions(n, c)
		n.accepted[c], written = true, append(written, c)
		w.gossip(n, message{commit: c})
	}
	for _, changes := range out.Changes {
		for _, ch := range changes {
			w.check.told(n, ch.Before, ch.After)
		}
	}
	if out.SetAside {
		w.update(n, func(u *state.Update) {
			for _, refused := range u.TakeUntold([]roles.Member{u.Self()}, 1<<20) {
				n.told[w.commitOf[refused.Commit]] = true
			}
		})
	}
	if n.log.Members() != before {
		n.oldHeads = append(n.oldHeads, before.Heads)
		w.check.audit(n)
	}
	return written
}

// receive gives n some records in one update.
func (w *world) receive(n *replica, messages ...message) {
	var took, left []string
	note := func(name string, err error) {
		if err == nil {
			took = append(took, name)
		} else {
			left = append(left, name)
		}
	}
	w.update(n, func(u *state.Update) {
		defer func() { w.Logf("  %s takes %v%s", n, took, when(left == nil, "", fmt.Sprint(" and refuses ", left))) }()
		arrivals := w.check.arrivalsAt(n)
		for _, m := range messages {
			if e := m.entry; e != nil {
				err := u.AcceptEntry(e.Entry)
				note(e.name, err)
				arrivals.entry(e, err)
				continue
			}
			c := m.commit
			err := u.Accept(c.verified, false)
			note(c.name, err)
			arrivals.commit(c, err)
			if err == nil {
				n.accepted[c] = true
			}
		}
	})
}

// restart drops all that n has in memory.
func (w *world) restart(n *replica) {
	w.Logf("%s restarts", n)
	n.inbox, n.log = nil, sim.Must(n.store.OpenLog(n.id, w.room))
	w.pulls.Drop(func(p *pull) bool { return p.To == n || p.From == n })
	w.check.audit(n)
}

func (w *world) setClock(n *replica) {
	skew := sim.Pick(w.Random, 0, 0, -time.Hour, -3*time.Second, time.Second, 30*24*time.Hour)
	if w.wildClocks {
		// No two of these are nearly a century apart, so no version sits on a horizon.
		skew = sim.Pick(w.Random, 0, 0, -60*year, 50*year, 130*year)
	}
	w.skewClock(n, skew)
}

func (w *world) skewClock(n *replica, skew time.Duration) {
	if skew != n.skew {
		w.Logf("%s's clock is off by %s", n, skew)
		n.skew = skew
		w.update(n, func(*state.Update) {})
		w.check.audit(n)
	}
}
