package fanout

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
)

const (
	// A node that has turned to a host sends directly again once that would take this share of its budget.
	directAgain = 0.6
	// A host sends a key for about this share of what its author would, since it packs many into a packet.
	packedShare = 0.25

	// Frames cannot be left out, so where they alone pass the budget they are held for a while, and then share packets and skip values.
	leastHold, mostHold = 50 * time.Millisecond, time.Second
)

// Router keeps one room within its node's upload budget. It is safe for concurrent use.
type Router struct {
	self   roles.Member
	budget *Budget

	mu      sync.Mutex
	own     *Preferences
	outlets map[roles.Member]*Outlet
	demands map[*Outlet]demand // in the last period
	planned time.Duration
	via     *Outlet // the host that forwards this node's keys, or nil
	hold    time.Duration
}

// NewRouter returns one with no links.
func NewRouter(self roles.Member, budget *Budget) *Router {
	return &Router{self: self, budget: budget, own: new(Preferences), outlets: map[roles.Member]*Outlet{}}
}

// Attach returns the outlet of a member's new link.
func (r *Router) Attach(peer roles.Member, line Line) *Outlet {
	o := &Outlet{
		peer: peer, short: ShortOf(peer), line: line, counted: !line.Local && r.budget.Rate > 0, phase: phaseOf(peer),
		theirs: new(Preferences), keys: map[keyName]keyTimes{},
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outlets[peer] = o
	return o
}

// Detach forgets a link that has ended.
func (r *Router) Detach(o *Outlet) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.outlets[o.peer] == o {
		delete(r.outlets, o.peer)
	}
	if r.via == o {
		r.planLocked()
	}
}

// Close gives the room's share of the budget back.
func (r *Router) Close() { r.budget.share(r, 0) }

// SetPreferences takes this node's own.
func (r *Router) SetPreferences(own Preferences) {
	if own.Forwards {
		own.Upload = r.budget.Rate
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	lostHost := r.via != nil && !slices.Contains(own.Hosts, r.via.short)
	if r.own = &own; lostHost {
		r.planLocked()
	}
}

// Preferences returns those, as its peers are to have them.
func (r *Router) Preferences() *Preferences {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.own
}

// Envelope returns what to publish for a post. Each subscriber's Outlet.Pass takes that.
func (r *Router) Envelope(now time.Duration, p Post) []byte {
	e := envelope{at: now, to: join(p.To), packet: p.Packet}
	if kind := p.Packet[0]; kind == kindUpdates || kind == kindFrames {
		r.mu.Lock()
		via := r.via
		r.mu.Unlock()
		if via != nil && via.follows(p.Scope) {
			e.via = via.short
		}
	}
	return e.encode()
}

func (o *Outlet) follows(scope string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, follows := o.scopes[scope]
	return follows
}

// Plan is called about twice a second. It shares out the budget by what has been asked for since, and returns how long frames are to be held.
func (r *Router) Plan(now time.Duration) (hold time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now <= r.planned {
		return r.hold
	}
	r.demands = make(map[*Outlet]demand, len(r.outlets))
	for _, o := range r.outlets {
		r.demands[o] = o.endPeriod(now - r.planned)
	}
	r.planned = now
	switch share := r.planLocked(); {
	case share > 0.5:
		r.hold = min(max(2*r.hold, leastHold), mostHold)
	case share < 0.125 && r.hold > leastHold:
		r.hold /= 2
	case share < 0.125:
		r.hold = 0
	}
	return r.hold
}

func (r *Router) sortedLocked() []*Outlet {
	return slices.SortedFunc(maps.Values(r.outlets), func(a, b *Outlet) int { return a.peer.Compare(b.peer) })
}

// planLocked chooses a host if one is needed, and slows the links that are left. It returns the share of the budget that frames take.
func (r *Router) planLocked() (frameShare float64) {
	if r.budget.Rate == 0 {
		return 0
	}
	remote := slices.DeleteFunc(r.sortedLocked(), func(o *Outlet) bool { return !o.counted })
	var fixed, direct float64
	for _, o := range remote {
		d := r.demands[o]
		fixed, direct = fixed+d.fixed, direct+d.frames+d.updates
	}
	budget := r.budget.share(r, fixed+direct)
	available := max(budget-fixed, budget/4)
	needsHost := direct > available || r.via != nil && direct > directAgain*available
	if r.via = r.hostLocked(len(remote)); !needsHost {
		r.via = nil
	}

	claims := make([]*claim, len(remote))
	var frames float64
	for i, o := range remote {
		o.mu.Lock()
		claims[i], o.status.Via = &claim{demand: r.demands[o], distance: o.distance()}, roles.Member{}
		switch {
		case o == r.via: // all who are left to it would be slowed with it
			claims[i].distance = -1
		case r.via != nil && o.takesFrom(r.via.short):
			claims[i].demand, o.status.Via = demand{}, r.via.peer
		}
		o.mu.Unlock()
		frames += claims[i].frames
	}
	slow(slices.Clone(claims), available-frames)
	for i, o := range remote {
		o.mu.Lock()
		o.interval = claims[i].interval
		o.mu.Unlock()
	}
	return frames / available
}

// hostLocked returns a host that can forward for this node to so many members at a better rate than its own budget gives, or nil.
func (r *Router) hostLocked(members int) *Outlet {
	if r.own.Direct {
		return nil
	}
	able := func(o *Outlet) bool {
		if o == nil || r.outlets[o.peer] != o || !slices.Contains(r.own.Hosts, o.short) {
			return false
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		return o.theirs.Forwards && (o.theirs.Upload == 0 || float64(o.theirs.Upload) > max(packedShare*float64(members), 1)*float64(r.budget.Rate))
	}
	if able(r.via) {
		return r.via
	}
	all := r.sortedLocked()
	if at := slices.IndexFunc(all, able); at >= 0 {
		return all[at]
	}
	return nil
}
