package node

import (
	"context"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/roles"
)

// EnterRoom moves the view to a room, and to the map that the room's key
// world:settings:current_map names, else "default". It drops all the view's
// realtime keys, and returns once every watch has a replacing snapshot queued.
// On an error the view stays where it was.
func (v *View) EnterRoom(ctx context.Context, r *Room) error {
	if r == nil || r.node != v.node {
		return ErrInvalid.Errorf("the room is not one of this view's node")
	}
	who := engine.Entrant{ID: v.id, Game: v.game, Principal: v.keyring.Member(), Keyring: v.keyring, Events: v.events}
	if v.guest != nil {
		if who.Guest = v.guest.identity; r.id != v.guest.credential.Room {
			return ErrForbidden.Errorf("a guest can enter only the room that its invite was for")
		}
	}
	err := v.move(ctx, func(ctx context.Context) error {
		who.Unwilling = v.unwilling
		mapID, err := r.load(ctx, "")
		if err != nil {
			return err
		}
		v.leaveLocked() // in a step of its own, so that no two rooms' locks are held at once
		return r.driver.Await(ctx, func(e *engine.Engine, done func(error)) {
			v.room.Store(r)
			v.stay = e.Enter(ctx, who, mapID, done)
		})
	})
	if err == nil && v.game && v.guest == nil {
		v.node.use(r)
	}
	return err
}

// EnterMap moves the view to a map of its room. It drops the view's map-scoped
// keys and keeps the room-wide ones, and returns once every watch has a
// replacing snapshot queued. Nothing on disk changes.
func (v *View) EnterMap(ctx context.Context, mapID string) error {
	if err := roles.CheckMap(mapID); err != nil {
		return err
	}
	return v.move(ctx, func(ctx context.Context) error {
		r := v.Room()
		if r == nil {
			return errNoRoom
		}
		if _, err := r.load(ctx, mapID); err != nil {
			return err
		}
		return r.driver.Await(ctx, func(e *engine.Engine, done func(error)) { e.EnterMap(ctx, v.stay, mapID, done) })
	})
}

// move runs a change of place in its turn, with a context that also ends when the view is closed.
func (v *View) move(ctx context.Context, change func(context.Context) error) error {
	ctx, stop := within(ctx, v.ctx, ErrClosed)
	defer stop()
	return v.inTurn(ctx, func() error { return change(ctx) })
}

func (v *View) leaveLocked() {
	if r := v.room.Load(); r != nil {
		r.driver.Do(func(e *engine.Engine) { e.Leave(v.stay) })
	}
}

// load is engine.Engine.Load. In Home it also copies the map's starter content.
func (r *Room) load(ctx context.Context, mapID string) (loaded string, err error) {
	err = r.driver.Await(ctx, func(e *engine.Engine, done func(error)) {
		e.Load(ctx, mapID, func(mapID string, err error) {
			loaded = mapID
			done(err)
		})
	})
	if err != nil || !r.home || !r.node.starter.HasFile() {
		return loaded, err
	}
	if err = r.node.plant(ctx, "", loaded); err != nil {
		r.driver.Do(func(e *engine.Engine) { e.Maps.Release(loaded) })
	}
	return loaded, err
}
