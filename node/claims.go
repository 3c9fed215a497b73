package node

import (
	"context"
	"slices"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
)

// Claim is a name and the member that holds it, which is "" once it is free.
type Claim struct {
	Map          string // "" for a room-wide name
	Name, Holder string
}

// Claim asks the authority for a name that only one view can hold at a time. It
// is held until it is released or the view leaves. A name is scoped as a key of
// that spelling would be: by the map, or else by the room. If another has it the
// error is ErrTaken, and the result says who.
func (v *View) Claim(ctx context.Context, name string) (result *Later[Claim]) {
	if err := roles.CheckKey(name); err != nil {
		return failed[Claim](err)
	}
	result = newLater[Claim]()
	err := v.step(ctx, func(e *engine.Engine, stay *view.View) error {
		n := election.Name{Scope: e.Keys.Scope(stay.Map, name), Name: name}
		return e.Leadership.Claims.Ask(stay, n, func(answer event.ClaimChanged, err error) { result.settle(Claim(answer), err) })
	})
	if err != nil {
		return failed[Claim](err)
	}
	return result
}

// Release frees a name, and reports whether the view held it or had asked for
// it. It is done once the authority knows, so that any claim made afterwards finds it free.
func (v *View) Release(ctx context.Context, name string) *Later[bool] {
	result := newLater[bool]()
	err := v.step(ctx, func(e *engine.Engine, stay *view.View) error {
		e.Leadership.Claims.Release(stay, name, func(held bool) { result.settle(held, nil) })
		return nil
	})
	if err != nil {
		return failed[bool](err)
	}
	return result
}

// Claims returns the names that are held in the view's room, and then those in its map.
func (v *View) Claims(ctx context.Context) (all []Claim, err error) {
	err = v.step(ctx, func(e *engine.Engine, stay *view.View) error {
		for _, held := range slices.Concat(e.Leadership.Claims.In(""), e.Leadership.Claims.In(stay.Map)) {
			all = append(all, Claim(held))
		}
		return nil
	})
	return all, err
}
