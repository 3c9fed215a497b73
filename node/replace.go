package node

import (
	"cmp"
	"context"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// Replacement is what Replace did.
type Replacement struct {
	Member, With Member // as they are afterwards
	Moved        int    // keys, over all maps
	// Overwritten holds the keys of With's that had a value already, and now have the moved one.
	Overwritten []Place
	Skipped     []SkippedKey
}

// SkippedKey is a key that stays under the retired member's id.
type SkippedKey struct {
	Place
	Err error // why
}

// Replace is for a member that has lost its identity, and has joined again as with. That one gets its
// role and the durable keys that it owns in every map, and the member is retired: it is shut out as if
// banned, but no invite is revoked. It needs the rank that SetRole would for both. A banned member
// has no role to give, so only its keys move.
//
// The keys move a few at a time, each one atomically. If that is cut short, or skips keys that
// this node may not write or read, a mod can call Replace again to move the rest.
func (r *Room) Replace(ctx context.Context, member, with string) (Replacement, error) {
	m := r.moderator
	lost, err := m.syncAndFind(ctx, member)
	if err != nil {
		return Replacement{}, err
	}
	heir, err := m.find(with)
	if err != nil {
		return Replacement{}, err
	}
	move := keyMove{moderator: m, from: lost, to: heir}
	if err := m.driver.Update(ctx, func(u *state.Update) error {
		retirement, err := retire(u, lost.key(), heir.key())
		if err == nil {
			move.retired = retirement.Time
		}
		return err
	}); err != nil {
		return Replacement{}, err
	}
	if err := move.run(ctx); err != nil {
		return Replacement{}, err
	}
	done := move.done
	done.Member, err = m.find(lost.ID)
	heir, heirErr := m.find(heir.ID)
	done.With = heir
	return done, cmp.Or(err, heirErr)
}

// retire gives one member's role to another and retires the first, unless that has been done. It returns the entry that retired it.
func retire(u *state.Update, lost, heir roles.Member) (*roles.Entry, error) {
	members := u.Members()
	old, next := members.Members[lost], members.Members[heir]
	switch {
	case lost == heir:
		return nil, ErrInvalid.Errorf("%s cannot be replaced with itself; have the player join again, and name its new identity", old.ID)
	case next.Role == routes.None:
		return nil, ErrInvalid.Errorf("%s is banned or retired, so it cannot take anyone's place; unban it, or name another member", next.ID)
	case succeeds(members, heir, lost):
		return old.Because, nil
	case old.ReplacedBy() != roles.Member{}:
		return nil, ErrTaken.Errorf("%s has been replaced with %s already; if that was a mistake, unban it first", old.ID, old.ReplacedBy())
	}
	changes := []roles.Change{{Kind: roles.Replace, Member: lost, With: heir}}
	if old.Role != routes.None && old.Role != next.Role {
		changes = append(changes, roles.Change{Kind: roles.SetRole, Member: heir, Role: old.Role, SparesInvites: true})
		// Whoever may retire a member may grant its role. So with this check, both entries are signed or neither is.
		if own := members.Role(u.Self()); own > old.Role && own <= next.Role {
			return nil, ErrForbidden.Errorf("%s is %s, and you are %s; only a higher role can give it that of %s", next.ID, next.Role, own, old.ID)
		}
	}
	for _, c := range changes {
		if _, err := u.Change(c); err != nil {
			return nil, err
		}
	}
	return u.Members().Members[lost].Because, nil
}

// succeeds reports whether heir has replaced lost, or has replaced one who did.
func succeeds(members *roles.State, heir, lost roles.Member) bool {
	for range len(members.Members) { // concurrent replacements can form a ring
		info, known := members.Members[lost]
		if !known {
			return false
		}
		if lost = info.ReplacedBy(); lost == heir {
			return true
		}
	}
	return false
}
