package replicate

import (
	"context"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// Membership entries are kept for ever, and any member may sign some kinds. What
// one honest node has taken every other must, so an entry is refused only when its
// signer brings it, having signed more than an honest node would. Otherwise it is slowed.

const (
	// A member below mod can pass on entryBurst new entries at once, and then one for each entryCost.
	entryBurst = 8192
	entryCost  = time.Second / 16
	entryGroup = 256 // stored together
)

// storeEntries stores the entries that a peer has sent, at the pace that it is allowed.
func (m *Mesh) storeEntries(ctx context.Context, from roles.Member, entries []*roles.Entry) error {
	role, payer := m.h.Members().Role(from), from
	if role >= routes.Mod {
		return m.h.Sync.Store(ctx, entries, nil)
	}
	if role == routes.None { // identities cost nothing, so all strangers have one share
		payer = roles.Member{}
	}
	for group := range slices.Chunk(entries, entryGroup) {
		m.shares.await(ctx, payer, entryLane, nil)
		before := m.h.Members()
		if err := before.CheckQuota(from, group); err != nil {
			return err
		}
		err := m.h.Sync.Store(ctx, group, nil)
		added := min(max(m.h.Members().Len()-before.Len(), 0), len(group))
		if m.shares.charge(payer, entryLane, time.Duration(added)*entryCost); err != nil {
			return err
		}
	}
	return nil
}
