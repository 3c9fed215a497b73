package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/rand"
	"slices"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
	"github.com/oasisprotocol/curve25519-voi/primitives/x25519"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

const (
	hpkeInfo = "worldnode private value"
	// maxContentKeys is how many a keyring remembers, for sealing and for opening each.
	maxContentKeys = 1024
	// maxUses retires a content key far ahead of the 2^32 messages that AES-GCM allows with random nonces.
	maxUses = 1 << 24
)

// The HPKE suite.
var kem, kdf, wrapper = hpke.DHKEM(ecdh.X25519()), hpke.HKDFSHA256(), hpke.AES256GCM()

// Keyring seals and opens values for one member. It is safe for concurrent use.
//
// A member's encryption key is its identity, mapped from Ed25519 to X25519 as libsodium and age do. So a member's id
// is all that it takes to seal a value to it, and there is no other key to publish or to lose.
//
// A key exchange costs far more than the rest of a write. So a keyring uses one content key for all that it seals
// to the same owner, and remembers those that it has unwrapped. They are only ever in memory.
type Keyring struct {
	member  roles.Member
	private hpke.PrivateKey
	sealing *lru.Cache[roles.Member, *contentKey] // by owner
	opening *lru.Cache[string, cipher.AEAD]       // by the wrapped key
}

// contentKey is a key, with the header that gives it to its readers.
type contentKey struct {
	cipher.AEAD
	header []byte
	uses   atomic.Int64
}

// NewKeyring returns the keyring of an identity.
func NewKeyring(id *roles.Identity) *Keyring {
	seed := id.Seed()
	return &Keyring{
		member:  id.Member(),
		private: must(kem.NewPrivateKey(x25519.EdPrivateKeyToX25519(ed25519.NewKeyFromSeed(seed[:])))),
		sealing: must(lru.New[roles.Member, *contentKey](maxContentKeys)),
		opening: must(lru.New[string, cipher.AEAD](maxContentKeys)),
	}
}

// must is for calls that no input can make fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Member returns whose keyring it is.
func (k *Keyring) Member() roles.Member { return k.member }

// Seal returns the value of a key in an envelope that its owner and this member can open.
func (k *Keyring) Seal(owner roles.Member, key string, v value.Value) (value.Value, error) {
	if len(v) > MaxSize {
		return nil, roles.TooLarge.Errorf("the value for %q has %d bytes, and the limit on a private row is %d; split it over several keys", key, len(v), MaxSize)
	}
	for range v.Links() { // other nodes would not see the link, so none would keep the blob, and any member that asked would be sent it
		return nil, roles.Invalid.Errorf("the value for %q links to a blob, and blobs are not private; link to it from a public key, and put that key's name here", key)
	}
	content, known := k.sealing.Get(owner)
	if !known || content.uses.Add(1) >= maxUses {
		if content = k.newContentKey(owner); content == nil {
			return nil, roles.Invalid.Errorf("%q is private to %s, which is no member's real id; check the id", key, owner)
		}
		k.sealing.Add(owner, content)
	}
	e := envelope{header: content.header}
	e.body = content.Seal(nil, nil, pad(v), e.associatedData(key))
	return e.encode(), nil
}

// newContentKey returns nil if the owner's id is not a usable public key.
func (k *Keyring) newContentKey(owner roles.Member) *contentKey {
	raw := make([]byte, contentKeySize)
	rand.Read(raw)
	readers := slices.Compact([]roles.Member{owner, k.member})
	header := []byte{envelopeFormat, byte(len(readers))}
	for _, reader := range readers {
		public, onCurve := x25519.EdPublicKeyToX25519(reader[:])
		if !onCurve {
			return nil
		}
		wrapped, err := hpke.Seal(must(kem.NewPublicKey(public)), kdf, wrapper, []byte(hpkeInfo), raw)
		if err != nil { // a point of small order
			return nil
		}
		header = slices.Concat(header, reader[:hintSize], wrapped)
	}
	return &contentKey{AEAD: newCipher(raw), header: header}
}

func newCipher(key []byte) cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key))))
}

// Open returns what is in an envelope, or nil if this member cannot open it as the
// value of this key. A value that is not sealed is returned as it is. It is safe on forged bytes.
func (k *Keyring) Open(key string, v value.Value) value.Value {
	if !IsSealed(v) {
		return v
	}
	e := parse(v)
	for _, wrapped := range e.wrappedFor(k.member) {
		content := k.unwrap(wrapped)
		if content == nil {
			continue
		}
		padded, err := content.Open(nil, nil, e.body, e.associatedData(key))
		// No other node could check what is inside.
		if plain, ok := unpad(padded); err == nil && ok && value.Check(plain) == nil && !IsSealed(plain) {
			return plain
		}
	}
	return nil
}

// unwrap returns nil unless the content key was sealed to this member.
func (k *Keyring) unwrap(wrapped []byte) cipher.AEAD {
	content, known := k.opening.Get(string(wrapped))
	if !known {
		if raw, err := hpke.Open(k.private, kdf, wrapper, []byte(hpkeInfo), wrapped); err == nil {
			content = newCipher(raw)
		}
		k.opening.Add(string(wrapped), content)
	}
	return content
}
