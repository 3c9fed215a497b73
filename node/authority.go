package node

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
)

// This file connects a room to its elections. The unexported methods of Room
// are called with r.mu held.

const (
	// officeTimeout bounds a move's wait for an election. One that ends later is told as an event.
	officeTimeout = 750 * time.Millisecond
	lookTimeout   = 500 * time.Millisecond
)

// Authority is who serves a room or one of its maps.
type Authority struct {
	Map string // "" for the room
	// Member serves chunks and grants claims, and Simulator runs the bots. Either is "" if there is none.
	Member, Simulator string
	// Term rises with each new Member.
	Term uint64
}

// Authority returns who serves a map, or with "" the room. A map that nobody is in has none.
func (r *Room) Authority(mapID string) Authority {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.authority(mapID)
}

// Authorities returns the room's authority, and then that of each map in whose election this node has a part.
func (r *Room) Authorities() (all []Authority) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, scope := range slices.Sorted(maps.Keys(r.offices)) {
		all = append(all, r.offices[scope])
	}
	return all
}

// SetWilling says whether this node may be elected, or be the simulator. Saying
// no hands over whatever it serves at once.
func (n *Node) SetWilling(willing bool) {
	n.unwilling.Store(!willing)
	for _, r := range n.Rooms() {
		r.mu.Lock()
		r.stand(nil)
		r.mu.Unlock()
	}
}

func (r *Room) office(scope string) election.Leaders {
	o, _ := r.elections.Leaders(scope)
	return o
}

func (r *Room) authority(scope string) Authority {
	o := r.office(scope)
	return Authority{Map: scope, Member: r.idOf(o.Authority), Simulator: r.idOf(o.Simulator), Term: o.Term}
}

// simulates reports whether a view, if there is one, passes a scope's authority rows.
func (r *Room) simulates(v *View, scope string) bool {
	return v != nil && v.game && r.offices[scope].Simulator == r.node.id
}

// stand gives the elections this node's place and standing. A view that has
// just moved is left out of the news, because it is about to be briefed.
func (r *Room) stand(moved *View) {
	self := election.Self{
		Able:      !r.resigned && !r.notes.Joining && !r.notes.Banned && !r.node.unwilling.Load(),
		Dedicated: r.node.dedicated, Behind: r.behind, Starting: r.starting, Scopes: map[string]bool{}, Looking: map[string]bool{},
	}
	for mapID := range r.looking {
		self.Looking[mapID] = true
	}
	for v := range r.views {
		for _, scope := range [...]string{"", v.Map()} {
			self.Scopes[scope] = self.Scopes[scope] || v.game
		}
	}
	r.elections.SetSelf(self)
	r.elect(moved)
}

// elect acts on whatever the elections have been told.
func (r *Room) elect(moved *View) {
	out := r.elections.Step()
	if out.State != nil && r.mesh != nil {
		r.mesh.Declare(out.State)
	}
	for _, scope := range out.Leaders {
		r.officeChanged(scope, moved)
	}
	r.claimsChanged(out, moved)
	r.retryHeld()
	if out.State != nil || len(out.Leaders) > 0 {
		r.notifyWaiters()
	}
}

func (r *Room) officeChanged(scope string, moved *View) {
	office, seated := r.elections.Leaders(scope)
	was, is := r.offices[scope], r.authority(scope)
	if r.offices[scope] = is; !seated {
		delete(r.offices, scope)
	} else if scope != "" {
		r.openMap(scope) // a host has no view there
	}
	r.live.SetAuthority(r.node.now(), scope, office.Authority)
	r.showLive()
	if is.Member != was.Member && scope == "" {
		r.followClock()
	}
	if is.Member != was.Member && is.Member == r.node.id && scope != "" && !r.node.dedicated {
		r.hoard.WantAll()
	}
	if is != was && is.Term != 0 {
		r.logEvent(event.AuthorityChanged(is))
		r.tellScope(scope, event.AuthorityChanged(is), moved)
	}
}

func (r *Room) tellScope(scope string, e event.Event, except *View) {
	for v := range r.views {
		if v != except && (scope == "" || v.Map() == scope) {
			v.feed.Notice(e)
		}
	}
}

// arrive tells a view that has just moved who serves its new scopes and who
// holds what there, and gives any election that it has caused a moment to end.
func (r *Room) arrive(ctx context.Context, v *View, scopes ...string) {
	r.lookAround(v)
	for _, scope := range scopes {
		if a := r.offices[scope]; a.Member != "" {
			v.feed.Notice(event.AuthorityChanged(a))
		}
		for _, h := range r.elections.Holdings(scope) {
			v.feed.Notice(event.ClaimChanged(r.claimOf(h)))
		}
	}
	// The view has moved whatever comes of this.
	_ = r.await(ctx, officeTimeout, func() bool { return !slices.ContainsFunc(scopes, r.elections.Pending) })
}

// lookAround stands in a view's new map. If that seems to have no authority,
// this node takes it only once every member has answered, and so said where it is.
func (r *Room) lookAround(v *View) {
	mapID := v.Map()
	if len(r.peers) == 0 || !r.office(mapID).Vacant() {
		r.stand(v)
		return
	}
	r.looking[mapID] += len(r.peers)
	r.stand(v)
	answered := func(moved *View) {
		if r.looking[mapID]--; r.looking[mapID] == 0 {
			delete(r.looking, mapID)
			r.stand(moved)
		}
	}
	for peer := range r.peers {
		if r.mesh.Call(peer, rpc.Request{Ping: true}, lookTimeout, func(rpc.Response, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			answered(nil)
		}) != nil {
			answered(v)
		}
	}
}

func (p replica) Hear(from roles.Member, s election.State, clock int64) {
	r := p.room
	if s.Candidacies[""].Term > 0 {
		r.clock.Guess(r.node.now(), clock) // before this node can be elected
	}
	defer r.unlockFor(from, replicate.RPCClass, r.lockFor())
	r.elections.Hear(from, s)
	if r.node.dedicated {
		r.followOccupied(s)
	}
	r.elect(nil)
}

func (p replica) Tick(heard map[roles.Member]bool) bool {
	r := p.room
	r.mu.Lock()
	defer r.mu.Unlock()
	r.causes.Tick()
	r.causes.messages.Tick()
	r.causes.digests.Tick()
	restless := r.elections.Tick(heard)
	r.elect(nil)
	return restless || !r.causes.messages.Empty() || !r.causes.digests.Empty()
}

func (p replica) Catching(starting, behind bool) {
	r := p.room
	r.mu.Lock()
	defer r.mu.Unlock()
	r.starting, r.behind = starting, behind
	r.stand(nil)
}
