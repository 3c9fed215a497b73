// Package view holds the views that are in one room, and tells them things. It does no I/O.
package view

import (
	"iter"
	"slices"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/subscription"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/roles"
)

// View is one stay of a game or a tool in one room.
type View struct {
	*keyspace.Session
	Game   bool
	Events *subscription.Queue // which outlasts the stay
	Focus  *fanout.Sphere      // where it wants realtime keys at their full rate, or nil for everywhere
	Left   bool                // the stay is over
	// Unwilling keeps a guest's view from being the simulator.
	Unwilling bool

	far  farKeys
	busy bool // see TakeBusyGuests
}

// In reports whether the view is in a scope.
func (v *View) In(scope string) bool { return scope == "" || v.Map == scope }

// Set is the views of one room, in the order in which they entered. The zero value is ready, and it is not safe for concurrent use.
type Set struct{ views []*View }

// Add puts a view in the set.
func (s *Set) Add(v *View) { s.views = append(s.views, v) }

// Remove ends a view's stay. It may be called while All is being iterated.
func (s *Set) Remove(v *View) {
	v.Left = true
	s.views = slices.DeleteFunc(slices.Clone(s.views), func(other *View) bool { return other == v })
}

// All iterates over the views.
func (s *Set) All() iter.Seq[*View] { return slices.Values(s.views) }

// Find returns the view with some id, or nil.
func (s *Set) Find(id uint64) *View {
	if i := slices.IndexFunc(s.views, func(v *View) bool { return v.ID == id }); i >= 0 {
		return s.views[i]
	}
	return nil
}

// Empty reports whether there is none.
func (s *Set) Empty() bool { return len(s.views) == 0 }

// Loading reports whether any view has a snapshot yet to read.
func (s *Set) Loading() bool {
	return slices.ContainsFunc(s.views, func(v *View) bool { return v.Events.Loading() })
}

// Games returns the games in a scope, but for one view, which may be nil.
func (s *Set) Games(scope string, except *View) (games []*View) {
	for _, v := range s.views {
		if v.Game && v != except && v.In(scope) {
			games = append(games, v)
		}
	}
	return games
}

// GamesOf returns one member's games in a scope.
func (s *Set) GamesOf(m roles.Member, scope string) (games []*View) {
	for _, v := range s.views {
		if v.Game && v.Member == m && v.In(scope) {
			games = append(games, v)
		}
	}
	return games
}

// Players returns the members that have a game.
func (s *Set) Players() (members []roles.Member) {
	for _, v := range s.views {
		if v.Game && !slices.Contains(members, v.Member) {
			members = append(members, v.Member)
		}
	}
	return members
}

// CountGuests returns how many of the views are guests'.
func (s *Set) CountGuests() (count int) {
	for _, v := range s.views {
		if v.IsGuest() {
			count++
		}
	}
	return count
}

// TakeBusyGuests returns how many guests' views have been shown a realtime change since the last call.
func (s *Set) TakeBusyGuests() (count int) {
	for _, v := range s.views {
		if v.busy && v.IsGuest() {
			count++
		}
		v.busy = false
	}
	return count
}

// Tell queues an event for the views in a scope, but for one, which may be nil.
func (s *Set) Tell(scope string, e event.Event, except *View) {
	for _, v := range s.views {
		if v != except && v.In(scope) {
			v.Events.Notice(e)
		}
	}
}
