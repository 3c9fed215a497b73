package state

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"github.com/worldnode/worldnode/roles"
)

// readCommitBody decodes a well-formed commit of this format in a fifth of the time that
// roles.Unseal takes. It returns false for anything else, which is left to that to explain.
func readCommitBody(raw []byte) (body commitBody, ok bool) {
	const array, byteString, text, unsigned = 4, 2, 3, 0
	const bodyStart, writeStart, signatureStart = "\x82\x86\x01", "\x84", "\x58\x40"
	r := shortest{rest: raw}
	id := func() (id [32]byte) {
		if r.skip("\x58\x20") || r.fail() {
			copy(id[:], r.take(32))
		}
		return id
	}
	name := func() string {
		b := r.take(r.head(text))
		r.bad = r.bad || !utf8.Valid(b)
		return string(b)
	}
	if !r.skip(bodyStart) {
		return body, false
	}
	body.Format, body.Room, body.Writer = commitFormat, id(), id()
	heads := r.head(array)
	if heads > roles.MaxHeads {
		return body, false
	}
	body.Heads = make([]roles.ID, heads)
	for i := range body.Heads {
		body.Heads[i] = id()
	}
	body.Map = name()
	writes := r.head(array)
	if writes > MaxBatchWrites || writes > uint64(len(r.rest)) {
		return body, false
	}
	body.Writes = make([]commitWrite, writes)
	for i := range body.Writes {
		if !r.skip(writeStart) {
			return body, false
		}
		w := &body.Writes[i]
		w.Key = name()
		w.InMap = !r.skip("\xf4") && (r.skip("\xf5") || r.fail())
		if w.Version = Version(r.head(unsigned)); !r.skip("\xf6") {
			w.Value = bytes.Clone(r.take(r.head(byteString))) // or one small value would hold on to its whole commit
		}
	}
	return body, !r.bad && r.skip(signatureStart) && len(r.rest) == 64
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
	first := r.take(1)
	if r.bad || first[0]>>5 != major || first[0]&31 > 27 {
		r.fail()
		return 0
	}
	info := first[0] & 31
	if info < 24 {
		return uint64(info)
	}
	var wide [8]byte
	size := 1 << (info - 24)
	copy(wide[8-size:], r.take(uint64(size)))
	n := binary.BigEndian.Uint64(wide[:])
	if n < max(24, uint64(1)<<(4*size)) {
		r.fail()
		return 0
	}
	return n
}
