package checkpoints

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// ledger is what the simulator knows of a history that no node could.
type ledger struct {
	commits     []*commit // all that were ever signed
	commitOf    map[roles.ID]*commit
	entries     map[roles.ID]bool
	deeds       []*deed
	checkpoints []*signing
	losses      []loss

	numbered, scored int
	audited          bool
}

func newLedger() ledger {
	return ledger{commitOf: map[roles.ID]*commit{}, entries: map[roles.ID]bool{}}
}

// next returns a number that is higher than every earlier one.
func (l *ledger) next() int {
	l.numbered++
	return l.numbered
}

// place is a key in a map, or in "" if it is room-wide.
type place struct{ mapID, key string }

func placeOf(rec state.Record) place { return place{rec.Map, rec.Key} }

// commit is one that has been signed.
type commit struct {
	*state.Commit
	name  string
	id    roles.ID
	by    *replica
	after map[*commit]bool // for the erase of a prefix, all that its node had taken, or may have had from a checkpoint
}

func (c *commit) String() string { return c.name }

// retires reports whether a commit has a later write to one of another's keys.
func (c *commit) retires(earlier *commit) bool {
	versions := map[place]state.Version{}
	for rec := range earlier.Writes {
		versions[placeOf(rec)] = rec.Version
	}
	return slices.ContainsFunc(slices.Collect(c.Writes), func(rec state.Record) bool {
		was, shared := versions[placeOf(rec)]
		return shared && rec.Version > was
	})
}

func (p place) under(prefix place) bool {
	return p.mapID == prefix.mapID && strings.HasPrefix(p.key, prefix.key)
}

// deed is an acknowledged add, payment or cell edit.
type deed struct {
	from, to string
	amount   int64
	tile     uint32
	commit   *commit
}

func (d *deed) cell(x int) [3]int {
	return [3]int{x, int(d.tile) / chunk.DefaultSize, int(d.tile) % chunk.DefaultSize}
}

// signing is a checkpoint, and the commits that it must and may have restated. Those stand whatever becomes of their writers' rights.
type signing struct {
	entry     roles.ID
	must, may map[*commit]bool
}

// loss is a write that was beaten on its writer's node before any other node had it.
type loss struct {
	by *replica
	state.Record
}

func (w *world) noteCommit(n *replica, raw []byte) *commit {
	l := &w.ledger
	id := roles.Hash(raw)
	if c := l.commitOf[id]; c != nil { // a twin has signed the same bytes
		return c
	}
	c := &commit{Commit: sim.Must(state.VerifyCommits([][]byte{raw}))[0], name: fmt.Sprint("c", len(l.commits)), id: id, by: n}
	if c.ErasesPrefix() {
		c.after = maps.Clone(n.took)
		for _, s := range l.checkpoints {
			if n.log.Members().Checkpoint(s.entry) != nil {
				maps.Copy(c.after, s.may)
			}
		}
	}
	l.commits, l.commitOf[id] = append(l.commits, c), c
	var writes []string
	for rec := range c.Writes {
		if writes = append(writes, show(rec)); len(writes) == 4 {
			break
		}
	}
	w.Logf("%s writes %s: %v", n, c, writes)
	return c
}

func show(rec state.Record) string {
	shown := "nothing"
	if rec.Value != nil {
		shown = fmt.Sprintf("%.24s", rec.Value)
	}
	if rec.Prefix {
		shown = "nothing under it"
	}
	if rec.Expires != 0 {
		shown += fmt.Sprint(" until ", rec.Expires-epoch.UnixMicro())
	}
	if rec.Version != 0 {
		shown += fmt.Sprintf("@%d by %.2x", int64(rec.Version)-epoch.UnixMicro(), rec.Writer[:])
	}
	return rec.Map + "/" + rec.Key + "=" + shown
}
