package fanout

import (
	"bytes"
	"encoding/binary"

	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// A packet is a byte for its kind, and then records. Numbers are varints, and a text or a value follows its length:
//
//	updates   (id, version, value)…
//	frames    (seq, count, (key, version, id, flags, value, guest?)…)…     in the scope of its topic
//	commits   run, first, (commit)…
//	relayed   a sealed record; see tree.go
//	message   audience, scope, name, value, (guest from, guest to)?
//
// In the first two, a flag in the kind asks a host to forward them. Another says that it has, and then each record starts with its author's Short.
const (
	kindUpdates byte = iota + 1
	kindFrames
	kindCommits
	kindRelayed
	kindMessage

	toForward byte = 0x40
	forwarded byte = 0x80
)

// The flags of a frame's entry.
const (
	entryKept = 1 << iota
	entryHasValue
	entryHasGuest
)

// maxRecords bounds the updates, entries and commits of one packet, which take more memory than bytes.
const maxRecords = 1 << 16

var errMalformed = roles.Invalid.Errorf("the packet is malformed, or past a limit")

func kindOf(packet []byte) byte { return packet[0] &^ (toForward | forwarded) }

// Packet is one as it has been read. One of the first five fields is set.
type Packet struct {
	Updates []Authored[state.KeyUpdate]
	Frames  []Authored[state.Frame]
	Commits *Commits
	Relayed []byte       // for OpenRelayed
	Message *rpc.Message // an unreliable one

	ToForward, Forwarded bool
}

// Authored is a record, with its author if it has been forwarded.
type Authored[T any] struct {
	Author Short
	Record T
}

// Commits is some of one member's commits, in the order written.
type Commits struct {
	_   struct{} `cbor:",toarray"`
	Raw [][]byte
	// First is the number of Raw[0] in that Run of the member's node, as in causal.Mark.
	Run, First uint64
}

func appendBytes[S ~string | ~[]byte](packet []byte, s S) []byte {
	return append(binary.AppendUvarint(packet, uint64(len(s))), s...)
}

func appendUpdate(packet []byte, u state.KeyUpdate) []byte {
	return appendBytes(binary.AppendUvarint(binary.AppendUvarint(packet, u.ID), uint64(u.Version)), u.Value)
}

func appendFrame(packet []byte, f state.Frame) []byte {
	packet = binary.AppendUvarint(binary.AppendUvarint(packet, f.Seq), uint64(len(f.Entries)))
	for _, e := range f.Entries {
		var flags byte
		if e.Kept {
			flags |= entryKept
		}
		if e.Value != nil {
			flags |= entryHasValue
		}
		if e.Guest != nil {
			flags |= entryHasGuest
		}
		packet = binary.AppendUvarint(binary.AppendUvarint(appendBytes(packet, e.Key), uint64(e.Version)), e.ID)
		packet = appendBytes(append(packet, flags), e.Value)
		if e.Guest != nil {
			packet = appendBytes(packet, e.Guest)
		}
	}
	return packet
}

func commitsPacket(c Commits) []byte {
	packet := binary.AppendUvarint(binary.AppendUvarint([]byte{kindCommits}, c.Run), c.First)
	for _, raw := range c.Raw {
		packet = appendBytes(packet, raw)
	}
	return packet
}

// reader returns zeros after a failure.
type reader struct {
	rest    []byte
	records int
	failed  bool
}

func (r *reader) more() bool { return len(r.rest) > 0 }

func (r *reader) fail() { r.rest, r.failed = nil, true }

// count notes one more record.
func (r *reader) count() {
	if r.records++; r.records > maxRecords {
		r.fail()
	}
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) take(n uint64) (b []byte) {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	b, r.rest = r.rest[:n], r.rest[n:]
	return b
}

func (r *reader) bytes() []byte { return r.take(r.number()) }

func (r *reader) author(kind byte) (s Short) {
	if kind&forwarded != 0 {
		copy(s[:], r.take(uint64(len(s))))
	}
	return s
}

// update leaves the value in the packet.
func (r *reader) update() state.KeyUpdate {
	r.count()
	return state.KeyUpdate{ID: r.number(), Version: state.Version(r.number()), Value: r.bytes()}
}

func (r *reader) frame() state.Frame {
	r.count()
	f := state.Frame{Seq: r.number()}
	for left := r.number(); left > 0 && !r.failed; left-- {
		r.count()
		e := state.FrameEntry{Key: string(r.bytes()), Version: state.Version(r.number()), ID: r.number()}
		flags, v := r.number(), r.bytes()
		if flags&entryHasValue != 0 {
			e.Value = append([]byte{}, v...)
		}
		if flags&entryHasGuest != 0 {
			e.Guest = bytes.Clone(r.bytes())
		}
		e.Kept = flags&entryKept != 0
		f.Entries = append(f.Entries, e)
	}
	return f
}

// Decode reads a member's packet. Values are copied, or a small one would hold on to all of it.
func Decode(packet []byte) (p Packet, err error) {
	if len(packet) == 0 {
		return p, errMalformed
	}
	r, kind := reader{rest: packet[1:]}, packet[0]
	p.ToForward, p.Forwarded = kind&toForward != 0, kind&forwarded != 0
	switch kindOf(packet) {
	case kindUpdates:
		for r.more() {
			author, u := r.author(kind), r.update()
			u.Value = bytes.Clone(u.Value)
			p.Updates = append(p.Updates, Authored[state.KeyUpdate]{author, u})
		}
	case kindFrames:
		for r.more() {
			p.Frames = append(p.Frames, Authored[state.Frame]{r.author(kind), r.frame()})
		}
	case kindCommits:
		p.Commits = &Commits{Run: r.number(), First: r.number()}
		for ; r.more(); r.count() {
			p.Commits.Raw = append(p.Commits.Raw, bytes.Clone(r.bytes()))
		}
	case kindRelayed:
		p.Relayed = packet
	case kindMessage:
		p.Message = &rpc.Message{To: rpc.Audience(r.number()), Scope: string(r.bytes()), Name: string(r.bytes()), Value: r.bytes()}
		if r.more() {
			copy(p.Message.FromGuest[:], r.bytes())
			copy(p.Message.ToGuest[:], r.bytes())
		}
	default:
		r.fail()
	}
	if r.failed || p.ToForward && p.Forwarded {
		return Packet{}, errMalformed
	}
	return p, nil
}

// Unreliable reports whether a packet may be lost with no repair.
func Unreliable(packet []byte) bool {
	return len(packet) > 0 && (kindOf(packet) == kindUpdates || kindOf(packet) == kindMessage)
}

// MaxDatagram is the largest packet that goes as a datagram. With its headers it fits the 1,200 bytes that every QUIC path carries.
const MaxDatagram = 1150

// Split gives an outlet's packet to send in parts that each fit a datagram, and returns whatever must take the stream, or nil.
func Split(packet []byte, send func(part []byte)) (rest []byte) {
	switch {
	case !Unreliable(packet) || len(packet) > MaxDatagram && kindOf(packet) == kindMessage:
		return packet
	case len(packet) <= MaxDatagram:
		send(packet)
		return nil
	}
	kind := packet[0]
	part := append(make([]byte, 0, MaxDatagram), kind)
	eachUpdate(packet, func(record []byte, _ Short, _ state.KeyUpdate) {
		switch {
		case 1+len(record) > MaxDatagram && rest == nil:
			rest = append([]byte{kind}, record...)
		case 1+len(record) > MaxDatagram:
			rest = append(rest, record...)
		case len(part)+len(record) > MaxDatagram:
			send(part)
			part = append(part[:1], record...)
		default:
			part = append(part, record...)
		}
	})
	if len(part) > 1 {
		send(part)
	}
	return rest
}

// eachUpdate visits the records of a packet of updates that this node has made.
func eachUpdate(packet []byte, visit func(record []byte, author Short, u state.KeyUpdate)) {
	for r := (reader{rest: packet[1:]}); r.more(); {
		start := r.rest
		author, u := r.author(packet[0]), r.update()
		visit(start[:len(start)-len(r.rest)], author, u)
	}
}
