package value

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/ipfs/go-cid"

	"github.com/worldnode/worldnode/state/cborhead"
)

// Link refers to a blob. Its CID must be version 1, with a whole sha2-256 digest.
type Link struct{ CID cid.Cid }

// String returns the CID in base32.
func (l Link) String() string { return l.CID.String() }

// MarshalCBOR returns the link as tag 42.
func (l Link) MarshalCBOR() ([]byte, error) {
	out, f := appendLink(nil, l.CID)
	return out, f.err()
}

// UnmarshalCBOR reads tag 42. Null leaves l as it is.
func (l *Link) UnmarshalCBOR(b []byte) error {
	v, err := FromCBOR(b)
	if err != nil {
		return err
	}
	return l.set(v)
}

// MarshalJSON returns the link as {"$cid": …}.
func (l Link) MarshalJSON() ([]byte, error) {
	b, err := l.MarshalCBOR()
	if err != nil {
		return nil, err
	}
	return Value(b).MarshalJSON()
}

// UnmarshalJSON reads {"$cid": …}. Null leaves l as it is.
func (l *Link) UnmarshalJSON(b []byte) error {
	v, err := FromJSON(b)
	if err != nil {
		return err
	}
	return l.set(v)
}

func (l *Link) set(v Value) error {
	h := cborhead.Read(v)
	if h.Code == cborhead.Null {
		return nil
	}
	if h != cborhead.Shortest(cborhead.Tag, tagLink) {
		return fmt.Errorf("%w: %s is not a blob link", ErrInvalid, brief(v.String()))
	}
	*l, _ = readLink(v[h.Size:])
	return nil
}

// Links returns the links in a checked value, at any depth.
func (v Value) Links() iter.Seq[Link] {
	return func(yield func(Link) bool) {
		if !MayLink(v) {
			return
		}
		anyHead(v, func(h cborhead.Head, rest []byte) (stop bool) {
			if h != cborhead.Shortest(cborhead.Tag, tagLink) {
				return false
			}
			l, _ := readLink(rest)
			return !yield(l)
		})
	}
}

// MayLink is a quick test that is false only for bytes among which no value has a link.
func MayLink(b []byte) bool {
	return bytes.Contains(b, []byte{cborhead.Tag | 24, tagLink, cborhead.Bytes | 24})
}

// readLink reads the checked content of tag 42, and returns what follows it.
func readLink(b []byte) (Link, []byte) {
	rest := cborhead.Skip(b)
	c, _ := cid.Cast(b[cborhead.Read(b).Size+1 : len(b)-len(rest)]) // all that checkLink passes is a CID
	return Link{c}, rest
}

func appendLink(dst []byte, c cid.Cid) ([]byte, *fault) {
	content := append([]byte{0}, c.KeyString()...)
	if f := checkLink(content); f != nil {
		return nil, f
	}
	dst = cborhead.Shortest(cborhead.Tag, tagLink).Append(dst)
	dst = cborhead.Shortest(cborhead.Bytes, uint64(len(content))).Append(dst)
	return append(dst, content...), nil
}

// checkLink tests the bytes under tag 42: a zero, the CID's version, any codec
// as a shortest varint, then the hash's code, length and digest.
func checkLink(b []byte) *fault {
	const (
		sha2Code    = 0x12
		hashLen     = 2 + sha256.Size
		maxCodecLen = 9
	)
	if len(b) < 3+hashLen || b[0] != 0 || b[1] != 1 {
		return badLink()
	}
	codec, hash := b[2:len(b)-hashLen], b[len(b)-hashLen:]
	_, n := binary.Uvarint(codec)
	if n != len(codec) || n > maxCodecLen || (n > 1 && codec[n-1] == 0) || hash[0] != sha2Code || hash[1] != sha256.Size {
		return badLink()
	}
	return nil
}

func badLink() *fault {
	return invalid("a blob link takes a version 1 CID with a 32-byte sha2-256 digest (in CBOR, tag 42 over a zero byte and the CID)")
}
