package driver

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/roles"
)

// AskTimeout bounds the wait for other members when a call needs what they hold.
const AskTimeout = 5 * time.Second

// Check returns why this node can do nothing in the room, or nil.
func (d *Driver) Check() error {
	return Query(d, func(e *engine.Engine) error { return e.Presence.Check() })
}

// Synced waits for the end of the first sync.
func (d *Driver) Synced(ctx context.Context) error {
	return d.Await(ctx, func(e *engine.Engine, done func(error)) { e.Arrivals.Room(ctx, done) })
}

// CatchUp is Synced, and then gets the commits and the realtime keys of the members
// in reach. It first gives the expected ones, whose set it takes over, a while to come in reach.
func (d *Driver) CatchUp(ctx context.Context, expected map[roles.Member]bool) error {
	if err := d.Synced(ctx); err != nil || d.Mesh == nil {
		return err
	}
	if err := d.Await(ctx, func(e *engine.Engine, done func(error)) { e.Arrivals.Members(ctx, expected, AskTimeout, done) }); err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	d.Mesh.Sync(asking)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return d.Await(ctx, func(e *engine.Engine, done func(error)) { e.Arrivals.Realtime(ctx, done) })
}
