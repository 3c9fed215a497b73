package replicate

import "github.com/fxamacker/cbor/v2"

const (
	// maxMailbox bounds what waits for one member. Senders hold back long before
	// it, so only a member that asks without reading gets there.
	maxMailbox   = 64 << 20
	envelopeCost = 256
	packetSize   = 256 << 10 // a packet is closed once it passes this
	// A receipt rides on the next packet, unless this many bytes await one.
	receiptSize = 32 << 10
)

// mailbox numbers the envelopes to and from one member, so that a new link
// goes on where the old one broke off. It does no I/O.
type mailbox struct {
	first uint64 // the number of queue[0]
	queue []cbor.RawMessage
	size  int

	theirs, got uint64 // their session, and how many of its envelopes are past
	owed        int    // bytes taken since the last receipt
}

// mail is the part of a packet that mailboxes exchange. A session is one run of a room on a node.
type mail struct {
	_         struct{} `cbor:",toarray"`
	Session   uint64
	First     uint64
	Envelopes []cbor.RawMessage
	Yours     uint64 // the session that Got counts in
	Got       uint64
}

func (b *mailbox) put(envelope []byte) bool {
	if b.size > maxMailbox {
		return false
	}
	b.queue, b.size = append(b.queue, envelope), b.size+len(envelope)+envelopeCost
	return true
}

// next returns the envelopes from a number on, with a receipt, and whether more are waiting.
func (b *mailbox) next(session, from uint64) (m mail, more bool) {
	m = mail{Session: session, First: max(from, b.first), Yours: b.theirs, Got: b.got}
	b.owed = 0
	size := 0
	for _, envelope := range b.queue[m.First-b.first:] {
		if size >= packetSize {
			return m, true
		}
		m.Envelopes, size = append(m.Envelopes, envelope), size+len(envelope)+envelopeCost
	}
	return m, false
}

// take returns the envelopes of m that are new.
func (b *mailbox) take(session uint64, m mail) []cbor.RawMessage {
	if m.Yours == session && m.Got > b.first {
		b.drop(min(m.Got-b.first, uint64(len(b.queue))))
	}
	if m.Session != b.theirs {
		b.theirs, b.got = m.Session, 0
	}
	fresh := m.Envelopes
	if m.First < b.got {
		fresh = fresh[min(b.got-m.First, uint64(len(fresh))):]
	}
	b.got = max(b.got, m.First+uint64(len(m.Envelopes)))
	for _, envelope := range fresh {
		b.owed += len(envelope) + envelopeCost
	}
	return fresh
}

func (b *mailbox) drop(n uint64) {
	for i := range n {
		b.size -= len(b.queue[i]) + envelopeCost
		b.queue[i] = nil
	}
	b.queue, b.first = b.queue[n:], b.first+n
}
