// Package authority connects a room's views to its leader elections and its claims. The rules are in package
// election. This package tells those where the node's views are, and tells the views what comes of it. It does no I/O.
package authority

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
)

// surveyTimeout is how long a member has to say where it is, before this node takes a map that seems empty.
const surveyTimeout = 500 * time.Millisecond

// How long a claim or a batch waits, in ticks of half a second.
const (
	decisionTicks = 40 // for a decider, which may first have to give up on its majority
	absentTicks   = 10 // for an authority that only other members can reach
	hostTicks     = 4  // for the host that the room's decisions are bound to
)

// longSleep is how long the others wait for a node before they go on without it.
const longSleep = 12 * time.Second

// Room is what the authority needs of the room around it.
type Room interface {
	// Declare sends every member this node's election state.
	Declare(*election.State)
	// Call makes an RPC, which arrives after whatever has been declared. done is called once, later.
	Call(to roles.Member, req rpc.Request, timeout time.Duration, done func(rpc.Response, error))
	// LeadersChanged is called before views hear of a scope's new leaders. It is
	// also called when this node takes up, or gives up, its part in the scope's election.
	LeadersChanged(scope string, was, is event.AuthorityChanged, takesPart bool)
}

// Leadership is this node's part in the elections of a room and its maps. It is not safe for concurrent use.
type Leadership struct {
	// Elections takes news of other members directly. Step acts on it.
	Elections *election.Elections
	Claims    Claims

	room     Room
	presence *presence.Presence
	views    *view.Set

	dedicated, willing, leaving, resigned bool
	ticked                                time.Time
	starting, behind                      bool                              // as in election.Self
	surveys                               map[string]int                    // answers awaited, for each scope in election.Self.Looking
	known                                 map[string]event.AuthorityChanged // as views know them, for each election in which this node takes part
	simulating                            map[string]roles.Member           // the simulators among those that are on this node
}

// Config is what a Leadership is made from.
type Config struct {
	Room     Room
	Presence *presence.Presence
	Views    *view.Set
	Commits  *causal.Tracker
	// Dedicated marks a host, and Starting a node that has members to call. Willing is as for SetWilling.
	Dedicated, Starting, Willing bool
}

// New returns the leadership of a node that has heard nobody. Stand must follow.
func New(cfg Config) *Leadership {
	elections := election.New(cfg.Presence.Members(), cfg.Commits)
	return &Leadership{
		Elections: elections, room: cfg.Room, presence: cfg.Presence, views: cfg.Views,
		Claims:    Claims{elections: elections, room: cfg.Room, presence: cfg.Presence, views: cfg.Views, own: map[election.Name]*claim{}},
		dedicated: cfg.Dedicated, willing: cfg.Willing, starting: cfg.Starting,
		surveys: map[string]int{}, known: map[string]event.AuthorityChanged{}, simulating: map[string]roles.Member{},
	}
}

// SetWilling says whether this node may be elected, or be the simulator.
func (l *Leadership) SetWilling(willing bool) {
	l.willing = willing
	l.Stand()
}

// Leave asks for this node to be taken off the voters. It keeps its leads until Resign.
func (l *Leadership) Leave() {
	l.leaving = true
	l.Stand()
}

// Resign is SetWilling(false), for good.
func (l *Leadership) Resign() {
	l.resigned = true
	l.Stand()
}

// SetCatchingUp says whether this node has yet to hear from the members in reach, and whether it lacks commits that they hold.
func (l *Leadership) SetCatchingUp(starting, behind bool) {
	// Catching up raises this node's rank. Another member may be standing on the strength of the old one, so this one asks first.
	if l.behind && !behind {
		for _, scope := range slices.Sorted(maps.Keys(l.known)) {
			l.surveyIfVacant(scope)
		}
	}
	l.starting, l.behind = starting, behind
	l.Stand()
}

// Starting reports the first of those.
func (l *Leadership) Starting() bool { return l.starting }

// Stand tells the elections how this node stands now. It must follow any change to its views or its presence.
func (l *Leadership) Stand() {
	whole := !l.resigned && l.presence.FirstSync.Done() && !l.presence.Banned
	self := election.Self{
		Able: l.willing && whole, Whole: whole, Leaving: l.leaving,
		Dedicated: l.dedicated, Behind: l.behind, Starting: l.starting, Scopes: map[string]bool{}, Looking: map[string]bool{},
		Simulators: map[string]roles.Member{},
	}
	for scope := range l.surveys {
		self.Looking[scope] = true
	}
	for v := range l.views.All() {
		for _, scope := range [...]string{"", v.Map} {
			l.offer(&self, scope, v)
		}
		if v.IsGuest() {
			self.Guests = append(self.Guests, election.Stay{Guest: v.Member, Map: v.Map, Game: v.Game})
		}
	}
	l.presence.SetStays(l.presence.Self, self.Guests)
	l.Elections.SetSelf(self)
}

// offer counts a view in a scope. The node's own game comes first as its simulator, then the guest that is that already, and then the earliest.
func (l *Leadership) offer(self *election.Self, scope string, v *view.View) {
	hasGame := self.Scopes[scope]
	able := v.Game && (!v.IsGuest() || !v.Unwilling && l.Elections.MaySimulate(l.presence.Self, v.Member))
	self.Scopes[scope] = hasGame || able
	switch _, byGuest := self.Simulators[scope]; {
	case !able:
	case !v.IsGuest():
		delete(self.Simulators, scope)
	case !hasGame || byGuest && l.LocalSimulator(scope) == v.Member:
		self.Simulators[scope] = v.Member
	}
}

