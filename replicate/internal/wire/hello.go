// Package wire is what all streams between peers have in common: the framing of
// messages, and the hello and verdict with which a stream opens.
//
// Every stream uses one protocol id, so that the list of protocols, which any
// stranger can ask for, names no room. A message is a four-byte length and
// that much CBOR. Fields that a reader does not know are skipped.
package wire

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/multiformats/go-multistream"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/roles"
)

// The peer protocol. A hello names the oldest version that its sender speaks. A later build
// offers newer ones in a field that this one skips, and falls back when the verdict takes none.
const (
	ProtocolID = "/worldnode/peer"
	Version    = 2
)

// Purpose says which protocol a stream carries.
type Purpose uint8

// The purposes.
const (
	ForLink        Purpose = iota + 1 // a link's control stream, open for as long as both ends are live
	ForJoin                           // admission by invite
	ForGossip                         // one direction of a link's gossipsub traffic
	ForSync                           // one pull over a link
	ForRPC                            // a link's calls and election states, both ways
	ForBlobs                          // one member's requests for pieces of blobs
	ForCircuit                        // the holder of an invite asks to be relayed to a member
	ForReservation                    // a node shows a standalone relay its key, and then pings
	ForProbe                          // a node asks to be dialled back
	ForKnock                          // two peers find out whether they share a room, and punch a hole if they must
)

// Hello opens every stream.
type Hello struct {
	Version     uint               `cbor:"1,keyasint"` // the oldest that the sender speaks
	Purpose     Purpose            `cbor:"2,keyasint"`
	Room        roles.ID           `cbor:"3,keyasint"`
	Link        uint64             `cbor:"4,keyasint,omitempty"` // chosen by the dialler, and named by the link's other streams
	Addrs       [][]byte           `cbor:"5,keyasint,omitempty"`
	Application *roles.Application `cbor:"6,keyasint,omitempty"`
	Because     roles.ID           `cbor:"7,keyasint,omitzero"`  // the entry that gives the caller its role, as far as it knows
	Moves       uint64             `cbor:"8,keyasint,omitempty"` // the link whose place this one takes
	To          roles.Member       `cbor:"9,keyasint,omitzero"`  // the far end of a circuit
	Incarnation *Incarnation       `cbor:"12,keyasint,omitempty"`
	// A knock has these two, and hashes in place of the room's id and the invite's key.
	Invite roles.ID  `cbor:"13,keyasint,omitzero"`
	NAT    reach.NAT `cbor:"14,keyasint,omitzero"`
}

// Incarnation names one run of a room on a node. It gives an age and not a date, so that no two clocks need agree.
type Incarnation struct {
	_   struct{} `cbor:",toarray"`
	ID  uint64
	Age time.Duration
}

// Verdict answers a Hello. With no Reason and no Prove, it is a welcome.
type Verdict struct {
	Reason  roles.Reason `cbor:"1,keyasint,omitempty"`
	Message string       `cbor:"2,keyasint,omitempty"`
	Ban     []byte       `cbor:"3,keyasint,omitempty"` // the entry that removed the caller
	// Prove means that the entry which the caller relies on is unknown. The two swap roles for a pull of
	// entries, and another verdict follows.
	Prove       bool         `cbor:"4,keyasint,omitempty"`
	Addrs       [][]byte     `cbor:"5,keyasint,omitempty"` // the sender's own; after a probe, those that answered
	Tried       [][]byte     `cbor:"6,keyasint,omitempty"`
	Incarnation *Incarnation `cbor:"8,keyasint,omitempty"`
	// Newer goes with the reason Protocol if it is the caller that must upgrade, and not the sender.
	Newer bool `cbor:"9,keyasint,omitempty"`
	// These two answer a knock.
	Answer roles.ID  `cbor:"10,keyasint,omitzero"`
	NAT    reach.NAT `cbor:"11,keyasint,omitzero"`
}

// Refusal returns the verdict for an error. It keeps this node's own troubles, which can name its files, to itself.
func Refusal(err error) Verdict {
	if reason := roles.ReasonOf(err); reason != "" && reason != roles.DiskFull {
		return Verdict{Reason: reason, Message: err.Error()}
	}
	return Verdict{Reason: roles.Unreachable, Message: "the member that answered cannot do that just now; try again"}
}

// Err returns a peer's refusal as an error that is safe to print, or nil if v is.
func (v *Verdict) Err() error {
	if v == nil {
		return nil
	}
	text := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, v.Message)
	reason := roles.Unreachable
	switch v.Reason {
	case roles.Unauthorized, roles.Protocol, roles.Invalid, roles.TooLarge, roles.NotReady, roles.NotFound,
		roles.InviteExpired, roles.InviteSpent, roles.InviteRevoked, roles.Banned:
		reason = v.Reason
	}
	return reason.Errorf("%.300s", cmp.Or(text, "the member that answered refused"))
}

// Open starts a stream on this very connection. The host would pick one itself,
// and prefers a dead one with many streams to its live successor.
func Open(ctx context.Context, conn network.Conn, h Hello) (*Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, HelloTimeout)
	defer cancel()
	raw, err := conn.NewStream(ctx)
	if err != nil {
		return nil, err
	}
	s := &Stream{Stream: &negotiating{raw, multistream.NewMSSelect(raw, ProtocolID)}}
	s.Within(HelloTimeout)
	h.Version = Version
	if err := errors.Join(raw.SetProtocol(ProtocolID), s.Send(h)); err != nil {
		s.Abort()
		return nil, err
	}
	return s, nil
}

// negotiating is a stream that names its protocol with its first bytes, which saves a round trip.
type negotiating struct {
	network.Stream
	lazy io.ReadWriter
}

func (s *negotiating) Read(b []byte) (int, error)  { return s.lazy.Read(b) }
func (s *negotiating) Write(b []byte) (int, error) { return s.lazy.Write(b) }

// Request opens a stream and awaits a welcome. The stream ends with ctx.
func Request(ctx context.Context, conn network.Conn, h Hello) (s *Stream, v Verdict, err error) {
	if s, err = Open(ctx, conn, h); err != nil {
		return nil, v, err
	}
	s.EndWith(ctx)
	if err = s.Receive(MaxHello, &v); err == nil && v.Reason != "" {
		err = v.Err()
	}
	return s, v, err
}

// ReceiveHello returns only the version and the room of a hello in another version,
// whose other fields may mean anything.
func (s *Stream) ReceiveHello() (h Hello, err error) {
	s.Within(HelloTimeout)
	data, err := ReadMessage(s, MaxHello)
	if err != nil {
		return h, err
	}
	if err = Decode(data, &h); err == nil {
		return h, nil
	}
	var lasting struct {
		Version uint     `cbor:"1,keyasint"`
		Room    roles.ID `cbor:"3,keyasint"`
	}
	if Decode(data, &lasting) != nil || lasting.Version == Version {
		return h, err
	}
	return Hello{Version: lasting.Version, Room: lasting.Room}, nil
}

// SendLast sends a verdict and closes the stream.
func (s *Stream) SendLast(v Verdict) {
	s.Within(HelloTimeout)
	if errors.Join(s.Send(v), s.Close()) != nil {
		s.Abort()
	}
}

// Refuse turns a hello away.
func (s *Stream) Refuse(why error) { s.SendLast(Refusal(why)) }
