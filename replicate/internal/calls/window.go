package calls

import "github.com/fxamacker/cbor/v2"

const (
	// maxUnacked bounds what waits for one member. Senders hold back long before
	// it, so only a member that calls without reading gets there.
	maxUnacked   = 64 << 20
	envelopeCost = 256
	segmentSize  = 256 << 10 // a segment is closed once it passes this
	// An acknowledgement rides on the next packet, unless this many bytes await one.
	ackSize = 32 << 10
)

// window is a sliding window with cumulative acknowledgements over the envelopes to and
// from one member, so that a new link goes on where the old one broke off. It does no I/O.
type window struct {
	first uint64 // the number of queue[0]
	queue []cbor.RawMessage
	size  int

	theirs, got uint64 // their incarnation, and how many of its envelopes are past
	unacked     int    // bytes taken since the last acknowledgement
}

// Segment is the part of a packet that windows exchange. Numbers start again with each incarnation.
type Segment struct {
	_           struct{} `cbor:",toarray"`
	Incarnation uint64
	First       uint64
	Envelopes   []cbor.RawMessage
	Yours       uint64 // the incarnation that Got counts in
	Got         uint64
}

func (w *window) put(envelope []byte) bool {
	if w.size > maxUnacked {
		return false
	}
	w.queue, w.size = append(w.queue, envelope), w.size+len(envelope)+envelopeCost
	return true
}

// next returns the envelopes from a number on, with an acknowledgement, and whether more are waiting.
func (w *window) next(incarnation, from uint64) (s Segment, more bool) {
	s = Segment{Incarnation: incarnation, First: max(from, w.first), Yours: w.theirs, Got: w.got}
	w.unacked = 0
	size := 0
	for _, envelope := range w.queue[s.First-w.first:] {
		if size >= segmentSize {
			return s, true
		}
		s.Envelopes, size = append(s.Envelopes, envelope), size+len(envelope)+envelopeCost
	}
	return s, false
}

// take returns the envelopes of s that are new.
func (w *window) take(incarnation uint64, s Segment) []cbor.RawMessage {
	if s.Yours == incarnation && s.Got > w.first {
		w.drop(min(s.Got-w.first, uint64(len(w.queue))))
	}
	if s.Incarnation != w.theirs {
		w.theirs, w.got = s.Incarnation, 0
	}
	fresh := s.Envelopes
	if s.First < w.got {
		fresh = fresh[min(w.got-s.First, uint64(len(fresh))):]
	}
	w.got = max(w.got, s.First+uint64(len(s.Envelopes)))
	for _, envelope := range fresh {
		w.unacked += len(envelope) + envelopeCost
	}
	return fresh
}

func (w *window) drop(n uint64) {
	for i := range n {
		w.size -= len(w.queue[i]) + envelopeCost
		w.queue[i] = nil
	}
	w.queue, w.first = w.queue[n:], w.first+n
}
