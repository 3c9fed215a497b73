package reconcile

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/state"
)

// maxHeldBack is the bytes past which a pull stores what it has held back, although it has not ended.
const maxHeldBack = 4 << 20

// HoldBack is the commits that one pull has brought ahead of others that they follow. A pull that
// ends has brought all that its peer holds, and so stores them then. One that fails leaves them to the next.
type HoldBack struct {
	commits []*state.Commit
	size    int
}

// Add keeps some commits. If that is more than it may hold, it returns all of them as Take does.
func (h *HoldBack) Add(commits []*state.Commit) (overflow []*state.Commit) {
	for _, c := range commits {
		h.commits, h.size = append(h.commits, c), h.size+c.Size()
	}
	if h.size <= maxHeldBack {
		return nil
	}
	return h.Take()
}

// Take empties it, and returns the commits with the oldest first.
func (h *HoldBack) Take() []*state.Commit {
	commits := h.commits
	*h = HoldBack{}
	slices.SortStableFunc(commits, func(a, b *state.Commit) int { return cmp.Compare(a.First().Version, b.First().Version) })
	return commits
}
