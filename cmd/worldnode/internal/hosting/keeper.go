package hosting

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/pause"
)

const (
	// maxKeepers leaves the rest of a node's views for games and commands.
	maxKeepers = 192
	// keeperHeadStart is how long readiness waits for maps to be entered.
	keeperHeadStart = 150 * time.Millisecond
	keeperRetry     = time.Second
)

// Keepers are views that stay in maps, because a kept realtime key lasts
// only while some member is in its map.
type Keepers struct {
	Log     *slog.Logger
	running sync.WaitGroup
}

// CheckKeepers refuses more maps than can be kept.
func CheckKeepers(rooms, maps int) error {
	if n := max(rooms, 1) * maps; n > maxKeepers {
		return node.ErrTooLarge.Errorf("--map comes to %d maps over all the rooms, and the limit is %d; name fewer", n, maxKeepers)
	}
	return nil
}

// Start keeps a view in each map of each room until ctx ends. A room that is
// still arriving is entered when it has.
func (k *Keepers) Start(ctx context.Context, n *node.Node, rooms []Room, maps []string) error {
	if err := CheckKeepers(len(rooms), len(maps)); err != nil {
		return err
	}
	entered := make(chan struct{}, len(rooms)*len(maps))
	for _, h := range rooms {
		for _, mapID := range maps {
			view, err := n.NewView(node.ViewOptions{Tool: true})
			if err != nil {
				return err
			}
			k.running.Go(func() {
				defer view.Close()
				k.keep(ctx, view, h.Held, mapID, entered)
			})
		}
	}
	timeout := time.After(keeperHeadStart)
	for range cap(entered) {
		select {
		case <-entered:
		case <-timeout:
			return nil
		}
	}
	return nil
}

func (k *Keepers) keep(ctx context.Context, view *node.View, room *node.Room, mapID string, entered chan<- struct{}) {
	for first := true; ; first = false {
		err := view.EnterRoom(ctx, room)
		if err == nil {
			err = view.EnterMap(ctx, mapID)
		}
		if err == nil {
			break
		}
		if ctx.Err() != nil || errors.Is(err, node.ErrNoRoom) {
			return
		}
		if first {
			k.Log.Warn("a map cannot be entered yet; still trying", "room", room.ID(), "room_name", room.Name(), "map", mapID, "err", err)
		}
		if pause.For(ctx, keeperRetry) != nil {
			return
		}
	}
	entered <- struct{}{}
	for {
		if _, err := view.Next(ctx); err != nil {
			return
		}
	}
}

// Wait returns once the views have closed.
func (k *Keepers) Wait() { k.running.Wait() }
