package engine

import (
	"slices"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/secret"
)

// This file is where one part's news becomes another's input.

// keyspaceRoom is an engine as its keyspace sees it.
type keyspaceRoom struct{ *Engine }

func (e keyspaceRoom) Watched() bool { return !e.Views.Empty() }

func (e keyspaceRoom) Show(changes []keyspace.Change) {
	for v := range e.Views.All() {
		if v.Show(changes) {
			e.pacer.note(v)
		}
	}
}

func (e keyspaceRoom) Changed(changes []state.Change) {
	e.out.Changed = append(e.out.Changed, changes)
	if len(changes) > 0 && changes[0].After.Channel == routes.Realtime { // all are of one channel
		e.kept.edition++
	}
}

func (e keyspaceRoom) Reject(writer roles.Member, rejected event.Rejected) {
	for _, game := range e.Views.GamesOf(writer, "") {
		game.Events.Notice(rejected)
	}
}

func (e keyspaceRoom) Keeper(id uint64, writer roles.Member, scope string) *keyspace.Session {
	if v := e.Views.Find(id); v != nil {
		return v.Session
	}
	if games := e.Views.GamesOf(writer, scope); games != nil {
		return games[0].Session
	}
	return e.Own
}

// principal is a member that writes through this node, by way of a view or of none.
type principal struct {
	engine  *Engine
	member  roles.Member
	guest   *roles.Identity // nil for the node's own member
	keyring *secret.Keyring
	view    *view.View
}

func (p *principal) Identity() (roles.Member, *roles.Identity) { return p.member, p.guest }

func (p *principal) Keyring() *secret.Keyring { return p.keyring }

func (p *principal) Writer(route routes.Route, scope string) (roles.Writer, error) {
	presence := p.engine.Presence
	info := presence.Members().Members[p.member]
	if presence.Role() == routes.None || info.Role == routes.None {
		return roles.Writer{}, presence.CheckFor(p.member)
	}
	return roles.Writer{ID: info.ID, Role: info.Role, Simulator: p.simulates(scope) || route.Person != info.ID && p.simulatesPlayer(route.Person)}, nil
}

func (p *principal) simulates(scope string) bool {
	return p.view != nil && p.view.Game && p.engine.Leadership.LocalSimulator(scope) == p.member
}

// simulatesPlayer reports whether the view is the simulator of a map that the member with some id is in.
func (p *principal) simulatesPlayer(id string) bool {
	if id == "" || p.view == nil || !p.simulates(p.view.Map) {
		return false
	}
	player, err := roles.ParseMember(id)
	e, here := p.engine, p.view.Map
	return err == nil && (slices.Contains(e.Leadership.Elections.MapsOf(player), here) || e.Presence.GuestPlaysIn(player, here) || e.Views.GamesOf(player, here) != nil)
}

// authorityRoom is an engine as its leadership sees it.
type authorityRoom struct {
	engine *Engine
	*effects
}

func (r authorityRoom) LeadersChanged(scope string, was, is event.AuthorityChanged, takesPart bool) {
	e := r.engine
	if takesPart && scope != "" {
		e.Maps.follow(scope) // a host has no view there
	}
	e.Realtime.SetAuthority(e.cfg.Now(), scope, e.Leadership.Leaders(scope).Authority)
	e.Keys.ShowRealtime()
	switch {
	case is.Member == was.Member:
	case scope == "":
		e.Clock.followAuthority()
	case is.Member == e.Presence.ID && !e.cfg.Dedicated: // it is to serve the map's chunks, and a host has them anyway
		r.Rescan = true
	}
	if is != was && is.Term != 0 {
		r.News = append(r.News, is)
	}
}

func (e *Engine) mapsChanged(opened bool) {
	e.outbox.scopes = true
	if !opened {
		e.kept.edition++
	}
	if opened && !e.Presence.FirstSync.Done() { // its pulls so far have left this map out
		e.catchUp.Forget()
	}
}
