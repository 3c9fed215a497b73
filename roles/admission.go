package roles

import (
	"slices"
	"time"

	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"

	"github.com/worldnode/worldnode/routes"
)

// A proof is two signatures over the room, the invite's key and the joiner:
// the invite's, and the joiner's own. Without the second, a mod could admit an
// admin's key into some old corner of the log, as a peer, and ban it there.
// A guest's proof also covers its host, so no other member can admit it as its own.
const (
	proofDomain = "worldnode join"
	proofSize   = 2 * ed25519.SignatureSize
)

// maxClockSetback is how far a clock may go back, as by a change of time zone, and leave
// an invite good. With no bound, one made with a clock that was years fast would last for years.
const maxClockSetback = 26 * time.Hour

// Why a node is not a member.
var (
	ErrBanned    = Banned.Errorf("you are banned from this room; only one of its moderators can lift that")
	ErrWithdrawn = Unauthorized.Errorf("you are not a member of this room: your admission was withdrawn; join again with a new invite")
	// ErrIsGuest keeps a banned host from coming back with a guest's key.
	ErrIsGuest = Unauthorized.Errorf("you are a guest in this room, and can play only through your host")
)

var errRevoked = InviteRevoked.Errorf("the invite has been revoked; ask for a new one")

// Application is what the holder of an invite shows to be admitted.
type Application struct {
	Key   Member `cbor:"1,keyasint"` // the invite's public key
	Proof []byte `cbor:"2,keyasint"`
	Name  string `cbor:"3,keyasint,omitempty"`
	Guest bool   `cbor:"-"` // it is for a guest of the member that judges it, and so never comes from a peer
}

// InviteInfo is an invite as the log records it. Its secret is not there.
type InviteInfo struct {
	*Entry
	Used    int
	Revoked bool
}

// Usable returns nil if the invite can admit someone when its maker's clock reads now.
func (i InviteInfo) Usable(now time.Time) error {
	switch {
	case i.Revoked:
		return errRevoked
	case i.Expires != 0 && now.UnixMilli() >= i.Expires:
		return InviteExpired.Errorf("the invite expired at %s; ask for a new one", time.UnixMilli(i.Expires).UTC().Format(time.RFC3339))
	case i.Expires != 0 && now.Add(maxClockSetback).UnixMilli() < i.Time:
		return InviteExpired.Errorf("the invite is dated %s, and a clock has gone back since, so its age is unknown; ask for a new one", time.UnixMilli(i.Time).UTC().Format(time.RFC3339))
	case i.Uses != 0 && i.Used >= int(i.Uses):
		return InviteSpent.Errorf("the invite was for %d and has been used up; ask for a new one", i.Uses)
	}
	return nil
}

func (v view) inviteInfo(inv *invite) InviteInfo {
	joiners := map[*person]bool{}
	for _, admit := range inv.admits {
		if v.counts(admit) {
			joiners[admit.subject] = true
		}
	}
	return InviteInfo{Entry: inv.entry.Entry, Used: len(joiners), Revoked: v.revoked(inv)}
}

func (s *State) inviteFor(a Application) (InviteInfo, bool) {
	if i := slices.IndexFunc(s.Invites, func(i InviteInfo) bool { return i.Key == a.Key }); i >= 0 {
		return s.Invites[i], true
	}
	return InviteInfo{}, false
}

// Inviter returns the maker of the invite that an application uses, or the zero Member if that is unknown.
func (s *State) Inviter(a Application) Member {
	if inv, known := s.inviteFor(a); known {
		return inv.Signer
	}
	return Member{}
}

// Admission judges an application on behalf of the member admitter, when the Inviter's
// clock reads now. It returns the change to sign, or nil if the joiner is a member already.
func (s *State) Admission(admitter, joiner Member, a Application, now time.Time) (*Change, error) {
	var host Member
	if a.Guest {
		host = admitter
	}
	if !proofHolds(a.Proof, s.Room, a.Key, joiner, host) {
		return nil, Unauthorized.Errorf("the proof does not match the invite; ask for a new invite")
	}
	if info, known := s.Members[joiner]; known {
		if info.Role == routes.None {
			return nil, ErrBanned
		}
		if info.GuestOf != host {
			return nil, ErrIsGuest
		}
		return nil, nil
	}
	inv, known := s.inviteFor(a)
	if !known {
		return nil, Unreachable.Errorf("the member that answered has not heard of this invite; try again when its maker is online")
	}
	if err := inv.Usable(now); err != nil {
		return nil, err
	}
	if s.Role(admitter) < inv.Role && a.Guest {
		return nil, Forbidden.Errorf("the invite is for the role %s, which is above this host's own; ask for an invite for a lower role", inv.Role)
	}
	if s.Role(admitter) < inv.Role {
		return nil, Unreachable.Errorf("the invite is for the role %s and no member of that rank answered; try again when one is online", inv.Role)
	}
	return &Change{Kind: Admit, Member: joiner, Invite: inv.ID, Proof: a.Proof, Name: a.Name, Guest: a.Guest}, nil
}

// Apply returns the application with which joiner asks to be admitted.
func (t Ticket) Apply(joiner *Identity, name string) Application {
	return t.ApplyAsGuest(joiner, name, Member{})
}

// ApplyAsGuest is Apply for a guest of some host, or with the zero Member for a joiner that has a node.
func (t Ticket) ApplyAsGuest(joiner *Identity, name string, host Member) Application {
	key := t.identity()
	msg := provedBy(t.Room, key.member, joiner.member, host)
	return Application{Key: key.member, Proof: append(key.sign(proofDomain, msg), joiner.sign(proofDomain, msg)...), Name: name, Guest: host != Member{}}
}

// provedBy returns what a proof signs.
func provedBy(room ID, key, joiner, host Member) []byte {
	if host == (Member{}) {
		return slices.Concat(room[:], key[:], joiner[:])
	}
	return slices.Concat(room[:], key[:], joiner[:], host[:])
}

func proofHolds(proof []byte, room ID, key, joiner, host Member) bool {
	msg := provedBy(room, key, joiner, host)
	return len(proof) == proofSize &&
		key.verify(proofDomain, msg, proof[:proofSize/2]) && joiner.verify(proofDomain, msg, proof[proofSize/2:])
}
