package roles

import (
	"slices"

	"github.com/worldnode/worldnode/routes"
)

const (
	// maxRenames bounds the times that a node changes its name in one room.
	maxRenames = 1024
	// maxUnranked bounds the entries that need no rank which a member can bring in
	// itself. It leaves room for merges, and for a folder restored from a backup.
	maxUnranked = 2 * maxRenames
)

func (e *Entry) unranked() bool { return e.Kind == SetName || e.Kind == Merge }

func (s *State) countSigned(m Member, match func(*Entry) bool) (count int) {
	for _, n := range s.nodes {
		if n.Signer == m && match(n.Entry) {
			count++
		}
	}
	return count
}

// CheckRename refuses a change of name by a member that has had all of its own.
func (s *State) CheckRename(m Member) error {
	if s.countSigned(m, func(e *Entry) bool { return e.Kind == SetName }) >= maxRenames {
		return TooLarge.Errorf("this member has changed its name %d times in the room %q, which is the limit; it keeps its last name there", maxRenames, s.Name)
	}
	return nil
}

// CheckQuota refuses entries that a member brings, if it has signed more of them
// than an honest node does. Their validity is another matter: from any other member they are taken.
func (s *State) CheckQuota(from Member, entries []*Entry) error {
	if s.countSigned(from, (*Entry).unranked) >= maxUnranked &&
		slices.ContainsFunc(entries, func(e *Entry) bool { return e.Signer == from && e.unranked() && !s.Has(e.ID) }) {
		return TooLarge.Errorf("%s has signed %d changes of name and merges, which is the limit", from, maxUnranked)
	}
	return nil
}

// EverModerated reports whether any entry, void or not, has made m a mod or above.
func (s *State) EverModerated(m Member) bool {
	return s.nodes[0].Signer == m || slices.ContainsFunc(s.nodes, func(n *node) bool {
		return (n.Kind == Admit || n.Kind == SetRole || n.Kind == Transfer) && n.Member == m && n.role >= routes.Mod
	})
}
