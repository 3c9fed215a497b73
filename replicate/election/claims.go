package election

import (
	"cmp"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// A member asks for a name in its State, and the decider answers in its own.
// The holder then goes on listing the name, so every member knows every holder:
// a successor needs nothing from the old decider, and a name goes with its holder.
//
//	claimant                            decider
//	  Claim{Name, Ask}            --->    has a majority confirm that it still leads
//	                              <---    Verdict{Ask, Holder, Grant, After}
//	  waits for the commits in After
//	  Claim{Name, Ask, Grant}     --->    drops the verdict; all see the holder
//	  leaves the Claim out        --->    notes how much the claimant had written

// settleTicks is how long a member keeps the rank of its grants under a decider from another line of majorities: time for all of both sides to meet.
const settleTicks = 40

// Name is something that can be claimed, within one scope.
type Name struct{ Scope, Name string }

func (n Name) compare(o Name) int {
	return cmp.Or(cmp.Compare(n.Scope, o.Scope), cmp.Compare(n.Name, o.Name))
}

// Holding is a name and its holder, which is zero for nobody.
type Holding struct {
	Name
	Holder roles.Member
	Guest  roles.Member // for whom it holds the name, if not for itself
}

// Claim is a name that a member holds, or with no Grant asks for.
type Claim struct {
	_           struct{} `cbor:",toarray"`
	Scope, Name string
	Ask         uint64
	Grant       Grant
	Guest       roles.Member // as in Holding
}

func (c Claim) granted() bool { return c.Grant != Grant{} }

// Grant ranks the holders of one name, and the highest stands. It is the complement of its mandate's founding, then
// the mandate's ballot, then a count. So a side that went on alone gives way to the side that it left, and otherwise the later grant stands.
type Grant [3]uint64

func (g Grant) under(m quorum.Mandate) bool { return g[0] == ^m.Founded && g[1] == m.Ballot }

// Verdict answers an ask, for as long as its member goes on asking.
type Verdict struct {
	_      struct{} `cbor:",toarray"`
	Asker  roles.Member
	Ask    uint64
	Holder roles.Member // the asker, if it has the name
	Grant  Grant
	After  []causal.Mark // what the asker must hold before it takes the grant
	Unheld bool          // the decider lacks some of that, so it must come from those who wrote it
	Guest  roles.Member  // as in Holding
}

func (v Verdict) equal(o Verdict) bool {
	return v.Asker == o.Asker && v.Ask == o.Ask && v.Holder == o.Holder && v.Guest == o.Guest && v.Grant == o.Grant && v.Unheld == o.Unheld && slices.Equal(v.After, o.After)
}

// ruling is a verdict as its decider keeps it.
type ruling struct {
	Verdict
	name Name
	run  uint64 // of the asker's node
}

type claims struct {
	asked, granted, seen uint64 // counters
	own                  map[Name]*Claim
	verdicts             map[ask]ruling
	unanswered           map[ask]uint64 // the asks that must wait, numbered in the order seen
	holders              map[Name]holder

	decider roles.Member
	mandate quorum.Mandate // the decider's
	age     int            // ticks since that changed
	handover
	// A grant waits until a majority has confirmed the decider's lead since the ask was seen. These are numbers from unanswered.
	unconfirmed, confirmed uint64
}

type ask struct {
	by roles.Member
	id uint64
}

type holder struct {
	id, guest roles.Member
	grant     Grant
	run       uint64 // of its node
}

// Ask asks for a name that this node neither holds nor has asked for, on behalf of a guest or of nobody. A Step reports the answer, if one comes before Drop.
func (e *Elections) Ask(n Name, guest roles.Member) error {
	if len(e.claims.own) >= maxClaims {
		return roles.TooLarge.Errorf("this node holds its limit of %d claims in the room; release some", maxClaims)
	}
	e.claims.asked++
	e.claims.own[n], e.stale = &Claim{Scope: n.Scope, Name: n.Name, Ask: e.claims.asked, Guest: guest}, true
	return nil
}

// Drop gives up a name, or the ask for it.
func (e *Elections) Drop(n Name) {
	delete(e.claims.own, n)
	e.stale = true
}

// Holdings returns the names that are held in a scope, in order.
func (e *Elections) Holdings(scope string) (all []Holding) {
	for n, h := range e.claims.holders {
		if n.Scope == scope {
			all = append(all, Holding{n, h.id, h.guest})
		}
	}
	return sortHoldings(all)
}

// Holding returns who holds a name.
func (e *Elections) Holding(n Name) Holding {
	h := e.claims.holders[n]
	return Holding{n, h.id, h.guest}
}

func sortHoldings(all []Holding) []Holding {
	slices.SortFunc(all, func(a, b Holding) int { return a.compare(b.Name) })
	return all
}

// Unconfirmed returns 0, or else what to give Confirm once a majority has shown, from now on, that this node still leads.
func (e *Elections) Unconfirmed() uint64 { return e.claims.unconfirmed }

// Confirm lets the next Step, and no later one, make the grants that were waiting.
func (e *Elections) Confirm(asks uint64) {
	e.claims.confirmed, e.claims.unconfirmed, e.stale = asks, 0, true
}

// DoubtGrants lets this node's names go to any other holder that it meets. It is for a node that has been asleep for so long that the others went on without it.
func (e *Elections) DoubtGrants() {
	e.rerank(0)
	e.claims.age = 0
}

// rerank gives this node's grants from any other line of majorities the lowest rank in one.
func (e *Elections) rerank(line uint64) {
	for _, own := range e.claims.own {
		if own.granted() && own.Grant[0] != line {
			own.Grant, e.stale = Grant{line, 0, 1}, true
		}
	}
}

func (e *Elections) tickClaims() {
	c := &e.claims
	c.age++
	e.stale = e.stale || c.age == timeoutTicks
	if c.age == settleTicks && c.decider != nobody {
		e.rerank(^c.mandate.Founded)
	}
}

// followDecider starts afresh with each mandate.
func (e *Elections) followDecider() {
	c := &e.claims
	if decider, mandate := e.Decider(); decider != c.decider || mandate != c.mandate {
		c.decider, c.mandate, c.age, c.confirmed, c.handover = decider, mandate, 0, 0, handover{}
		if decider == e.id {
			e.beginRound(&c.handover)
		}
	}
	e.catchUp(&c.handover)
}

func (e *Elections) settleClaims(next *State, out *Effects) {
	c := &e.claims
	e.followDecider()
	next.Obeys = c.mandate
	before := c.holders
	e.findHolders()
	var ended []tenure
	for n, h := range before {
		if now := c.holders[n]; now.id != h.id || now.run != h.run {
			ended = append(ended, tenure{n, h.id, h.run})
		}
	}
	e.releaseAll(ended)
	e.judgeAsks()
	if e.takeVerdicts(out) {
		e.findHolders()
		for i, d := range out.Decided {
			if d.Holder == e.id { // unless this node knows of a later grant than the decider does
				out.Decided[i] = e.Holding(d.Name)
			}
		}
	}
	for n, own := range c.own {
		if own.granted() && c.holders[n].id != e.id {
			delete(c.own, n)
		} else {
			next.Claims = append(next.Claims, *own)
		}
	}
	slices.SortFunc(next.Claims, func(a, b Claim) int { return cmp.Compare(a.Ask, b.Ask) })
	for a, v := range c.verdicts {
		if a.by != e.id {
			next.Verdicts = append(next.Verdicts, v.Verdict)
		}
	}
	slices.SortFunc(next.Verdicts, func(a, b Verdict) int { return cmp.Or(a.Asker.Compare(b.Asker), cmp.Compare(a.Ask, b.Ask)) })

	for n, h := range c.holders {
		if before[n].id != h.id || before[n].guest != h.guest {
			out.Holders = append(out.Holders, Holding{n, h.id, h.guest})
		}
	}
	for n := range before {
		if _, held := c.holders[n]; !held {
			out.Holders = append(out.Holders, Holding{Name: n})
		}
	}
	sortHoldings(out.Holders)
	sortHoldings(out.Decided)
}

// eachClaim visits the claims that count.
func (e *Elections) eachClaim(visit func(by roles.Member, n Name, c Claim)) {
	each := func(by roles.Member, c Claim) {
		if e.members.Role(by) >= routes.Peer && (c.Guest == nobody || e.members.GuestRole(by, c.Guest) >= routes.Peer) {
			visit(by, Name{c.Scope, c.Name}, c)
		}
	}
	for _, own := range e.claims.own {
		each(e.id, *own)
	}
	for m, p := range e.peers {
		for _, c := range p.Claims {
			each(m, c)
		}
	}
}

func (e *Elections) findHolders() {
	holders := make(map[Name]holder, len(e.claims.holders))
	e.eachClaim(func(by roles.Member, n Name, c Claim) {
		if h := holders[n]; c.granted() && cmp.Or(slices.Compare(c.Grant[:], h.grant[:]), by.Compare(h.id)) > 0 {
			holders[n] = holder{by, c.Guest, c.Grant, e.writtenBy(by).Run}
		}
	})
	e.claims.holders = holders
}

// judgeAsks has the decider answer the asks, in the order in which it saw them.
func (e *Elections) judgeAsks() {
	c := &e.claims
	promised, open := e.reviewVerdicts()
	confirmed := c.confirmed
	c.confirmed, c.unconfirmed = 0, 0
	if len(open) == 0 {
		c.unanswered = nil
		return
	}
	order := make(map[ask]uint64, len(open))
	for _, a := range slices.SortedFunc(maps.Keys(open), func(a, b ask) int { return cmp.Or(a.by.Compare(b.by), cmp.Compare(a.id, b.id)) }) {
		c.seen++
		order[a] = cmp.Or(c.unanswered[a], c.seen)
	}
	c.unanswered = order
	size := 0
	for _, v := range c.verdicts {
		size += 1 + len(v.After)
	}
	reserved := map[Name]bool{} // for an earlier ask that has to wait
	for _, a := range slices.SortedFunc(maps.Keys(open), func(a, b ask) int { return cmp.Compare(order[a], order[b]) }) {
		n, held := open[a].Name, cmp.Or(promised[open[a].Name], e.Holding(open[a].Name))
		v := Verdict{Asker: a.by, Ask: a.id, Holder: held.Holder, Guest: held.Guest}
		// A holder whose link has just ended is about to return or to be gone.
		if p := e.peers[v.Holder]; p != nil && !p.linked || size >= maxVerdicts || !e.knowsAllHolders() || reserved[n] {
			continue
		}
		if v.Holder == nobody || v.Holder == a.by {
			if !e.addCauses(n, &v) {
				reserved[n] = true
				continue
			}
			if order[a] > confirmed {
				reserved[n], c.unconfirmed = true, order[a]
				continue
			}
			c.granted++
			v.Holder, v.Guest, v.Grant, promised[n] = a.by, open[a].Guest, Grant{^c.mandate.Founded, c.mandate.Ballot, c.granted}, open[a]
		}
		c.verdicts[a], size = ruling{v, n, e.writtenBy(a.by).Run}, size+1+len(v.After)
		delete(c.unanswered, a)
	}
}

// reviewVerdicts keeps the verdicts whose asks still stand. It returns the names
// that those grant, and the asks that have no verdict.
func (e *Elections) reviewVerdicts() (promised map[Name]Holding, open map[ask]Holding) {
	c := &e.claims
	verdicts, promised, open := map[ask]ruling{}, map[Name]Holding{}, map[ask]Holding{}
	e.eachClaim(func(by roles.Member, n Name, claim Claim) {
		if claim.granted() || c.decider != e.id {
			return
		}
		a := ask{by, claim.Ask}
		// A grant of an earlier mandate may have been overtaken by another decider's.
		v, answered := c.verdicts[a]
		if !answered || v.Holder == by && !v.Grant.under(c.mandate) {
			open[a] = Holding{n, by, claim.Guest}
			return
		}
		verdicts[a] = v
		if v.Holder == by {
			promised[n] = Holding{n, by, claim.Guest}
		}
	})
	var ended []tenure
	for a, v := range c.verdicts {
		// A member can take a name and let it go again between two of its states.
		if _, stands := verdicts[a]; !stands && v.Holder == a.by && c.holders[v.name].id != a.by {
			ended = append(ended, tenure{v.name, a.by, v.run})
		}
	}
	e.releaseAll(ended)
	c.verdicts = verdicts
	return promised, open
}

// knowsAllHolders reports whether no grant by an earlier decider can still be on
// its way. A member takes none once it obeys this one, and lists those that it took before.
func (e *Elections) knowsAllHolders() bool {
	for _, p := range e.peers {
		if p.live() && p.Obeys != e.claims.mandate && e.claims.age < timeoutTicks {
			return false
		}
	}
	return true
}

// takeVerdicts ends the asks that have their answer, and reports whether any was granted.
func (e *Elections) takeVerdicts(out *Effects) (granted bool) {
	var asked []Name
	for n, own := range e.claims.own {
		if !own.granted() {
			asked = append(asked, n)
		}
	}
	slices.SortFunc(asked, Name.compare)
	for _, n := range asked {
		own := e.claims.own[n]
		v, answered := e.verdictOn(own.Ask)
		switch {
		case !answered || v.Holder == e.id && !e.mayTake(v):
			continue
		case v.Holder == e.id && v.Grant != Grant{}:
			own.Grant, granted = v.Grant, true
		default:
			delete(e.claims.own, n)
			if v.Holder == e.id { // a grant with no stamp is no answer
				v.Holder, v.Guest = nobody, nobody
			}
		}
		out.Decided = append(out.Decided, Holding{n, v.Holder, v.Guest})
	}
	return granted
}

func (e *Elections) verdictOn(id uint64) (v Verdict, answered bool) {
	if p := e.peers[e.claims.decider]; p != nil {
		if at := slices.IndexFunc(p.Verdicts, func(v Verdict) bool { return v.Asker == e.id && v.Ask == id }); at >= 0 {
			return p.Verdicts[at], true
		}
	}
	own, answered := e.claims.verdicts[ask{e.id, id}]
	return own.Verdict, answered
}
