package node

import (
	"context"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// Promote writes a realtime key's value durably. Later writes to the key are
// durable too, until it is demoted or erased.
func (v *View) Promote(ctx context.Context, key string) error {
	return v.changeChannel(ctx, key, routes.Durable, func(_ *Room, k keyState) (p plan, err error) {
		p.add(k, state.Write{Key: key, Value: k.current.Value, Version: k.nextVersion(v.node)})
		return p, nil
	})
}

// Demote erases a durable key from the log, and sends its value realtime. The
// key then lasts for as long as any member is in its map.
func (v *View) Demote(ctx context.Context, key string) error {
	return v.changeChannel(ctx, key, routes.Realtime, func(r *Room, k keyState) (p plan, err error) {
		p.add(k, state.Write{Key: key, Version: k.nextVersion(v.node)})
		p.then = func() error {
			_, tombstone, err := r.durableBeside(k.route, k.scope, key)
			if err != nil {
				return err
			}
			return r.setLive(state.LiveWrite{Map: k.scope, Key: key, Value: k.current.Value, Version: tombstone + 1, Kept: true})
		}
		return p, r.live.CheckFits(k.scope, key, k.current.Value)
	})
}

// changeChannel does nothing to a key whose value is on that channel already.
func (v *View) changeChannel(ctx context.Context, key string, to routes.Channel, decide func(*Room, keyState) (plan, error)) error {
	if err := roles.CheckKey(key); err != nil {
		return v.refuse(key, err).err
	}
	v.calls.Lock()
	defer v.calls.Unlock()
	if err := v.catchUp(ctx); err != nil {
		return err
	}
	pending := v.writeInTurn(ctx, func(at place) (plan, error) {
		r := at.room
		k, err := r.look(at.mapID, key)
		if err == nil {
			err = r.gate(v, k, routes.Both)
		}
		if err == nil && !k.route.Movable() {
			err = ErrInvalid.Errorf("%q is on a `both` row, so it is always on both channels", key)
		}
		if err == nil {
			k.current, err = r.get(at.mapID, key)
		}
		switch {
		case err != nil:
			return plan{key: key}, err
		case k.current.Value == nil:
			return plan{key: key}, ErrNotFound.Errorf("%q has no value; set it first", key)
		case k.current.Channel == to:
			return plan{}, nil
		}
		p, err := decide(r, k)
		p.key = key
		return p, err
	})
	<-pending.done // later calls go by the new channel
	return pending.err
}
