package state

import (
	"bytes"
	"unicode/utf8"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/cborhead"
)

// This decoder is a fast path beside the CBOR library, which works by reflection. It takes the
// usual encoding only, and returns false for anything else, which the library then reads or explains.
//
// By perf record of testnet/compare, decoding commits takes 0.8% of the nodes' processor time in the row
// "commits" at -scale 0.5, against 5.8% with the library alone.

// fastDecodeCommit takes nothing that roles.Unseal would refuse.
func fastDecodeCommit(raw []byte) (body commitBody, ok bool) {
	const bodyStart, signatureStart = "\x82\x86", "\x58\x40"
	r := fastReader{rest: raw}
	id := func() (id [32]byte) {
		if r.skip("\x58\x20") || r.fail() {
			copy(id[:], r.take(32))
		}
		return id
	}
	var writeStart string
	switch {
	case r.skip(bodyStart + "\x02"):
		body.Format, writeStart = 2, "\x87"
	case r.skip(bodyStart + "\x01"):
		body.Format, writeStart = 1, "\x84"
	default:
		return body, false
	}
	body.Room, body.Writer = id(), id()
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
		w := &body.Writes[i]
		*w = commitWrite{Key: r.text(), InMap: r.flag(), Version: Version(r.head(cborhead.Uint)), Value: r.value()}
		if body.Format > 1 {
			w.Expires, w.Seen, w.Add = r.head(cborhead.Uint), r.value(), r.value()
		}
	}
	return body, !r.bad && r.skip(signatureStart) && len(r.rest) == 64
}

// fastReader reads CBOR whose numbers and lengths are in their shortest form. After a failure it returns zeros.
type fastReader struct {
	rest []byte
	bad  bool
}

func (r *fastReader) fail() bool {
	r.rest, r.bad = nil, true
	return false
}

// skip passes over prefix if that is next.
func (r *fastReader) skip(prefix string) bool {
	if len(r.rest) < len(prefix) || string(r.rest[:len(prefix)]) != prefix {
		return false
	}
	r.rest = r.rest[len(prefix):]
	return true
}

func (r *fastReader) take(n uint64) (b []byte) {
	if n <= uint64(len(r.rest)) || r.fail() {
		b, r.rest = r.rest[:n], r.rest[n:]
	}
	return b
}

func (r *fastReader) head(major byte) uint64 {
	h := cborhead.Read(r.rest)
	if h != cborhead.Shortest(major, h.Arg) {
		r.fail()
		return 0
	}
	r.rest = r.rest[h.Size:]
	return h.Arg
}

func (r *fastReader) flag() bool { return !r.skip("\xf4") && (r.skip("\xf5") || r.fail()) }

func (r *fastReader) text() string {
	b := r.take(r.head(cborhead.Text))
	if !utf8.Valid(b) {
		r.fail()
	}
	return string(b)
}

// value returns nil for null. It copies, or one small value would hold on to its whole message.
func (r *fastReader) value() []byte {
	if r.skip("\xf6") {
		return nil
	}
	return bytes.Clone(r.take(r.head(cborhead.Bytes)))
}
