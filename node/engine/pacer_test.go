package engine_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/subscription"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

func (r *room) enterAsGuest() *view.View {
	guest, invite, ctx := roles.NewIdentity([32]byte{2}), roles.Ticket{Room: r.Presence.Members().Room}, context.Background()
	r.Commits.Add(&commitq.Job{Apply: func(u *state.Update) error {
		must(u.Change(roles.Change{Kind: roles.Invite, Key: invite.Key(), Role: routes.Peer}))
		must(u.Change(*must(u.Members().Admission(ana.Member(), guest.Member(), invite.ApplyAsGuest(guest, "", ana.Member()), epoch))))
		return nil
	}})
	r.sync()
	r.views++
	id := r.views
	events := subscription.New(ctx, func(use func(*subscription.Room, *keyspace.Reading)) { r.Read(id, use) }, subscription.GuestLimits)
	must(events.Watch("", false))
	r.Load(ctx, "cave", func(_ string, err error) { must(0, err) })
	return r.Enter(ctx, engine.Entrant{ID: id, Game: true, Principal: guest.Member(), Guest: guest, Events: events}, "cave", func(error) {})
}

// told returns the keys of each change that is waiting, run together.
func told(v *view.View) (all []string) {
	over, cancel := context.WithCancel(context.Background())
	cancel()
	for e, err := v.Events.Next(over); err == nil; e, err = v.Events.Next(over) {
		if changed, is := e.(event.Changed); is && !changed.Snapshot {
			keys := ""
			for _, c := range changed.Changes {
				keys += c.Key + c.Value.String()
			}
			all = append(all, keys)
		}
	}
	return all
}

func TestAGuestsRealtimeChangesLeaveInRoundsAndInOrder(t *testing.T) {
	r := newRoom(engine.Record{})
	own, guest := r.enter(), r.enterAsGuest()
	const interval = 20 * time.Millisecond
	r.PaceGuests(interval)
	r.uptime = time.Minute
	r.Flush()
	told(guest)
	write := func(key string, n byte) engine.Effects {
		must(0, set(own, key, n))
		return r.Flush()
	}
	if out := write("a", 1); out.WakeAt != 0 {
		t.Errorf("the first change after a pause waits until %v", out.WakeAt)
	}
	told(guest)
	if out := write("a", 2); out.WakeAt != r.uptime+interval {
		t.Errorf("the next round is at %v", out.WakeAt)
	}
	write("b", 1)
	write("a", 3)
	write("state:c", 1)
	r.sync()
	write("d", 1)
	if got, want := told(guest), []string{"a2b1", "a3", "state:c1", "d1"}; !slices.Equal(got, want) {
		t.Errorf("it is told %q, want %q", got, want)
	}
}
