package antientropy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// Membership entries are kept for ever, and any member may sign some kinds. What
// one honest node has taken every other must, so an entry is refused only when its
// signer brings it, having signed more than an honest node would. Otherwise it is slowed.

const (
	entryGroup = 256 // entries that are stored together
	// maxHandshakeEntries bounds the bytes of membership taken during one handshake.
	maxHandshakeEntries = 256 << 20
)

// storeEntries stores the entries that a peer has sent, at the rate that it is allowed.
func (s *Syncer) storeEntries(ctx context.Context, from roles.Member, entries []*roles.Entry) error {
	role, payer := s.room.Members().Role(from), from
	if role >= routes.Mod {
		return s.store.Store(ctx, entries, nil)
	}
	if role == routes.None { // identities cost nothing, so all strangers have one rate limit
		payer = roles.Member{}
	}
	for group := range slices.Chunk(entries, entryGroup) {
		s.room.Limiter.Wait(ctx, payer, link.Entries, func() {})
		before := s.room.Members()
		if err := before.CheckQuota(from, group); err != nil {
			return err
		}
		err := s.store.Store(ctx, group, nil)
		added := min(max(s.room.Members().Len()-before.Len(), 0), len(group))
		s.room.Limiter.Charge(payer, link.Entries, time.Duration(added)*link.EntryCost)
		if err != nil {
			return err
		}
	}
	return nil
}

// TakeProof stores the entries by which a stranger shows that it is a member.
func (s *Syncer) TakeProof(stream *wire.Stream, from roles.Member) error {
	return PullEntries(stream, func(pull *reconcile.EntryPull, entries []*roles.Entry) error {
		if err := s.storeEntries(s.room.Tasks.Ctx, from, entries); err != nil {
			return err
		}
		return pull.CheckPages(s.room.Members())
	})
}

// PullEntries takes all of a peer's membership entries, during a handshake.
func PullEntries(s *wire.Stream, store func(*reconcile.EntryPull, []*roles.Entry) error) error {
	var pull reconcile.EntryPull
	for size := 0; size < maxHandshakeEntries; {
		var r reconcile.Reply
		s.Within(wire.RoundTimeout)
		if err := errors.Join(s.Send(pull.Request), s.Receive(wire.MaxReply, &r)); err != nil {
			return err
		}
		entries, err := pull.Step(r)
		if err == nil {
			err = store(&pull, entries)
		}
		if err != nil || r.Next == nil {
			return err
		}
		for _, record := range r.Records {
			size += len(record)
		}
	}
	return roles.TooLarge.Errorf("the room's membership is over %d MiB", maxHandshakeEntries>>20)
}

// ServeEntries is the other side of PullEntries.
func ServeEntries(s *wire.Stream, members *roles.State) error {
	for {
		var req reconcile.EntriesRequest
		s.Within(wire.RoundTimeout)
		if err := s.Receive(wire.MaxRequest, &req); err != nil {
			return err
		}
		r, err := reconcile.AnswerEntries(members, req)
		if err == nil {
			err = s.Send(r)
		}
		if err != nil || r.Next == nil {
			return err
		}
	}
}
