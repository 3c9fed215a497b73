package state

import (
	"bytes"
	"unicode/utf8"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/cborhead"
)

// Commits and frames are most of what a node reads, and reflection is most of what
// reading them would cost. These readers take the usual spelling only. They return
// false for anything else, which is left to the CBOR library to read or to explain.

// readCommitBody takes nothing that roles.Unseal would refuse.
func readCommitBody(raw []byte) (body commitBody, ok bool) {
	const bodyStart, writeStart, signatureStart = "\x82\x86\x01", "\x84", "\x58\x40"
	r := shortest{rest: raw}
	id := func() (id [32]byte) {
		if r.skip("\x58\x20") || r.fail() {
			copy(id[:], r.take(32))
		}
		return id
	}
	if !r.skip(bodyStart) {
		return body, false
	}
	body.Format, body.Room, body.Writer = commitFormat, id(), id()
	heads := r.head(cborhead.Array)
	if heads > roles.MaxHeads {
		return body, false
	}
	body.Heads = make([]roles.ID, heads)
	for i := range body.Heads {
		body.Heads[i] = id()
	}
	body.Map = r.text()
	writes := r.head(cborhead.Array)
	if writes > MaxBatchWrites || writes > uint64(len(r.rest)) {
		return body, false
	}
	body.Writes = make([]commitWrite, writes)
	for i := range body.Writes {
		if !r.skip(writeStart) {
			return body, false
		}
		body.Writes[i] = commitWrite{Key: r.text(), InMap: r.flag(), Version: Version(r.head(cborhead.Uint)), Value: r.value()}
	}
	return body, !r.bad && r.skip(signatureStart) && len(r.rest) == 64
}

// ReadFrame reads the CBOR of a frame of changes.
func ReadFrame(raw []byte) (f Frame, ok bool) {
	r := shortest{rest: raw}
	if !r.skip("\x82") {
		return f, false
	}
	f.Seq = r.head(cborhead.Uint)
	entries := r.head(cborhead.Array)
	if entries > min(maxFrameEntries, uint64(len(r.rest))) {
		return f, false
	}
	f.Entries = make([]FrameEntry, entries)
	for i := range f.Entries {
		if !r.skip("\x84") {
			return f, false
		}
		f.Entries[i] = FrameEntry{Key: r.text(), Version: Version(r.head(cborhead.Uint)), Value: r.value(), Kept: r.flag()}
	}
	return f, !r.bad && len(r.rest) == 0
}

// shortest reads CBOR whose numbers and lengths are in their shortest form. After a failure it returns zeros.
type shortest struct {
	rest []byte
	bad  bool
}

func (r *shortest) fail() bool {
	r.rest, r.bad = nil, true
	return false
}

// skip passes over prefix if that is next.
func (r *shortest) skip(prefix string) bool {
	if len(r.rest) < len(prefix) || string(r.rest[:len(prefix)]) != prefix {
		return false
	}
	r.rest = r.rest[len(prefix):]
	return true
}

func (r *shortest) take(n uint64) (b []byte) {
	if n <= uint64(len(r.rest)) || r.fail() {
		b, r.rest = r.rest[:n], r.rest[n:]
	}
	return b
}

func (r *shortest) head(major byte) uint64 {
	h := cborhead.Read(r.rest)
	if h != cborhead.Shortest(major, h.Arg) {
		r.fail()
		return 0
	}
	r.rest = r.rest[h.Size:]
	return h.Arg
}

func (r *shortest) flag() bool { return !r.skip("\xf4") && (r.skip("\xf5") || r.fail()) }

func (r *shortest) text() string {
	b := r.take(r.head(cborhead.Text))
	if !utf8.Valid(b) {
		r.fail()
	}
	return string(b)
}

// value returns nil for null. It copies, or one small value would hold on to its whole message.
func (r *shortest) value() []byte {
	if r.skip("\xf6") {
		return nil
	}
	return bytes.Clone(r.take(r.head(cborhead.Bytes)))
}
