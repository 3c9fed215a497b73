package engine

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/engine/subscription"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/secret"
	"github.com/worldnode/worldnode/state/value"
)

// A view moves in two inputs, and only while it is idle. Load waits until the map can be shown whole, and
// the view stays where it is meanwhile, and if that fails. Enter or EnterMap then moves it in one step.

const (
	// DefaultMap is where a view starts if the room names no other map.
	DefaultMap  = "default"
	startMapKey = "world:settings:current_map"

	// electionTimeout bounds a move's wait for an election. One that ends later is told as an event.
	electionTimeout = 750 * time.Millisecond
)

// Load holds a map, or with "" the one that views start in, and calls done with its id once it can be shown
// whole. Unless that gives an error, the hold passes to Enter or EnterMap, or is ended with Maps.Release.
func (e *Engine) Load(ctx context.Context, mapID string, done func(mapID string, err error)) {
	if e.kept.restoring {
		e.waits.Until(ctx, forever, func() bool { return !e.kept.restoring }, func(err error) {
			if err != nil {
				done(mapID, err)
				return
			}
			e.Load(ctx, mapID, done)
		})
		return
	}
	if mapID == "" {
		e.Arrivals.Scope(ctx, "", func(err error) {
			if err == nil {
				mapID, err = e.StartMap()
			}
			if err != nil {
				done("", err)
				return
			}
			e.Load(ctx, mapID, done)
		})
		return
	}
	e.Maps.Hold(mapID)
	e.Arrivals.Scope(ctx, mapID, func(err error) {
		if err != nil {
			e.Maps.Release(mapID)
		}
		done(mapID, err)
	})
}

// Entrant is a view that is about to enter the room.
type Entrant struct {
	ID        uint64 // not 0, and no other view's
	Game      bool
	Principal roles.Member    // for whom it acts
	Guest     *roles.Identity // that member's, if it is a guest
	Unwilling bool            // as in view.View
	Keyring   *secret.Keyring // that member's; it may be nil if the room never has a private row
	Events    *subscription.Queue
}

// Enter puts a view that has left its last room into a map that has been loaded. It calls
// done once any election that this causes has had a moment to end, or with the error that leaves it in no room.
func (e *Engine) Enter(ctx context.Context, who Entrant, mapID string, done func(error)) *view.View {
	v := &view.View{Game: who.Game, Unwilling: who.Unwilling, Events: who.Events}
	v.Session = e.Keys.NewSession(who.ID, &principal{engine: e, member: who.Principal, guest: who.Guest, keyring: who.Keyring, view: v}, mapID)
	v.Events.OpenWith(who.Keyring)
	if err := e.checkEntrant(v); err != nil {
		v.Left = true
		e.Maps.Release(mapID)
		v.Events.Move(subscription.Place{}, nil, true)
		done(err)
		return v
	}
	e.Views.Add(v)
	e.upkeep.untold = e.upkeep.untold || v.Game // each member's losses wait for a game of its own
	e.reviewFocus()
	e.show(v, true)
	e.arrive(ctx, v, done, "", mapID)
	return v
}

func (e *Engine) checkEntrant(v *view.View) error {
	switch {
	case e.Presence.Closed:
		return presence.ErrLeft
	case !v.IsGuest():
		return nil
	case e.Views.CountGuests() >= election.MaxStays:
		return roles.TooMany.Errorf("the host has its limit of %d guests in this room at once; try again when one has left", election.MaxStays)
	}
	return e.Presence.CheckFor(v.Member)
}

// EnterMap is Enter for a view that is in the room. It drops its keys and its claims in the map that it leaves.
func (e *Engine) EnterMap(ctx context.Context, v *view.View, mapID string, done func(error)) {
	if e.Presence.Closed || v.Left {
		e.Maps.Release(mapID)
		done(presence.ErrLeft)
		return
	}
	left := v.Map
	e.Maps.Release(left)
	v.Map = mapID
	e.SetFocus(v, nil)
	e.show(v, false)
	if mapID != left {
		e.withdraw(v, left)
	}
	e.arrive(ctx, v, done, mapID)
}

// Leave takes a view out of the room, with its realtime keys and its claims.
func (e *Engine) Leave(v *view.View) {
	if v.Left {
		return
	}
	e.Views.Remove(v)
	e.reviewFocus()
	e.Maps.Release(v.Map)
	e.withdraw(v, v.Map)
	e.withdraw(v, "")
	e.Leadership.Stand()
}

// show announces a view's new place, and queues its snapshots.
func (e *Engine) show(v *view.View, newRoom bool) {
	reading := v.Read()
	defer reading.Release()
	v.ForgetFar()
	v.Events.Move(subscription.Place{Room: e.place, Map: v.Map}, reading, newRoom)
}

func (e *Engine) withdraw(v *view.View, scope string) {
	e.Realtime.DropView(v.ID, scope)
	e.Keys.ShowRealtime()
	e.Leadership.Claims.ReleaseAll(v, scope)
}

func (e *Engine) arrive(ctx context.Context, v *view.View, done func(error), scopes ...string) {
	e.Leadership.Arrive(v, scopes)
	decided := func() bool { return !slices.ContainsFunc(scopes, e.Leadership.Pending) }
	e.waits.Until(ctx, electionTimeout, decided, func(error) { done(nil) }) // the view has moved, whatever comes of this
}

// Read serves the subscription.Reader of the view with some id.
func (e *Engine) Read(id uint64, use func(*subscription.Room, *keyspace.Reading)) {
	v := e.Views.Find(id)
	if v == nil { // it is between rooms, and will get snapshots in the next
		use(e.place, nil)
		return
	}
	reading := v.Read()
	defer reading.Release()
	use(e.place, reading)
}

// StartMap returns the map that a view starts in, as far as this node knows.
func (e *Engine) StartMap() (string, error) {
	if e.Presence.Closed {
		return DefaultMap, presence.ErrLeft
	}
	setting, _, err := e.Keys.Get("", startMapKey)
	return mapNamedBy(setting.Value), err
}

// mapNamedBy reads a map's id, or {path}, whose file name without its extension is the id.
func mapNamedBy(setting value.Value) string {
	var decoded any
	if setting == nil || setting.Decode(&decoded) != nil {
		return DefaultMap
	}
	id, _ := decoded.(string)
	if fields, ok := decoded.(map[string]any); ok {
		file, _ := fields["path"].(string)
		file = file[strings.LastIndexAny(file, `/\`)+1:]
		id = strings.TrimSuffix(file, path.Ext(file))
	}
	if roles.CheckMap(id) != nil {
		return DefaultMap
	}
	return id
}
