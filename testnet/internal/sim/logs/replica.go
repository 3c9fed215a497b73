package logs

import (
	"cmp"
	"errors"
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

func (w *world) clock(n *replica) time.Time { return w.now.Add(n.skew) }

// held returns the entries that n holds.
func (w *world) held(n *replica) set { return w.model.upTo(n.log.Members().Heads) }

// update runs one update on n, plays its game's part, and gossips what it wrote.
func (w *world) update(n *replica, build func(*state.Update)) (written []*commit) {
	before := n.log.Members()
	out := sim.Must(n.log.Update(w.clock(n), build))
	for _, raw := range out.Written {
		c := w.noteCommit(raw, false)
		w.checkVersions(n, c)
		n.accepted[c], written = true, append(written, c)
		w.gossip(n, message{commit: c})
	}
	for _, changes := range out.Changes {
		for _, ch := range changes {
			p := place{ch.After.Map, ch.After.Key}
			if !sameRecord(ch.Before, n.mirror[p]) {
				sim.Failf("games are told", "%s's game holds %v at %s, and hears of a change from %v", n, n.mirror[p], p, ch.Before)
			}
			n.mirror[p], n.shown[p] = ch.After, append(n.shown[p], ch.After.Version)
		}
	}
	if out.SetAside {
		w.update(n, func(u *state.Update) {
			for _, refused := range u.TakeUntold(1 << 20) {
				n.told[w.commitOf[refused.Commit]] = true
			}
		})
	}
	if n.log.Members() != before {
		n.oldHeads = append(n.oldHeads, before.Heads)
		w.audit(n)
	}
	return written
}

func sameRecord(a, b state.Record) bool {
	return a.Version == b.Version && a.Writer == b.Writer && string(a.Value) == string(b.Value)
}

// receive gives n some records in one update, and checks that it takes exactly
// those that the model would.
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
		held := w.held(n)
		void := w.model.void(held)
		for _, m := range messages {
			if e := m.entry; e != nil {
				err := u.AcceptEntry(e.Entry)
				note(e.name, err)
				if early := e.past&^held != 0; (err == nil) != (e.bit != 0 && !early) || early != errors.Is(err, roles.ErrUnknownHeads) {
					sim.Failf("model: entry on arrival", "%s answers %s with %v", n, e, err)
				}
				if err == nil && !held.has(e) {
					held |= e.bit
					void = w.model.void(held)
				}
				continue
			}
			c := m.commit
			err := u.Accept(c.verified, false)
			note(c.name, err)
			valid := !c.tooFarAhead(w.clock(n)) && w.model.valid(c, held, void)
			if valid && err != nil || !valid && err == nil && !n.accepted[c] {
				sim.Failf("model: commit on arrival", "%s answers %s with %v", n, c, err)
			}
			if err == nil {
				n.accepted[c] = true
			}
		}
	})
}

// holds returns the commits in n's store: current, set aside or history.
func (w *world) holds(n *replica) (held []*commit) {
	snap := n.log.Snapshot()
	defer snap.Release()
	for _, c := range w.commits {
		if len(sim.Must(snap.RawCommit(c.id))) > 0 {
			held = append(held, c)
		}
	}
	return held
}

// current returns the commits that n offers in reconciliation.
func (w *world) current(n *replica) map[*commit]bool {
	snap := n.log.Snapshot()
	defer snap.Release()
	found := map[*commit]bool{}
	sim.Must(0, snap.Scopes(nil, func(scope string, _ state.Sum) bool {
		return sim.Must(true, snap.IDs(state.Span{Scope: scope}, nil, func(id roles.ID) bool {
			found[w.commitOf[id]] = true
			return true
		}))
	}))
	return found
}

// restart drops all that n has in memory.
func (w *world) restart(n *replica) {
	w.Logf("%s restarts", n)
	n.inbox, n.log = nil, sim.Must(n.store.OpenLog(n.id, w.room))
	w.dropPulls(func(p *pull) bool { return p.to == n || p.from == n })
	w.audit(n)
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
		w.audit(n)
	}
}
