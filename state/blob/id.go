package blob

import (
	"crypto/sha256"
	"strings"

	"github.com/ipfs/go-cid"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// ID names a blob: the SHA-256 of its bytes.
type ID [sha256.Size]byte

// cidPrefix is CIDv1, the raw codec, SHA-256 and a 32-byte digest.
const cidPrefix = "\x01\x55\x12\x20"

// Hash returns the ID of data.
func Hash(data []byte) ID { return sha256.Sum256(data) }

// Of returns the blob that a link names, whatever its codec.
func Of(l value.Link) (ID, error) {
	if _, err := l.MarshalCBOR(); err != nil {
		return ID{}, roles.Invalid.Errorf("%w", err)
	}
	key := l.CID.KeyString()
	return ID([]byte(key[len(key)-len(ID{}):])), nil
}

// Parse reads a blob's CID.
func Parse(text string) (ID, error) {
	trimmed := strings.TrimSpace(text)
	if len(trimmed) > roles.MaxIDText {
		trimmed = ""
	}
	c, err := cid.Decode(trimmed)
	id, linkErr := Of(value.Link{CID: c})
	if err != nil || linkErr != nil {
		return ID{}, roles.Invalid.Errorf("%.80q is not a blob's CID: those have 59 letters and digits and start with bafkrei", text)
	}
	return id, nil
}

// Link returns the value that points at the blob.
func (id ID) Link() value.Link {
	c, _ := cid.Cast(append([]byte(cidPrefix), id[:]...)) // the prefix is well formed
	return value.Link{CID: c}
}

// String returns the ID as a CID.
func (id ID) String() string { return id.Link().String() }

// MarshalText returns the CID.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// Linked visits each blob that a checked value links to, at any depth.
func Linked(v value.Value, visit func(ID)) {
	for l := range v.Links() {
		id, _ := Of(l) // a checked value holds no other kind
		visit(id)
	}
}
