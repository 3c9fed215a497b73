package node

import (
	"context"
	"math"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/replicate/fanout"
)

// maxFocus bounds the coordinates and the radius of a realtime focus.
const maxFocus = 1e15

// FocusRealtime says which part of the world the view needs at the full rate. Other members then send a realtime key whose value
// is a position further away twice a second, and still send the value on which it comes to rest. Call it whenever the player has
// moved, or every frame: it is cheap, and waits for nothing. Entering a map or a room drops the focus.
func (v *View) FocusRealtime(_ context.Context, position [3]float64, radius float64) error {
	for _, n := range append(position[:], radius) {
		if !(math.Abs(n) <= maxFocus) || radius < 0 {
			return ErrInvalid.Errorf("the focus is at %v with a radius of %v; give numbers of at most %g, and no negative radius", position, radius, maxFocus)
		}
	}
	return v.setFocus(&fanout.Sphere{Centre: position, Radius: radius})
}

// UnfocusRealtime has every realtime key come at its full rate again, as they do at first.
func (v *View) UnfocusRealtime(context.Context) error { return v.setFocus(nil) }

func (v *View) setFocus(focus *fanout.Sphere) error {
	return v.stepNow(func(e *engine.Engine, stay *view.View) error {
		e.SetFocus(stay, focus)
		return nil
	})
}
