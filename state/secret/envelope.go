// Package secret seals the values of private rows, so that only the member named
// in the key and the value's writer can read them. It does no I/O.
//
// A sealed value is an ordinary value: an envelope under a tag of its own. The log, the
// realtime keys, saves and the network carry it as they do any other, and never open it.
//
// The scheme is hybrid encryption to several recipients, as in age. The value is encrypted with a content
// key, and the envelope has a stanza for each reader, which is that key sealed to the reader with HPKE (RFC 9180).
//
// An envelope is bound to the name of its key, so it cannot be passed off as another key's value. It is bound to nothing else: not the
// room, the map, the version or who signs it. So a checkpoint, an undo, an adoption, an heir or a save can carry it without reading it.
// For the same reason it does not prove who made it. The commit's signature, or the link, does that.
package secret

import (
	"bytes"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/value"
)

// MaxSize is the largest value that can be sealed. It leaves room for the envelope within value.MaxSize.
const MaxSize = 255 << 10

// An envelope is its tag over a byte string:
//
//	format | number of stanzas | stanza… | nonce | ciphertext
//	stanza: the first bytes of the reader's id | HPKE's encapsulated key | the encrypted content key
const (
	tagHead        = "\xda\x77\x6e\x73\x65" // the tag 0x776e7365, "wnse"
	envelopeFormat = 1
	maxReaders     = 2

	hintSize       = 4
	contentKeySize = 32
	stanzaSize     = hintSize + 32 + contentKeySize + 16

	// Values are padded to a multiple of padBlock, so that their sizes do not tell one card from another.
	padBlock = 64
	padMark  = 0x80
)

// IsSealed reports whether a value has the tag of an envelope, whether or not anyone can open it.
func IsSealed(v value.Value) bool {
	return len(v) > len(tagHead) && string(v[:len(tagHead)]) == tagHead
}

// envelope is the parts of a sealed value.
type envelope struct {
	header []byte // all that comes before the nonce
	body   []byte
}

// parse returns a zero envelope, which is addressed to nobody, for a malformed one.
func parse(v value.Value) envelope {
	content := v[len(tagHead):]
	head := cborhead.Read(content)
	content = content[head.Size:]
	if head.Major() != cborhead.Bytes || len(content) < 2 || content[0] != envelopeFormat || content[1] > maxReaders {
		return envelope{}
	}
	size := 2 + int(content[1])*stanzaSize
	if len(content) < size {
		return envelope{}
	}
	return envelope{content[:size], content[size:]}
}

func (e envelope) encode() value.Value {
	size := len(e.header) + len(e.body)
	return slices.Concat(cborhead.Shortest(cborhead.Bytes, uint64(size)).Append([]byte(tagHead)), e.header, e.body)
}

// wrappedFor returns the sealed content keys in the stanzas that may be a member's. Two ids can start alike, so there may be several.
func (e envelope) wrappedFor(m roles.Member) (wrapped [][]byte) {
	if e.header == nil {
		return nil
	}
	for stanza := range slices.Chunk(e.header[2:], stanzaSize) {
		if bytes.HasPrefix(stanza, m[:hintSize]) {
			wrapped = append(wrapped, stanza[hintSize:])
		}
	}
	return wrapped
}

// associatedData is what the ciphertext is bound to. The header gives its own length.
func (e envelope) associatedData(key string) []byte { return slices.Concat(e.header, []byte(key)) }

// pad appends a mark and zeros, as in ISO/IEC 7816-4.
func pad(v value.Value) []byte {
	padded := make([]byte, (len(v)/padBlock+1)*padBlock)
	padded[copy(padded, v)] = padMark
	return padded
}

func unpad(padded []byte) (v value.Value, ok bool) {
	v, ok = bytes.CutSuffix(bytes.TrimRight(padded, "\x00"), []byte{padMark})
	return slices.Clip(v), ok
}
