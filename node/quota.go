package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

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

// checkQuota refuses a blob that a member could not link to.
func (b *roomBlobs) checkQuota(of roles.Member, id blob.ID) error {
	members := b.driver.Unlocked().Presence.Members()
	allowance, bound := state.AllowanceOf(members, of)
	stored := b.durable.Stored
	if !bound || allowance.Usage(stored).Plus(b.Used()).Within(allowance.Quota) {
		return nil
	}
	linked, more := b.ledger.Linked(), b.ledger.Change(of, map[blob.ID]int{id: 1})
	used := allowance.Usage(func(m roles.Member) int64 { return stored(m) + linked[m] })
	if more > 0 && !used.Plus(more).Within(allowance.Quota) {
		return allowance.Refuse(members, used, more)
	}
	return nil
}

// putFor stores a guest's blob. Until a value links to it, it is on the guest's account as one fetched from a member would be.
func (b *roomBlobs) putFor(guest roles.Member, content io.Reader) (Blob, error) {
	limit := int64(MaxGuestBlobSize)
	if allowance, bound := state.AllowanceOf(b.driver.Unlocked().Presence.Members(), guest); bound {
		limit = min(limit, allowance.Quota)
	}
	id, size, err := b.Put(http.MaxBytesReader(nil, io.NopCloser(content), limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return Blob{}, ErrTooLarge.Errorf("the blob has more than %d bytes, which is the most that this guest may put; split it", limit)
	}
	if err == nil {
		err = cmp.Or(b.charge(guest, id, size), b.checkQuota(guest, id))
	}
	if err != nil {
		return Blob{}, err
	}
	return Blob{id.Link(), size}, nil
}

// chargeIfHeld does that for a guest's chunk, which may have been stored even though its link was refused.
func (b *roomBlobs) chargeIfHeld(guest roles.Member, data []byte) {
	id := blob.Hash(data)
	if size, held := b.Size(id); held {
		_ = b.charge(guest, id, size) // the log has judged the link by the same quota
	}
}

func (b *roomBlobs) charge(guest roles.Member, id blob.ID, size int64) error {
	done, err := b.ledger.Admit(id, size, guest)
	if err == nil {
		done()
	}
	return err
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
