package state

import "github.com/worldnode/worldnode/roles"

// As calls apply, in which the update writes and changes its name as one of this member's guests. With nil that is this member itself.
func (u *Update) As(guest *roles.Identity, apply func(*Update) error) error {
	u.guest = guest
	defer func() { u.guest = nil }()
	return apply(u)
}

// signer returns the identity for which the update acts just now.
func (u *Update) signer() *roles.Identity {
	if u.guest != nil {
		return u.guest
	}
	return u.log.self
}

// Writer returns the member for which the update acts just now.
func (u *Update) Writer() roles.Member { return u.signer().Member() }

// IsLocal reports whether a member writes through this log: it is the log's own, or one of that one's guests.
func (u *Update) IsLocal(m roles.Member) bool { return u.judged.ActsFor(u.Self(), m) }
