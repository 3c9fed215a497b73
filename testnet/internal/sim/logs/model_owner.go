package logs

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// heirs returns the transfers, among some entries, that were signed by virtue of the title.
func (m model) heirs(among set, title *entry) (found []*entry) {
	for e := range m.each(among) {
		if e.Kind == roles.Transfer && e.title == title {
			found = append(found, e)
		}
	}
	return found
}

// stronger compares two transfers by virtue of one title.
func stronger(a, b *entry) int {
	return cmp.Or(cmp.Compare(bits.OnesCount64(uint64(a.past)), bits.OnesCount64(uint64(b.past))), slices.Compare(b.ID[:], a.ID[:]))
}

// title returns the entry that names the owner: from the first entry on, it follows the strongest transfer that each owner made.
func (m model) title(among set) *entry {
	title := m[0]
	for heirs := m.heirs(among, title); len(heirs) > 0; heirs = m.heirs(among, title) {
		title = slices.MaxFunc(heirs, stronger)
	}
	return title
}

// line returns the titles that led to e's signer being the owner, oldest first.
func (e *entry) line() []*entry {
	if e.title == nil {
		return nil
	}
	return append(e.title.line(), e.title)
}

// compareRanks compares the signers of two entries.
func compareRanks(a, b *entry) int {
	if a.rank != routes.Owner || b.rank != routes.Owner {
		return cmp.Compare(a.rank, b.rank)
	}
	return slices.CompareFunc(a.line(), b.line(), stronger)
}

// followedByTransfer reports whether a transfer by virtue of the title had seen e.
func (m model) followedByTransfer(held set, title, e *entry) bool {
	return slices.ContainsFunc(m.heirs(held, title), func(t *entry) bool { return t.past.has(e) })
}

// asOf returns the model for someone who holds some entries. In it, what an owner signed
// beside its transfer is an admin's.
func (m model) asOf(held set) model {
	if !slices.ContainsFunc(m, func(e *entry) bool { return held.has(e) && e.Kind == roles.Transfer }) {
		return m
	}
	seen := slices.Clone(m)
	for i, e := range m {
		if e.title != nil && e.Kind != roles.Transfer && len(m.heirs(held, e.title)) > 0 && !m.followedByTransfer(held, e.title, e) {
			late := *e
			late.rank, late.late = routes.Admin, true
			seen[i] = &late
		}
	}
	return seen
}
