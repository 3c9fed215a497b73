package node

import (
	"context"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/subscription"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/event"
)

// Focus is where a game's attention is, and how much of the world around that it wants.
type Focus struct {
	Position [3]float64
	// Near and Far are radii in chunks: 0 is the focus's own chunk, and 1 the 27
	// around it. Vertical, if not 0, caps both along y.
	Near, Far, Vertical int
	// PerTick, if not 0, is how many written chunks may be delivered before the next call.
	PerTick int

	// MaxActive caps the active entities; 0 means 80. Those that have one of
	// PinTags stay active whatever the cap; nil means "pinned".
	MaxActive int
	PinTags   []string
}

// Focus streams the chunks around a position, and starts to follow the room's
// entities. Call it whenever the player has moved, or every frame: it is cheap,
// and takes effect as Next is called. Entering a map or a room drops the focus.
func (v *View) Focus(ctx context.Context, f Focus) error {
	focus, err := subscription.Focus(f).Checked()
	if err != nil {
		return err
	}
	return v.step(ctx, func(_ *engine.Engine, stay *view.View) error {
		v.events.SetFocus(focus, stay.Read)
		return nil
	})
}

// Unfocus unloads every chunk. Entities stay registered.
func (v *View) Unfocus() { v.events.Unfocus() }

// Touch puts an entity first in line to be active, among those that are as near.
func (v *View) Touch(entity uint64) error { return v.events.Touch(entity) }

// Entities returns the view's entities, oldest first, as far as Next has come.
func (v *View) Entities() []event.Entity { return v.events.Entities() }

// StreamStatus is how a view's surroundings stand.
type StreamStatus struct {
	Near, Far int // chunks loaded, unwritten ones too
	Written   int // of those
	// Collision counts the chunks whose collision the view has, and Shapes what is in them.
	Collision, Shapes int
	// Backlog is 0 once Next has returned all that follows from the view's calls.
	// It includes Failed, the chunks that are waiting to be tried again.
	Backlog, Failed int
	// Builds is how often this node has built a chunk's collision for the room.
	Builds int64

	Entities, Placed, Active int
}

// StreamStatus returns how the view's surroundings stand.
func (v *View) StreamStatus() StreamStatus { return StreamStatus(v.events.Status()) }