// Step acts on whatever the elections have been told since the last one.
func (l *Leadership) Step() { l.step(nil) }

// step leaves a view that has just moved out of the news, because it is about to be told how things stand.
func (l *Leadership) step(moved *view.View) {
	out := l.Elections.Step()
	if out.State != nil {
		l.room.Declare(out.State)
	}
	for _, scope := range out.Leaders {
		leaders, takesPart := l.Elections.Leaders(scope)
		was, is := l.known[scope], l.Of(scope)
		if takesPart && leaders.Simulator == l.presence.Self {
			l.simulating[scope] = leaders.Simulating()
		} else {
			delete(l.simulating, scope)
		}
		if takesPart {
			l.known[scope] = is
		} else {
			delete(l.known, scope)
		}
		l.room.LeadersChanged(scope, was, is, takesPart)
		if is != was && is.Term != 0 {
			l.views.Tell(scope, is, moved)
		}
	}
	l.Claims.apply(out, moved)
	if !l.Elections.ExpectsDecider() {
		l.Claims.expire(l.Overdue)
	}
}

// Tick counts half a second. now is by the wall clock, which unlike the ticks goes on while the machine sleeps.
func (l *Leadership) Tick(now time.Time) {
	now = now.Round(0)
	if !l.ticked.IsZero() && now.Sub(l.ticked) > longSleep {
		l.Elections.Claims().DoubtGrants()
	}
	l.ticked = now
	for _, held := range l.Claims.own {
		held.age++
	}
	l.Claims.expire(l.Overdue)
}

// Overdue returns why a decision that has waited for some ticks is to be given up, or nil.
func (l *Leadership) Overdue(ticks int) error {
	candidate, host := l.Elections.Candidate(), l.presence.Members().DecidingHost
	away := candidate != (roles.Member{}) && !l.Elections.InReach(candidate)
	switch {
	case !l.Elections.ExpectsDecider():
		return errors.New("no member that is online may be elected; try again when one is")
	case away && candidate == host && ticks >= hostTicks:
		return fmt.Errorf("the room's decisions are bound to the host %s, which is away; try again when it is back, or have an admin set failover to \"any\"", l.presence.IDOf(host))
	case away && ticks >= absentTicks, ticks >= decisionTicks:
		return errors.New("the room's authority is out of reach; try again when the room has one in reach")
	}
	return nil
}

// Arrive stands for election where a view has just moved to, and tells it who leads its new scopes and who holds what there.
func (l *Leadership) Arrive(v *view.View, scopes []string) {
	l.surveyIfVacant(v.Map)
	l.Stand()
	l.step(v)
	for _, scope := range scopes {
		if leaders := l.known[scope]; leaders.Member != "" {
			v.Events.Notice(leaders)
		}
		for _, held := range l.Claims.In(scope) {
			v.Events.Notice(held)
		}
	}
}

// surveyIfVacant holds this node back from a scope that seems to have no authority until every member has answered a ping, and
// so has heard how this node stands and said how it does. Members who enter a map together then hold one election, not several.
func (l *Leadership) surveyIfVacant(scope string) {
	if !l.Leaders(scope).Vacant() {
		return
	}
	for _, peer := range l.presence.Peers() {
		l.surveys[scope]++
		l.room.Call(peer, rpc.Request{Ping: true}, surveyTimeout, func(rpc.Response, error) {
			l.surveys[scope]--
			if l.surveys[scope] == 0 {
				delete(l.surveys, scope)
				l.Stand()
			}
		})
	}
}

// Leaders returns who leads a scope, as far as this node knows.
func (l *Leadership) Leaders(scope string) election.Leaders {
	leaders, _ := l.Elections.Leaders(scope)
	return leaders
}

// Of is Leaders, as a view is told it.
func (l *Leadership) Of(scope string) event.AuthorityChanged {
	leaders := l.Leaders(scope)
	return event.AuthorityChanged{Map: scope, Member: l.presence.IDOf(leaders.Authority), Simulator: l.presence.IDOf(leaders.Simulating()), Term: leaders.Term}
}

// All returns the leaders of each scope in whose election this node takes part, the room's first.
func (l *Leadership) All() (all []event.AuthorityChanged) {
	for _, scope := range slices.Sorted(maps.Keys(l.known)) {
		all = append(all, l.known[scope])
	}
	return all
}

// TakesPart reports whether this node has a part in a scope's election.
func (l *Leadership) TakesPart(scope string) bool {
	_, takesPart := l.known[scope]
	return takesPart
}

// Serves reports whether this node is a scope's authority.
func (l *Leadership) Serves(scope string) bool { return l.known[scope].Member == l.presence.ID }

// Simulates reports whether this node is a scope's simulator, for itself or for a guest.
func (l *Leadership) Simulates(scope string) bool { return l.LocalSimulator(scope) != roles.Member{} }

// LocalSimulator returns the member for which it is that, or the zero Member.
func (l *Leadership) LocalSimulator(scope string) roles.Member { return l.simulating[scope] }

// Pending reports whether a scope is about to get an authority or a simulator that it lacks.
func (l *Leadership) Pending(scope string) bool { return l.Elections.Pending(scope) }
