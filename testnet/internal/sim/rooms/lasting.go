package rooms

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// This file is a history of shared state in a room that is being compacted. Its games do all that they do in the
// others, and every promise about that must still hold. They also fill a prefix and erase it, on both channels.

// The features that it adds.
const (
	Compactions  sim.Feature = "finished compactions"
	PrefixErases sim.Feature = "acknowledged prefix erases"
	Reinstalls   sim.Feature = "members who started again from an empty folder"
	Transfers    sim.Feature = "transfers of the room"
)

// levelPrefix has no route, so each of its keys may be realtime or durable.
const levelPrefix = "level:"

type lastingWorld struct {
	*sharedWorld
	levels []*levelWrite
}

// levelWrite is an acknowledged durable write of a key under levelPrefix, or an erase of that.
type levelWrite struct {
	key      string
	version  state.Version
	by       *machine
	restores int // how often folders had been restored by then
}

// RunLasting plays the history with compactions that a seed stands for.
func RunLasting(seed uint64) sim.Result {
	l := &lastingWorld{sharedWorld: newSharedWorld(seed)}
	return l.Try(func() {
		kind := sim.Pick(l.Random, WithinLimits, WithinLimits, BeyondLimits)
		l.Tally[kind]++
		l.safe, l.compacted = kind == WithinLimits, true
		l.populate(false)
		l.settle()
		episodes := []func(){l.blip, l.blip, l.blip, l.restoration, l.reinstall, l.transfer}
		if !l.safe {
			l.amid(sim.Pick(l.Random, l.longSplit, l.disaster, l.disaster))
		} else {
			l.amid(sim.Pick(l.Random, episodes...))
		}
		l.amid(sim.Pick(l.Random, append(episodes, l.death)...))
		l.reunite()
		l.audit()
		l.auditLevels()
	})
}

// amid has compactions and prefix erases begin as an episode does, and at any time until it is over.
func (l *lastingWorld) amid(episode func()) {
	over := false
	for _, thing := range []func(){l.compact, l.compact, l.buildLevel, l.buildLevel, l.buildLevel, l.eraseLevel} {
		var again func()
		again = func() {
			if !over {
				thing()
				l.at(l.clock+l.upTo(8*time.Second), again)
			}
		}
		l.at(l.clock+l.upTo(sim.Pick(l.Random, 2*l.flurry(), 2*time.Second)), again)
	}
	episode()
	over = true
	l.settle()
}

// owner returns a running node that takes itself for the owner, or nil.
func (l *lastingWorld) owner() *node {
	owners := slices.DeleteFunc(l.running(), func(n *node) bool { return n.Presence.Role() != routes.Owner })
	if len(owners) == 0 {
		return nil
	}
	return sim.Pick(l.Random, owners...)
}

func (l *lastingWorld) compact() {
	if n := l.owner(); n != nil {
		n.do(func() {
			l.logf("%s compacts", n)
			n.Chores.Compact(context.Background(), func(err error) {
				if l.logf("%s has compacted: %v", n, err); err == nil {
					l.Tally[Compactions]++
				}
			})
		})
	}
}

// transfer hands the room on in the middle of play. The owner has all that it has ever signed, so no checkpoint turns void.
func (l *lastingWorld) transfer() {
	n, to := l.owner(), sim.Pick(l.Random, l.machines...)
	l.leadUp(time.Second)
	if n != nil && n.machine != to {
		n.do(func() {
			l.logf("%s transfers the room to %s", n, to)
			l.Tally[Transfers]++
			n.Commits.Add(&commitq.Job{Done: func(err error) { sim.Must(0, err) }, Apply: func(u *state.Update) error {
				_, err := u.Change(roles.Change{Kind: roles.Transfer, Member: to.member})
				return err
			}})
		})
	}
	l.pass(time.Second + l.flurry())
}

// reinstall has a member join again with nothing but the membership, as a newcomer does.
func (l *lastingWorld) reinstall() {
	l.calm()
	l.leadUp(time.Second)
	m := l.victim()
	empty := state.MemoryStore(state.Retention{})
	l.copyMembership(&machine{id: m.id, store: empty}, m.log.Members())
	sim.Must(0, empty.SetMetadata(l.room, engine.RecordName, sim.Must(cbor.Marshal(engine.Record{Joining: true}))))
	l.backups[m] = empty
	l.Tally[Reinstalls]++
	d := l.upTo(time.Second)
	l.restore(m, d)
	l.rush(d+l.catchUpTime(), 4)
	l.pass(d + l.catchUpTime() + l.flurry())
}

// withGame has some game that is free make a call.
func (l *lastingWorld) withGame(do func(*game)) {
	n := sim.Pick(l.Random, l.machines...).run
	if n == nil || n.exiting || n.stalled() || len(n.games) == 0 {
		return
	}
	if g := sim.Pick(l.Random, n.games...); g.in(sharedMap) && !g.waiting {
		n.step(func() { g.then(func() { do(g) }) })
	}
}

func (l *lastingWorld) buildLevel() {
	l.withGame(func(g *game) {
		w := keyspace.Write{Key: fmt.Sprint(levelPrefix, l.ledger.next()), Value: sim.Must(value.From(1)), Durable: l.Chance(60)}
		l.logf("%s sets %s, durable %t", g, w.Key, w.Durable)
		sim.Must(g.view.Set(w, func(err error) { l.noteLevel(g, w.Key, err) }))
	})
}

func (l *lastingWorld) eraseLevel() {
	l.withGame(func(g *game) {
		l.logf("%s erases %s", g, levelPrefix)
		g.waiting = true
		sim.Must(0, g.view.ErasePrefix(levelPrefix, func(err error) {
			g.waiting = false
			l.Tally[PrefixErases]++
			l.noteLevel(g, levelPrefix, err)
		}))
	})
}

func (l *lastingWorld) noteLevel(g *game, key string, err error) {
	if rec := recordAt(g.node.Commits.Snapshot(), key); sim.Must(rec.Value != nil || key == levelPrefix, err) {
		l.levels = append(l.levels, &levelWrite{key, rec.Version, g.node.machine, l.Tally[Restores]})
	}
}

// auditLevels passes over the writes that a restored folder may have had the only copy of.
func (l *lastingWorld) auditLevels() {
	final := l.machines[0].disk()
	erased := recordAt(final, levelPrefix).Version
	for _, w := range l.levels {
		switch shown, safe := recordAt(final, w.key).Value != nil, w.restores == l.Tally[Restores]; {
		case w.key == levelPrefix && w.version > erased && safe, shown && w.version < erased:
			sim.Failf("nothing erased comes back", "%s wrote %s at version %d, and the prefix is erased up to %d", w.by, w.key, w.version, erased)
		case !shown && w.version > erased && safe:
			sim.Failf("no write is lost", "%s wrote %s after the last erase of its prefix", w.by, w.key)
		}
	}
}
