package rpc

import (
	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// Decision is a call that is part of deciding a claim or a batch. Exactly one field is set.
type Decision struct {
	Vote  *quorum.Request `cbor:"1,keyasint,omitempty"` // from the authority; answered with Vote
	Batch *Batch          `cbor:"2,keyasint,omitempty"` // to the authority; answered with Verdict
	// CatchUp has the authority pull from the caller, and is answered once it has.
	CatchUp bool `cbor:"3,keyasint,omitempty"`
}

// Batch asks the authority to apply a commit if some conditions hold.
type Batch struct {
	Mandate    quorum.Mandate   `cbor:"1,keyasint"` // the only one under which it may be decided
	Conditions state.Conditions `cbor:"2,keyasint"`
	Commit     []byte           `cbor:"3,keyasint,omitempty"` // left out by a writer that finds them false
}

// Outcome is what became of a Batch.
type Outcome uint8

// The outcomes.
const (
	Undecided Outcome = iota // so far; it is to be sent again
	Applied
	Refused
	Stale // as for state.ErrStale
)

// Verdict answers a Batch.
type Verdict struct {
	Outcome Outcome         `cbor:"1,keyasint,omitempty"`
	At      quorum.Position `cbor:"2,keyasint,omitzero"` // of the proposal that settled it
	Reason  roles.Reason    `cbor:"3,keyasint,omitempty"`
	Text    string          `cbor:"4,keyasint,omitempty"`
	// Superseded means that the authority cannot tell whether an earlier one had applied the commit; see state.Update.Supersedes.
	Superseded bool `cbor:"5,keyasint,omitempty"`
}
