package node

import (
	"context"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
)

// DefaultMemberQuota is a room's MemberQuota until an admin sets another.
const DefaultMemberQuota = roles.DefaultQuota

// MemberQuota returns the bytes that each member below mod may store in the room, blobs included, or 0 for no limit.
func (r *Room) MemberQuota() int64 { return r.presence.Members().MemberQuota }

// SetMemberQuota changes that. It needs an admin. Nothing is removed from a member that is
// over it, but its writes fail with ErrTooLarge until it has erased enough.
func (r *Room) SetMemberQuota(ctx context.Context, bytes int64) error {
	if err := roles.CheckMemberQuota(bytes); err != nil {
		return err
	}
	return r.moderator.changePolicy(ctx, roles.Change{Kind: roles.SetQuota, Quota: uint64(bytes)})
}

// Storage returns the bytes that each member stores on this node, by its id, as MemberQuota counts
// them. Of its blobs, that is those which this node holds.
func (r *Room) Storage() map[string]int64 {
	members, linked := r.presence.Members(), r.blobs.ledger.Linked()
	storage := make(map[string]int64, len(members.Members))
	for m, info := range members.Members {
		storage[info.ID] = r.blobs.durable.Stored(m) + linked[m]
	}
	return storage
}

// checkQuota refuses a blob that this member could not link to.
func (b *roomBlobs) checkQuota(id blob.ID) error {
	p := b.driver.Unlocked().Presence
	members := p.Members()
	allowance, bound := state.AllowanceOf(members, p.Self)
	stored := b.durable.Stored
	if !bound || allowance.Usage(stored).Plus(b.Used()).Within(allowance.Quota) {
		return nil
	}
	linked, more := b.ledger.Linked(), b.ledger.Change(p.Self, map[blob.ID]int{id: 1})
	used := allowance.Usage(func(m roles.Member) int64 { return stored(m) + linked[m] })
	if more > 0 && !used.Plus(more).Within(allowance.Quota) {
		return allowance.Refuse(members, used, more)
	}
	return nil
}

// ledgerRoom is a room as the account of its blobs sees it.
type ledgerRoom struct{ *roomBlobs }

func (r ledgerRoom) Members() *roles.State { return r.driver.Unlocked().Presence.Members() }

func (r ledgerRoom) Stored(m roles.Member) int64 { return r.durable.Stored(m) }

func (r ledgerRoom) Links(begin func(), visit func(blob.ID, roles.Member)) error {
	snap := driver.Query(r.driver, func(e *engine.Engine) *state.Snapshot {
		begin()
		return e.Commits.Snapshot()
	})
	defer snap.Release()
	return snap.Links(func(id blob.ID, writer roles.Member) bool {
		visit(id, writer)
		return true
	})
}

// Evict leaves the blobs alone while a save or a collection is reading them.
func (r ledgerRoom) Evict(id blob.ID) bool {
	if !r.collector.running.TryLock() {
		return false
	}
	defer r.collector.running.Unlock()
	return r.Remove(id)
}

// prefetchRoom passes over the blobs that have lost their link while they waited their turn.
type prefetchRoom struct{ *roomBlobs }

func (r prefetchRoom) Fetch(ctx context.Context, id blob.ID) error {
	if r.ledger.Unlinked(id) {
		return nil
	}
	return r.roomBlobs.Fetch(ctx, id)
}
