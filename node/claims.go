package node

import (
	"context"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// Claim is a name and the member that holds it, which is "" once it is free.
type Claim struct {
	Map          string // "" for a room-wide name
	Name, Holder string
}

// claim is a name that one of this node's views holds, or has asked for.
type claim struct {
	view    *View
	result  *Later[Claim]
	granted bool
}

// Claim asks the authority for a name that only one view can hold at a time. It
// is held until it is released or the view leaves. A name is scoped as a key of
// that spelling would be: by the map, or else by the room. If another has it the
// error is ErrTaken, and the result says who.
func (v *View) Claim(ctx context.Context, name string) (result *Later[Claim]) {
	if err := roles.CheckKey(name); err != nil {
		return failed[Claim](err)
	}
	err := v.reading(ctx, func(at place) error {
		r := at.room
		_, scope := r.route(at.mapID, name)
		n := election.Name{Scope: scope, Name: name}
		switch role, held := r.me().Role, r.claims[n]; {
		case role == routes.None:
			return r.trouble()
		case role < routes.Peer:
			return ErrForbidden.Errorf("claiming %q needs the role %s, and yours is %s", name, routes.Peer, role)
		case held != nil && held.view == v:
			result = held.result
		case held != nil:
			result = newLater[Claim]().settle(Claim{scope, name, r.node.id}, ErrTaken.Errorf("%q is held by another game on this node", name))
		default:
			if err := r.elections.Ask(n); err != nil {
				return err
			}
			result = newLater[Claim]()
			r.claims[n] = &claim{view: v, result: result}
			r.elect(nil)
		}
		return nil
	})
	if err != nil {
		return failed[Claim](err)
	}
	return result
}

// Release frees a name, and reports whether the view held it or had asked for
// it. It is done once the authority knows, so that any claim made afterwards finds it free.
func (v *View) Release(ctx context.Context, name string) *Later[bool] {
	result := newLater[bool]()
	err := v.reading(ctx, func(at place) error {
		r := at.room
		for _, scope := range [...]string{at.mapID, ""} {
			n := election.Name{Scope: scope, Name: name}
			if c := r.claims[n]; c == nil || c.view != v {
				continue
			}
			r.dropClaim(n)
			r.elect(nil)
			known := func(rpc.Response, error) { result.settle(true, nil) }
			if to := r.elections.Decider(scope); !r.peers[to] || r.mesh.Call(to, rpc.Request{Ping: true}, pingTimeout, known) != nil {
				result.settle(true, nil)
			}
			return nil
		}
		result.settle(false, nil)
		return nil
	})
	if err != nil {
		return failed[bool](err)
	}
	return result
}

// Claims returns the names that are held in the view's room, and then those in its map.
func (v *View) Claims(ctx context.Context) (all []Claim, err error) {
	err = v.reading(ctx, func(at place) error {
		for _, scope := range [...]string{"", at.mapID} {
			for _, h := range at.room.elections.Holdings(scope) {
				all = append(all, at.room.claimOf(h))
			}
		}
		return nil
	})
	return all, err
}

// claimOf needs no lock. The other methods of Room below need r.mu.
func (r *Room) claimOf(h election.Holding) Claim {
	return Claim{h.Scope, h.Name.Name, r.idOf(h.Holder)}
}

func (r *Room) dropClaim(n election.Name) {
	r.claims[n].result.settle(Claim{}, ErrNotReady.Errorf("%q was released, or its view left, before the authority had answered", n.Name))
	delete(r.claims, n)
	r.elections.Drop(n)
}

// dropClaims frees what a view holds in a scope.
func (r *Room) dropClaims(v *View, scope string) {
	for n, c := range r.claims {
		if c.view == v && n.Scope == scope {
			r.dropClaim(n)
		}
	}
}

func (r *Room) claimsChanged(out election.Effects, moved *View) {
	self := r.node.self.Member()
	for _, h := range out.Holders {
		if c := r.claims[h.Name]; c != nil && c.granted && h.Holder != self {
			delete(r.claims, h.Name)
		}
		except := moved
		if h.Scope == "" && h.Holder == (roles.Member{}) {
			except = nil // a briefing has only the names that are held
		}
		r.tellScope(h.Scope, event.ClaimChanged(r.claimOf(h)), except)
	}
	for _, h := range out.Decided {
		c, result := r.claims[h.Name], r.claimOf(h)
		var err error
		switch c.granted = h.Holder == self; {
		case result.Holder == "":
			err = ErrUnreachable.Errorf("no authority answered the claim of %q; try again when the room has one in reach", result.Name)
		case !c.granted:
			err = ErrTaken.Errorf("%q is held by %s", result.Name, result.Holder)
		}
		if c.result.settle(result, err); err != nil {
			delete(r.claims, h.Name)
		}
	}
}
