package roles

import (
	"crypto/hkdf"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/routes"
)

// A guest is a member with no node. Its admit entry names the member that acts for it, its host, and the guest's
// own key has signed that. So every node knows from the log alone who may speak for whom.
//
// The guest's game holds a credential. The host derives the guest's key from that and from its own identity, and stores
// neither: the member's id in the log is all that it needs to know the credential again, as a password's hash would be.

const (
	credentialPrefix = "wng1"
	guestKeyDomain   = "worldnode guest"
)

// Credential is the secret with which a guest returns to its host.
type Credential struct {
	Room   ID
	Secret [16]byte // random
}

// Text returns the credential as its guest keeps it. It is not called String, so that no log prints it by accident.
func (c Credential) Text() string {
	return credentialPrefix + ticketEncoding.EncodeToString(slices.Concat(c.Room[:], c.Secret[:]))
}

// ParseCredential reads what Text returns. Its error does not quote the text.
func ParseCredential(text string) (c Credential, err error) {
	const size = len(c.Room) + len(c.Secret)
	if rest, ok := strings.CutPrefix(text, credentialPrefix); ok && len(rest) == ticketEncoding.EncodedLen(size) {
		if raw, err := ticketEncoding.DecodeString(rest); err == nil && len(raw) == size {
			copy(c.Secret[:], raw[copy(c.Room[:], raw):])
			return c, nil
		}
	}
	return c, Unauthorized.Errorf("that is not a guest's credential; send the one that the host gave, or join again with an invite")
}

// Guest returns the identity that a credential stands for on this host.
func (id *Identity) Guest(c Credential) *Identity {
	seed := id.Seed()
	key, _ := hkdf.Key(sha256.New, slices.Concat(seed[:], c.Secret[:]), c.Room[:], guestKeyDomain, len(seed)) // which fails only for a far longer key
	return NewIdentity([32]byte(key))
}

// hostOfJoiner returns the host that an admit entry names, or the zero Member.
func (e *Entry) hostOfJoiner() Member {
	if e.Guest {
		return e.Signer
	}
	return Member{}
}

// IsGuest reports whether a member is some host's guest.
func (s *State) IsGuest(m Member) bool { return s.Members[m].GuestOf != Member{} }

// ActsFor reports whether a member is the one that runs some node, or one of that node's guests, banned or not.
func (s *State) ActsFor(node, m Member) bool { return m == node || s.Members[m].GuestOf == node }

// GuestRole returns the role of a host's guest, or routes.None if the member is not that.
func (s *State) GuestRole(host, guest Member) routes.Role {
	if info := s.Members[guest]; info.GuestOf == host {
		return info.Role
	}
	return routes.None
}

// CountGuests returns how many guests a host has that are not banned.
func (s *State) CountGuests(host Member) (count int) {
	for _, info := range s.Members {
		if info.GuestOf == host && info.Role != routes.None {
			count++
		}
	}
	return count
}
