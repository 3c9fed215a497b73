package replicate

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// Every stream uses one protocol id, so that the list of protocols, which any
// stranger can ask for, names no room. A message is a four-byte length and
// that much CBOR. Fields that a reader does not know are skipped.
const protocolID = "/worldnode/peer"

// Limits on the size of one message.
const (
	maxHello    = 8 << 10
	maxRequest  = 128 << 10
	maxReply    = 2 << 20
	maxLinkNote = state.MaxLiveSize + 4<<20
)

type purpose uint8

const (
	forLink    purpose = iota + 1 // heartbeats and repairs, for as long as both are live
	forJoin                       // admission by invite
	forGossip                     // one direction of a link's gossipsub traffic
	forSync                       // one Pull over a link
	forPost                       // a link's stances and letters, both ways
	forBlobs                      // one member's requests for pieces of blobs
	forCircuit                    // the holder of an invite asks to be relayed to a member
	forTenancy                    // a node shows a standalone relay its key, and then pings
	forProbe                      // a node asks to be dialled back
)

// hello opens every stream.
type hello struct {
	Version     uint               `cbor:"1,keyasint"` // the oldest that the sender speaks
	Purpose     purpose            `cbor:"2,keyasint"`
	Room        roles.ID           `cbor:"3,keyasint"`
	Link        uint64             `cbor:"4,keyasint,omitempty"` // chosen by the dialler, and named by the link's other streams
	Addrs       [][]byte           `cbor:"5,keyasint,omitempty"`
	Application *roles.Application `cbor:"6,keyasint,omitempty"`
	Because     roles.ID           `cbor:"7,keyasint,omitzero"`  // the entry that gives the caller its role, as far as it knows
	Moves       uint64             `cbor:"8,keyasint,omitempty"` // the link whose place this one takes
	To          roles.Member       `cbor:"9,keyasint,omitzero"`  // the far end of a circuit
	Session     *sessionAge        `cbor:"12,keyasint,omitempty"`
}

// verdict answers a hello for a link or a join. With no Reason and no Prove, it is a welcome.
type verdict struct {
	Reason  roles.Reason `cbor:"1,keyasint,omitempty"`
	Message string       `cbor:"2,keyasint,omitempty"`
	Ban     []byte       `cbor:"3,keyasint,omitempty"` // the entry that removed the caller
	// Prove means that the entry which the caller relies on is unknown. The two swap roles for a pull of
	// entries, and another verdict follows.
	Prove   bool        `cbor:"4,keyasint,omitempty"`
	Addrs   [][]byte    `cbor:"5,keyasint,omitempty"` // the sender's own; after a probe, those that answered
	Tried   [][]byte    `cbor:"6,keyasint,omitempty"`
	Session *sessionAge `cbor:"8,keyasint,omitempty"`
	// Newer goes with the reason Protocol if it is the caller that must upgrade, and not the sender.
	Newer bool `cbor:"9,keyasint,omitempty"`
}

// note is a message on a link.
type note struct {
	Beat     *reconcile.Heartbeat `cbor:"1,keyasint,omitempty"`
	Contacts []roles.Contact      `cbor:"2,keyasint,omitempty"` // the sender's own too, when it changes
	Want     []string             `cbor:"3,keyasint,omitempty"` // scopes whose whole frames the sender needs
	Whole    *ScopedFrame         `cbor:"4,keyasint,omitempty"`
	Time     int64                `cbor:"5,keyasint,omitempty"` // with each heartbeat: the sender's own clock, in Unix milliseconds
	Live     []roles.Member       `cbor:"6,keyasint,omitempty"` // with the first: the members that the sender is linked to
}

// ScopedFrame is a realtime frame and the scope that it belongs to.
type ScopedFrame struct {
	_     struct{} `cbor:",toarray"`
	Scope string
	Frame state.Frame
}

const maxNesting = 12

var wireDecoder, _ = cbor.DecOptions{
	MaxNestedLevels: maxNesting,
	MaxMapPairs:     4096,
	IndefLength:     cbor.IndefLengthForbidden,
	TagsMd:          cbor.TagsForbidden,
}.DecMode()

// pipe sends and receives messages on a stream. It reads no further than a
// message's end, so the stream can be handed on.
type pipe struct {
	network.Stream
	heard atomic.Uint64 // rises whenever bytes arrive
	meter *meter        // nil until it belongs to a link
}

func (p *pipe) Read(b []byte) (int, error) {
	n, err := p.Stream.Read(b)
	if n > 0 {
		p.heard.Add(1)
		p.meter.count(0, n)
	}
	return n, err
}

func (p *pipe) Write(b []byte) (int, error) {
	n, err := p.Stream.Write(b)
	p.meter.count(n, 0)
	return n, err
}

func (p *pipe) send(message any) error {
	buf := bytes.NewBuffer(make([]byte, 4, 256))
	if err := cbor.MarshalToBuffer(message, buf); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(buf.Bytes(), uint32(buf.Len()-4))
	_, err := p.Write(buf.Bytes())
	return err
}

func (p *pipe) receive(limit int, message any) error {
	data, err := readMessage(p, limit)
	if err != nil {
		return err
	}
	return decode(data, message)
}

// within gives the stream d from now for whatever comes next.
func (p *pipe) within(d time.Duration) { _ = p.SetDeadline(time.Now().Add(d)) } // it fails only on a dead stream

func (p *pipe) abort() { _ = p.Reset() }
