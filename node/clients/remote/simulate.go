package remote

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
)

// maxSimulated leaves the rest of a node's views for others. Players simulate any further maps themselves, if they may.
const maxSimulated = 128

// SimulateOptions says which room to simulate. The zero value suits a program that `worldnode host --exec` has started.
type SimulateOptions struct {
	Options
	// Find returns where the node is. Nil reads the status file in the folder $WORLDNODE_DATA.
	Find func() (Endpoint, error)
	// Room is an id or a name, by default $WORLDNODE_ROOM.
	Room string
	// Prefix is that of the keys to mirror in each map.
	Prefix string
	// OnNotification, if set, is as in WorldOptions. It gets a map's notifications, messages among them, for as long as that is being simulated.
	OnNotification func(*World, Notification)
}

// Logic is a game's rules for one map. w is in that map, and is its simulator. ctx ends once the last player has left or
// another has taken the part, and w is closed when both that and the function have ended. So one that has no loop may return at once.
type Logic func(ctx context.Context, w *World) error

// Simulate runs logic for each map of a room that a player is in. It returns when ctx ends, the node is lost or logic fails, once all of them have.
func Simulate(ctx context.Context, opts SimulateOptions, logic Logic) error {
	if opts.Find == nil {
		opts.Find = findByEnvironment
	}
	if opts.Room = cmp.Or(opts.Room, os.Getenv("WORLDNODE_ROOM")); opts.Room == "" {
		return errors.New("WORLDNODE_ROOM names no room; start this program with `worldnode host --exec`, or set Room")
	}
	at, err := opts.Find()
	if err != nil {
		return err
	}
	opts.Game = false
	control, err := dial(ctx, at, opts.Options, false)
	if err != nil {
		return err
	}
	defer control.Close()
	opts.Game = true
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error {
		return followOccupied(ctx, control, opts.Room, func(occupied context.Context, mapID string) {
			all.Go(func() error { return simulateMap(occupied, opts, mapID, logic) })
		})
	})
	return all.Wait()
}

func findByEnvironment() (Endpoint, error) {
	data := os.Getenv("WORLDNODE_DATA")
	if data == "" {
		return Endpoint{}, errors.New("WORLDNODE_DATA names no data folder; start this program with `worldnode host --exec`, or set Find")
	}
	return ReadStatus(filepath.Join(data, "status.json"))
}

// followOccupied calls start for each map that a player enters, with a context that ends when the last has left.
func followOccupied(ctx context.Context, c *Client, room string, start func(context.Context, string)) error {
	running := map[string]context.CancelFunc{}
	for params := (fields{"room": room}); ; {
		var occupied struct {
			Maps []string `json:"maps"`
		}
		if err := c.Call(ctx, "map.occupied", params, &occupied); err != nil {
			return err
		}
		params["known"] = append([]string{}, occupied.Maps...)
		for mapID, stop := range running {
			if !slices.Contains(occupied.Maps, mapID) {
				stop()
				delete(running, mapID)
			}
		}
		for _, mapID := range occupied.Maps {
			if running[mapID] == nil && len(running) < maxSimulated {
				var played context.Context
				played, running[mapID] = context.WithCancel(ctx)
				start(played, mapID)
			}
		}
	}
}

// simulateMap gives each stint as the map's simulator a new World, so that nothing of the last one lingers.
func simulateMap(ctx context.Context, opts SimulateOptions, mapID string, logic Logic) error {
	for ctx.Err() == nil {
		if err := stint(ctx, opts, mapID, logic); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// stint waits in a map until it is the simulator, and runs logic for as long as it stays so.
func stint(ctx context.Context, opts SimulateOptions, mapID string, logic Logic) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	var w *World
	var self string
	appointed := make(chan struct{})
	simulating := false
	// No notification comes before the view enters a room, so w and self are set by then.
	w, err := Connect(ctx, WorldOptions{Options: opts.Options, Find: opts.Find, Prefix: opts.Prefix, OnNotification: func(n Notification) {
		var leaders sceneAuthority
		if n.Method == "authority.changed" && n.Decode(&leaders) == nil && leaders.Map == mapID {
			switch ours := leaders.Simulator == self; {
			case ours && !simulating:
				simulating = true
				close(appointed)
			case !ours && simulating:
				end()
			}
		}
		if simulating && ctx.Err() == nil && opts.OnNotification != nil {
			opts.OnNotification(w, n)
		}
	}})
	if err != nil {
		return err
	}
	defer w.Close()
	client, err := w.Client()
	if err != nil {
		return err
	}
	self = client.Member()
	var place Place
	if err = w.Call(ctx, "room.enter", fields{"room": opts.Room}, &place); err == nil && place.Map != mapID {
		err = w.Call(ctx, "map.enter", fields{"map": mapID}, nil)
	}
	if err == nil {
		select {
		case <-appointed:
			err = logic(ctx, w)
		case <-ctx.Done():
		}
	}
	if err != nil && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	return nil
}
