package logs

import (
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// scene is how a history stands: its time, its nodes, and all that they have signed.
// A world changes it, and a checker judges it.
type scene struct {
	sim.History
	now        time.Time
	wildClocks bool // clocks may be wrong by lifetimes
	room       roles.ID
	replicas   []*replica
	model      model

	// Everything that was ever signed, allowed or not.
	entries  map[roles.ID]*entry
	commits  []*commit
	commitOf map[roles.ID]*commit
	tables   map[string]*table // by encoding
	places   []place           // that the commits write to, each once

	voidAt map[set]set // the model's answers so far, by the entries held
}

func (s *scene) joined() (in []*replica) {
	for _, n := range s.replicas {
		if n.log != nil {
			in = append(in, n)
		}
	}
	return in
}

func (s *scene) clock(n *replica) time.Time { return s.now.Add(n.skew) }

// held returns the entries that n holds.
func (s *scene) held(n *replica) set { return s.model.upTo(n.log.Members().Heads) }

// void returns the void entries among those held. The model is asked once, since an entry never changes and the nodes often hold the same ones.
func (s *scene) void(held set) set {
	void, known := s.voidAt[held]
	if !known {
		void = s.model.void(held)
		s.voidAt[held] = void
	}
	return void
}

// valid judges c for someone who holds some entries, and likewise asks the model once.
func (s *scene) valid(c *commit, held set) bool {
	valid, known := c.validAt[held]
	if !known {
		valid = s.model.valid(c, held, s.void(held))
		c.validAt[held] = valid
	}
	return valid
}

// standing returns how things stand for n, by the entries that it holds.
func (s *scene) standing(n *replica) standing {
	held := s.held(n)
	return s.model.asOf(held).standing(held&^s.void(held), n)
}

// holds returns the commits in n's store: current, set aside or history.
func (s *scene) holds(n *replica) (held []*commit) {
	snap := n.log.Snapshot()
	defer snap.Release()
	for _, c := range s.commits {
		if len(sim.Must(snap.RawCommit(c.id))) > 0 {
			held = append(held, c)
		}
	}
	return held
}

// current returns the commits that n offers in reconciliation.
func (s *scene) current(n *replica) map[*commit]bool {
	snap := n.log.Snapshot()
	defer snap.Release()
	found := map[*commit]bool{}
	sim.Must(0, snap.Scopes(nil, func(scope string, _ state.Sum) bool {
		return sim.Must(true, snap.IDs(state.Span{Scope: scope}, nil, func(id roles.ID) bool {
			found[s.commitOf[id]] = true
			return true
		}))
	}))
	return found
}

// encode returns t as an entry carries it, and remembers which table that is.
func (s *scene) encode(t table) []byte {
	raw := sim.Must(routes.Parse([]byte(t.toml()))).Encode()
	s.tables[string(raw)] = &t
	return raw
}
