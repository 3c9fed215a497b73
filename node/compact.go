package node

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

var toCompact = right{routes.Owner, "compacting the room"}

// Compact restates all that the room holds in a checkpoint, so that every member can drop the commits behind it.
// It changes no value, and gives up undo for every write so far. It needs the owner, and returns when this
// node has dropped those commits. Other writes go on meanwhile. If ctx ends first, the compaction goes on.
func (r *Room) Compact(ctx context.Context) error {
	m := r.moderator
	if err := m.syncFirst(ctx, toCompact); err != nil {
		return err
	}
	if err := m.driver.Await(ctx, func(e *engine.Engine, done func(error)) { e.Arrivals.Room(ctx, done) }); err != nil {
		return err
	}
	return m.driver.Await(ctx, func(e *engine.Engine, done func(error)) { e.Chores.Compact(ctx, done) })
}

// letGo follows the owner's undo of a banned member with a checkpoint of the undo's writes, so that nobody has to keep what they replace.
// What a mod has undone is left to the owner's regular compaction: until then, that mod can be undone in turn.
func (m *moderator) letGo(ctx context.Context, undone roles.Member, began time.Time) {
	if members := m.presence.Members(); members.Role(m.presence.Self) != routes.Owner || members.Role(undone) != routes.None {
		return
	}
	// The undo stands whether or not this can start.
	_ = m.driver.Await(ctx, func(e *engine.Engine, done func(error)) {
		e.Chores.Start(state.Compaction{KeepRecent: true, OwnSince: began}, done)
	})
}
