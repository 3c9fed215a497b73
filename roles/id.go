package roles

import (
	"bytes"
	"crypto/sha256"
	"strings"

	"github.com/ipfs/go-cid"
)

// ID names an entry, a commit or a keep-list page: the SHA-256 of its exact
// bytes. A room's ID is that of its first entry.
type ID [32]byte

// cidPrefix is CIDv1, the CBOR codec, SHA-256 and a 32-byte digest.
const cidPrefix = "\x01\x51\x12\x20"

// Hash returns the ID of raw.
func Hash(raw []byte) ID { return sha256.Sum256(raw) }

// MaxIDText bounds the text that is read as a CID, because some bases take quadratic time.
const MaxIDText = 128

// ParseID reads the CID that String writes.
func ParseID(s string) (ID, error) {
	text := strings.TrimSpace(s)
	if len(text) > MaxIDText {
		text = ""
	}
	c, err := cid.Decode(strings.ToLower(text))
	digest, ok := strings.CutPrefix(c.KeyString(), cidPrefix)
	if err != nil || !ok {
		return ID{}, Invalid.Errorf("%.80q is not an id: ids have 59 letters and digits and start with bafirei", s)
	}
	return ID([]byte(digest)), nil
}

// String returns the ID as a CID.
func (id ID) String() string {
	c, _ := cid.Cast(append([]byte(cidPrefix), id[:]...)) // the prefix is well formed
	return c.String()
}

// Compare orders IDs by their bytes.
func (id ID) Compare(other ID) int { return bytes.Compare(id[:], other[:]) }

// ascending reports whether ids are in order with no repeat, which gives a
// set one encoding.
func ascending(ids []ID) bool {
	for i := 1; i < len(ids); i++ {
		if ids[i-1].Compare(ids[i]) >= 0 {
			return false
		}
	}
	return true
}
