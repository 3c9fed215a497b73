package authority

import (
	"cmp"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// releaseTimeout bounds the wait for the authority to confirm that it has heard of a release.
const releaseTimeout = 2 * time.Second

// maxGuestClaims bounds one guest's part of its host's claims.
const maxGuestClaims = 64

// Claims is the locks that this node's views hold or have asked for. The elections know only
// which member holds a name, and Claims knows which of this member's views that is.
type Claims struct {
	elections *election.Elections
	room      Room
	presence  *presence.Presence
	views     *view.Set
	own       map[election.Name]*claim
}

// Decided takes the answer to a claim: the name and its holder, and an error unless that is the view which asked.
type Decided func(event.ClaimChanged, error)

type claim struct {
	view    *view.View
	waiting Decided // nil once the name is granted
	age     int     // ticks for which it has waited
}

// Ask has the authority asked for a name on a view's behalf. Unless it returns an error, it calls done once.
func (c *Claims) Ask(v *view.View, n election.Name, done Decided) error {
	if err := c.presence.CheckFor(v.Member); err != nil {
		return err
	}
	ours := event.ClaimChanged{Map: n.Scope, Name: n.Name, Holder: c.presence.IDOf(v.Member)}
	if err := c.checkRole(v, n); err != nil {
		return err
	}
	switch held := c.own[n]; {
	case held == nil:
		if v.IsGuest() && c.countOf(v.Member) >= maxGuestClaims {
			return roles.TooLarge.Errorf("a guest may hold %d claims; release some", maxGuestClaims)
		}
		if err := c.elections.Claims().Ask(n, v.Guest()); err != nil {
			return err
		}
		c.own[n] = &claim{view: v, waiting: done}
	case held.view.Member != v.Member:
		theirs := c.describe(c.elections.Claims().Holding(n))
		theirs.Holder = cmp.Or(theirs.Holder, c.presence.IDOf(held.view.Member)) // who has asked first
		done(theirs, roles.Taken.Errorf("%q is held by %s", n.Name, theirs.Holder))
	case held.view != v:
		done(ours, roles.Taken.Errorf("%q is held by another game on this node", n.Name))
	case held.waiting == nil:
		done(ours, nil)
	default: // it has asked twice, and both get the one answer
		first := held.waiting
		held.waiting = func(answer event.ClaimChanged, err error) {
			first(answer, err)
			done(answer, err)
		}
	}
	return nil
}

func (c *Claims) countOf(m roles.Member) (count int) {
	for _, held := range c.own {
		if held.view.Member == m {
			count++
		}
	}
	return count
}

func (c *Claims) checkRole(v *view.View, n election.Name) error {
	role := c.presence.Role()
	if v.IsGuest() {
		if role < routes.Peer {
			return roles.Forbidden.Errorf("claiming %q needs a host with the role %s, and yours is %s", n.Name, routes.Peer, role)
		}
		role = c.presence.Members().Role(v.Member)
	}
	if role < routes.Peer {
		return roles.Forbidden.Errorf("claiming %q needs the role %s, and yours is %s", n.Name, routes.Peer, role)
	}
	return nil
}

// Release frees a name, and tells done whether the view held it or had asked for it.
// That is once the authority knows, so that any claim made afterwards finds it free.
func (c *Claims) Release(v *view.View, name string, done func(held bool)) {
	for _, scope := range [...]string{v.Map, ""} {
		n := election.Name{Scope: scope, Name: name}
		if held := c.own[n]; held == nil || held.view != v {
			continue
		}
		c.drop(n)
		if authority, _ := c.elections.Decider(); c.presence.Online(authority) {
			c.room.Call(authority, rpc.Request{Ping: true}, releaseTimeout, func(rpc.Response, error) { done(true) })
		} else {
			done(true)
		}
		return
	}
	done(false)
}

// ReleaseAll frees what a view holds in a scope.
func (c *Claims) ReleaseAll(v *view.View, scope string) {
	var names []string
	for n, held := range c.own {
		if held.view == v && n.Scope == scope {
			names = append(names, n.Name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		c.drop(election.Name{Scope: scope, Name: name})
	}
}

func (c *Claims) drop(n election.Name) {
	if done := c.own[n].waiting; done != nil {
		done(event.ClaimChanged{}, roles.NotReady.Errorf("%q was released, or its view left, before the authority had answered", n.Name))
	}
	delete(c.own, n)
	c.elections.Claims().Drop(n)
}

// expire fails the claims that have waited for as long as they may, or whose member has lost the right to them meanwhile.
func (c *Claims) expire(overdue func(ticks int) error) {
	failure := func(n election.Name) error {
		if why := overdue(c.own[n].age); why != nil {
			return roles.Unreachable.Errorf("no authority answered the claim of %q: %w", n.Name, why)
		}
		return c.checkRole(c.own[n].view, n)
	}
	var names []election.Name
	for n, held := range c.own {
		if held.waiting != nil && failure(n) != nil {
			names = append(names, n)
		}
	}
	slices.SortFunc(names, func(a, b election.Name) int {
		return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Name, b.Name))
	})
	for _, n := range names {
		held := c.own[n]
		held.waiting(event.ClaimChanged{Map: n.Scope, Name: n.Name}, failure(n))
		held.waiting = nil
		c.drop(n)
	}
}

// In returns the names that any member holds in a scope.
func (c *Claims) In(scope string) (all []event.ClaimChanged) {
	for _, h := range c.elections.Claims().Holdings(scope) {
		all = append(all, c.describe(h))
	}
	return all
}

func (c *Claims) describe(h election.Holding) event.ClaimChanged {
	return event.ClaimChanged{Map: h.Scope, Name: h.Name.Name, Holder: c.presence.IDOf(cmp.Or(h.Guest, h.Holder))}
}

// apply tells views of the names that a step of the elections has moved, and answers the claims that it has decided.
func (c *Claims) apply(out election.Effects, moved *view.View) {
	self := c.presence.Self
	for _, h := range out.Holders {
		if held := c.own[h.Name]; held != nil && held.waiting == nil && h.Holder != self { // lost, across a partition
			delete(c.own, h.Name)
		}
		except := moved
		if h.Scope == "" && h.Holder == (roles.Member{}) {
			except = nil // on arriving it is told only of the names that are held
		}
		c.views.Tell(h.Scope, c.describe(h), except)
	}
	for _, h := range out.Decided {
		held, answer := c.own[h.Name], c.describe(h)
		var err error
		switch {
		case answer.Holder == "":
			err = roles.Unreachable.Errorf("no authority answered the claim of %q; try again when the room has one in reach", answer.Name)
		case h.Holder != self:
			err = roles.Taken.Errorf("%q is held by %s", answer.Name, answer.Holder)
		}
		held.waiting(answer, err)
		held.waiting = nil
		if err != nil {
			delete(c.own, h.Name)
		}
	}
}
