package node

import (
	"cmp"
	"context"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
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
	changes, err := retirement(r.presence.Members(), r.presence.Self, lost.key(), heir.key())
	if err != nil {
		return Replacement{}, err
	}
	for _, c := range changes {
		if _, err := m.change(ctx, c); err != nil {
			return Replacement{}, err
		}
	}
	info, known := r.presence.Members().Members[lost.key()]
	if !known || info.Role != routes.None {
		return Replacement{}, ErrTaken.Errorf("someone else has changed the role of %s meanwhile, so its keys have not moved; see the audit log", lost.ID)
	}
	move := keyMove{moderator: m, from: lost, to: heir, retired: info.Because.Time}
	if err := move.run(ctx); err != nil {
		return Replacement{}, err
	}
	done := move.done
	done.Member, err = m.find(lost.ID)
	heir, heirErr := m.find(heir.ID)
	done.With = heir
	return done, cmp.Or(err, heirErr)
}

// retirement returns the changes that are still needed to put heir in the place of lost, or why self cannot make them all.
// The role is given first, because once a member is retired it has none to give.
func retirement(members *roles.State, self, lost, heir roles.Member) ([]roles.Change, error) {
	own, old, next := members.Role(self), members.Members[lost], members.Members[heir]
	retire := roles.Change{Kind: roles.Replace, Member: lost, With: heir}
	switch {
	case lost == heir:
		return nil, ErrInvalid.Errorf("%s cannot be replaced with itself; have the player join again, and name its new identity", old.ID)
	case next.Role == routes.None:
		return nil, ErrInvalid.Errorf("%s is banned or retired, so it cannot take anyone's place; unban it, or name another member", next.ID)
	case succeeds(members, heir, lost):
		return nil, nil
	case old.ReplacedBy() != roles.Member{}:
		return nil, ErrTaken.Errorf("%s has been replaced with %s already; if that was a mistake, unban it first", old.ID, old.ReplacedBy())
	case old.Role == routes.None || old.Role == next.Role || old.Role >= own: // the log refuses the last, and says why
		return []roles.Change{retire}, nil
	}
	return []roles.Change{{Kind: roles.SetRole, Member: heir, Role: old.Role, SparesInvites: true}, retire}, nil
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
