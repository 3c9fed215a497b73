package election

import (
	"cmp"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/roles"
)

// Limits on one member's State.
const (
	maxCandidacies = 2048
	maxClaims      = 1024
	maxVerdicts    = 8192
	// MaxStays bounds the views that one node's guests have in a room.
	MaxStays = 256
	// maxPresent bounds the scopes that a host stands in for one member: the room, and a map for each view that a node can have.
	maxPresent = 1 + 256
	// maxTerm is the highest integer that every client reads exactly. Only a
	// modified node gets there, and elections then go by the ties' rule alone.
	maxTerm = 1 << 53
)

// State is all that a member says of itself. Each replaces the one before, so
// none needs to arrive but the last. It is never modified once made.
type State struct {
	Able        bool                 `cbor:"1,keyasint,omitempty"` // willing, and past its first sync
	Dedicated   bool                 `cbor:"2,keyasint,omitempty"` // it stands in every occupied map
	Preferred   bool                 `cbor:"3,keyasint,omitempty"` // it takes over from any member that is not
	Behind      bool                 `cbor:"4,keyasint,omitempty"` // it is catching up after an absence
	Candidacies map[string]Candidacy `cbor:"5,keyasint,omitempty"` // by scope
	Claims      []Claim              `cbor:"6,keyasint,omitempty"`
	Verdicts    []Verdict            `cbor:"7,keyasint,omitempty"`
	// Run and Written are the member's causal.Mark when it made the state. A write
	// alone makes no new state, but letting go of a name does.
	Run     uint64 `cbor:"8,keyasint,omitempty"`
	Written uint64 `cbor:"9,keyasint,omitempty"`
	// Mandate is set while it is the decider, and Obeys is the mandate of the only decider whose grants it takes.
	Mandate quorum.Mandate `cbor:"10,keyasint,omitzero"`
	Obeys   quorum.Mandate `cbor:"11,keyasint,omitzero"`
	Leaving bool           `cbor:"12,keyasint,omitempty"` // it asks to be taken off the voters
	Guests  []Stay         `cbor:"13,keyasint,omitempty"`
}

// Stay is a view that one of a member's guests has in the room. A guest takes no part in elections, and its host claims and simulates in its name.
type Stay struct {
	_     struct{} `cbor:",toarray"`
	Guest roles.Member
	Map   string
	Game  bool
}

// Candidacy is a member's part in one scope's election.
type Candidacy struct {
	Present bool `cbor:"1,keyasint,omitempty"` // it has a view there
	Game    bool `cbor:"2,keyasint,omitempty"` // and that view is a game's
	// Heard is the highest-term leader that this member knows first-hand: itself, or a
	// peer on a live link. Second-hand reports are left out, so that a dead leader
	// cannot be kept alive by members repeating each other.
	Heard Leaders `cbor:"3,keyasint,omitzero"`
	// Term and Last are the term and the authority that it last followed, and Follows is whether it still does.
	Term    uint64       `cbor:"4,keyasint,omitempty"`
	Last    roles.Member `cbor:"5,keyasint,omitzero"`
	Follows bool         `cbor:"6,keyasint,omitempty"`
	// Guest is whose that game is, if the member has none of its own there.
	Guest roles.Member `cbor:"7,keyasint,omitzero"`
}

// accepts reports whether following o keeps a term to one member, and terms rising.
func (s Candidacy) accepts(o Leaders) bool {
	return o.Term > s.Term || o.Term == s.Term && (o.Authority == s.Last || o.Term == maxTerm)
}

// Leaders is who leads a scope, and in which term. Either member may be zero, for nobody.
type Leaders struct {
	Authority roles.Member `cbor:"1,keyasint,omitzero"`
	Simulator roles.Member `cbor:"2,keyasint,omitzero"`
	Term      uint64       `cbor:"3,keyasint,omitempty"`
	Preferred bool         `cbor:"4,keyasint,omitempty"` // as the authority's State says
	Dedicated bool         `cbor:"5,keyasint,omitempty"`
	Guest     roles.Member `cbor:"6,keyasint,omitzero"` // the guest whose game simulates on the node Simulator, if any
}

// Simulating returns the member whose game is the simulator.
func (o Leaders) Simulating() roles.Member { return cmp.Or(o.Guest, o.Simulator) }

// Vacant reports whether there is no authority.
func (o Leaders) Vacant() bool { return o.Authority == nobody }

var nobody roles.Member

// better returns the leaders that prevail when two meet: by term, then a preferred host, then the lower id.
func better(a, b Leaders) Leaders {
	if b.Vacant() || !a.Vacant() && cmp.Or(
		cmp.Compare(a.Term, b.Term), compareBool(a.Preferred, b.Preferred), b.Authority.Compare(a.Authority),
		b.Simulator.Compare(a.Simulator), b.Guest.Compare(a.Guest)) >= 0 { // two members can report one term at different times
		return a
	}
	return b
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// Check refuses a state that is past a limit.
func (s State) Check() error {
	ok := len(s.Candidacies) <= maxCandidacies && len(s.Claims) <= maxClaims && len(s.Verdicts) <= maxVerdicts && len(s.Guests) <= MaxStays
	for _, stay := range s.Guests {
		ok = ok && roles.CheckMap(stay.Map) == nil
	}
	for scope, c := range s.Candidacies {
		ok = ok && (scope == "" || roles.CheckMap(scope) == nil) && max(c.Term, c.Heard.Term) <= maxTerm
	}
	for _, c := range s.Claims {
		ok = ok && len(c.Scope) <= roles.MaxMapSize && roles.CheckKey(c.Name) == nil
	}
	for _, v := range s.Verdicts {
		ok = ok && len(v.After) <= maxEarlierHolders+1
	}
	if !ok {
		return roles.Invalid.Errorf("the member's election state is malformed, or past a limit")
	}
	return nil
}

// Leads reports whether the member whose state this is, self, is the decider, or an authority or a simulator anywhere.
func (s State) Leads(self roles.Member) bool {
	if s.Mandate != (quorum.Mandate{}) {
		return true
	}
	for _, c := range s.Candidacies {
		if c.Heard.Authority == self || c.Heard.Simulator == self {
			return true
		}
	}
	return false
}

func (s State) equal(o State) bool {
	return s.Able == o.Able && s.Dedicated == o.Dedicated && s.Preferred == o.Preferred && s.Behind == o.Behind &&
		s.Mandate == o.Mandate && s.Obeys == o.Obeys && s.Leaving == o.Leaving && slices.Equal(s.Guests, o.Guests) &&
		maps.Equal(s.Candidacies, o.Candidacies) && slices.Equal(s.Claims, o.Claims) && slices.EqualFunc(s.Verdicts, o.Verdicts, Verdict.equal)
}
