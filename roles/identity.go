package roles

import (
	"bytes"
	"strings"

	"github.com/mr-tron/base58"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// Member is a member's ed25519 public key. Its text form is its libp2p peer id.
type Member [32]byte

// peerIDPrefix is an identity multihash around a protobuf ed25519 public key.
const peerIDPrefix = "\x00\x24\x08\x01\x12\x20"

// ParseMember reads a peer id such as 12D3KooW….
func ParseMember(s string) (Member, error) {
	if m, ok := decodeMember(strings.TrimSpace(s)); ok {
		return m, nil
	}
	return Member{}, Invalid.Errorf("%.80q is not a member id: those have 52 letters and digits and start with 12D3KooW", s)
}

// IsMemberID reports whether text is exactly the id of some member, of any room.
func IsMemberID(text string) bool {
	_, ok := decodeMember(text)
	return ok
}

func decodeMember(text string) (Member, bool) {
	if len(text) != 52 {
		return Member{}, false
	}
	raw, _ := base58.Decode(text)
	return MemberOfPeer(string(raw))
}

// MemberOfPeer converts the bytes of a libp2p peer id. Only ed25519 peers can be members.
func MemberOfPeer(peer string) (Member, bool) {
	key, ok := strings.CutPrefix(peer, peerIDPrefix)
	if !ok || len(key) != len(Member{}) {
		return Member{}, false
	}
	return Member([]byte(key)), true
}

// Peer returns the bytes of m's libp2p peer id.
func (m Member) Peer() string { return peerIDPrefix + string(m[:]) }

func (m Member) String() string { return base58.Encode([]byte(m.Peer())) }

// Compare orders members by their keys, which is also the order of their ids.
func (m Member) Compare(other Member) int { return bytes.Compare(m[:], other[:]) }

// Identity is a private key. It signs entries and commits, and secures connections.
type Identity struct {
	key    ed25519.PrivateKey
	member Member
}

// NewIdentity returns the identity that a secret, random seed stands for.
func NewIdentity(seed [32]byte) *Identity {
	key := ed25519.NewKeyFromSeed(seed[:])
	return &Identity{key: key, member: Member(key[32:])}
}

// Member returns the public half.
func (id *Identity) Member() Member { return id.member }

// Seed returns the secret that NewIdentity was given.
func (id *Identity) Seed() [32]byte { return [32]byte(id.key.Seed()) }
