package replicate

import (
	"cmp"
	"errors"
	"slices"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/roles"
)

// Unreached returns why this node has no link, if that needs telling. Friends who are
// offline are no problem, so a failure that this would explain counts only if it is
// a host's, or if the node needs anyone at all, as it does before its first sync.
func (m *Mesh) Unreached(needsAnyone bool) error {
	if len(m.allLinks()) > 0 {
		return nil
	}
	members := m.h.Members()
	if err := m.net.relayRefusal(slices.Concat(members.Relays, m.net.cfg.Relays)); err != nil {
		return err
	}
	member, failure := m.book.latestFailure(func(member roles.Member, err error) bool {
		needed, reason := needsAnyone || members.Members[member].Host, roles.ReasonOf(err)
		if f, unanswered := errors.AsType[*reach.Failure](err); unanswered {
			return m.welcome(member) && (needed || !f.Offline())
		}
		return m.welcome(member) && (reason == roles.Protocol || needed && reason == roles.Unreachable)
	})
	if failure == nil {
		return nil
	}
	who := "member"
	if members.Members[member].Host {
		who = "the host"
	}
	return roles.Unreachable.Errorf("cannot reach %s %s: %w", who, member, failure)
}

// latestFailure returns the failure of the member seen last, among those that count.
func (b *book) latestFailure(counts func(roles.Member, error) bool) (member roles.Member, failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for m, e := range b.entries {
		if e.failure != nil && counts(m, e.failure) && (failure == nil || cmp.Or(cmp.Compare(e.seen, b.entries[member].seen), m.Compare(member)) > 0) {
			member, failure = m, e.failure
		}
	}
	return member, failure
}
