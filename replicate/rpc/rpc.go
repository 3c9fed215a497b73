// Package rpc defines the calls that one member makes on another, and their
// responses. It does no I/O: replicate.Mesh.Call carries them.
package rpc

import (
	"errors"
	"time"

	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/collision"
)

// ErrNoAnswer means that a call's time ran out, or that its member left first.
var ErrNoAnswer = errors.New("the member did not answer")

// Request is a call on one member. Exactly one field is set. Requests reach it
// once each and in order, across a change of link too, and never ahead of the
// election state that their sender had declared.
type Request struct {
	Ping     bool      `cbor:"1,keyasint,omitempty"` // answered with Time
	Message  *Message  `cbor:"2,keyasint,omitempty"` // answered with Count, or a request with Value
	Queries  *Queries  `cbor:"3,keyasint,omitempty"` // answered with Answers
	Digest   bool      `cbor:"4,keyasint,omitempty"` // answered with Digest
	Decision *Decision `cbor:"5,keyasint,omitempty"`

	// Unhurried lets it wait some milliseconds, to share a packet with later ones.
	Unhurried bool `cbor:"-"`
}

// Audience says which of a member's games a message is for.
type Audience uint8

// The audiences.
const (
	ToRoom      Audience = iota + 1 // all
	ToMap                           // those in Scope
	ToMember                        // those of ToGuest, or else its own
	ToSimulator                     // the simulator's in Scope
)

// Message is what one game tells others.
type Message struct {
	To    Audience `cbor:"1,keyasint"`
	Scope string   `cbor:"2,keyasint,omitempty"`
	Name  string   `cbor:"3,keyasint,omitempty"`
	Value []byte   `cbor:"4,keyasint"`
	// ReplyTimeout is how long the sender of a request waits for its reply. It is 0 in any other message.
	ReplyTimeout time.Duration `cbor:"5,keyasint,omitempty"`
	// Timeout is how long the sender of any other message waits for its receipt, if not the default.
	Timeout time.Duration `cbor:"6,keyasint,omitempty"`
	// After is what the sender had written.
	After causal.Mark `cbor:"7,keyasint,omitzero"`
	// FromGuest is set if it is from a guest of the caller, and ToGuest if it is for one of the member called.
	FromGuest roles.Member `cbor:"8,keyasint,omitzero"`
	ToGuest   roles.Member `cbor:"9,keyasint,omitzero"`
}

// Queries asks a map's authority about chunks that the sender has yet to fetch.
type Queries struct {
	Map     string            `cbor:"1,keyasint"`
	Queries []collision.Query `cbor:"2,keyasint"`
	// Terrain names the chunks that the queries reach, so that an authority with other links does not answer.
	Terrain roles.ID `cbor:"3,keyasint"`
}

// Response answers a Request.
type Response struct {
	Time    int64              `cbor:"1,keyasint,omitempty"` // the room's clock
	Count   int                `cbor:"2,keyasint,omitempty"` // games that got the message
	Value   []byte             `cbor:"3,keyasint,omitempty"`
	Answers []collision.Answer `cbor:"4,keyasint,omitempty"`
	After   causal.Mark        `cbor:"5,keyasint,omitzero"` // with a reply's Value: what its sender had written
	Digest  state.Fingerprint  `cbor:"6,keyasint,omitzero"`
	Vote    *quorum.Vote       `cbor:"7,keyasint,omitempty"`
	Verdict *Verdict           `cbor:"8,keyasint,omitempty"`
	Guest   roles.Member       `cbor:"9,keyasint,omitzero"` // with a reply's Value: who replied, if that is a guest

	Unhurried bool `cbor:"-"` // as in Request
}
