package election

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/quorum"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// A member asks for a name in its State, and the decider answers in its own (verdicts.go).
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

// Claims is one node's part in who holds each name. It hears the other members, and acts, through its Elections.
type Claims struct {
	node *Elections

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
func (c *Claims) Ask(n Name, guest roles.Member) error {
	if len(c.own) >= maxClaims {
		return roles.TooLarge.Errorf("this node holds its limit of %d claims in the room; release some", maxClaims)
	}
	c.asked++
	c.own[n], c.node.stale = &Claim{Scope: n.Scope, Name: n.Name, Ask: c.asked, Guest: guest}, true
	return nil
}

// Drop gives up a name, or the ask for it.
func (c *Claims) Drop(n Name) {
	delete(c.own, n)
	c.node.stale = true
}

// Holdings returns the names that are held in a scope, in order.
func (c *Claims) Holdings(scope string) (all []Holding) {
	for n, h := range c.holders {
		if n.Scope == scope {
			all = append(all, Holding{n, h.id, h.guest})
		}
	}
	return sortHoldings(all)
}

// Holding returns who holds a name.
func (c *Claims) Holding(n Name) Holding {
	h := c.holders[n]
	return Holding{n, h.id, h.guest}
}

func sortHoldings(all []Holding) []Holding {
	slices.SortFunc(all, func(a, b Holding) int { return a.compare(b.Name) })
	return all
}

// DoubtGrants lets this node's names go to any other holder that it meets. It is for a node that has been asleep for so long that the others went on without it.
func (c *Claims) DoubtGrants() {
	c.rerank(0)
	c.age = 0
}

// rerank gives this node's grants from any other line of majorities the lowest rank in one.
func (c *Claims) rerank(line uint64) {
	for _, own := range c.own {
		if own.granted() && own.Grant[0] != line {
			own.Grant, c.node.stale = Grant{line, 0, 1}, true
		}
	}
}

func (c *Claims) tick() {
	c.age++
	c.node.stale = c.node.stale || c.age == timeoutTicks
	if c.age == settleTicks && c.decider != nobody {
		c.rerank(^c.mandate.Founded)
	}
}

// followDecider starts afresh with each mandate.
func (c *Claims) followDecider() {
	if decider, mandate := c.node.Decider(); decider != c.decider || mandate != c.mandate {
		c.decider, c.mandate, c.age, c.confirmed, c.handover = decider, mandate, 0, 0, handover{}
		if decider == c.node.id {
			c.node.beginRound(&c.handover)
		}
	}
	c.node.catchUp(&c.handover)
}

func (c *Claims) settle(next *State, out *Effects) {
	c.followDecider()
	next.Obeys = c.mandate
	before := c.holders
	c.findHolders()
	var ended []tenure
	for n, h := range before {
		if now := c.holders[n]; now.id != h.id || now.run != h.run {
			ended = append(ended, tenure{n, h.id, h.run})
		}
	}
	c.releaseAll(ended)
	c.judgeAsks()
	if c.takeVerdicts(out) {
		c.findHolders()
		for i, d := range out.Decided {
			if d.Holder == c.node.id { // unless this node knows of a later grant than the decider does
				out.Decided[i] = c.Holding(d.Name)
			}
		}
	}
	for n, own := range c.own {
		if own.granted() && c.holders[n].id != c.node.id {
			delete(c.own, n)
		} else {
			next.Claims = append(next.Claims, *own)
		}
	}
	slices.SortFunc(next.Claims, func(a, b Claim) int { return cmp.Compare(a.Ask, b.Ask) })
	for a, v := range c.verdicts {
		if a.by != c.node.id {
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
func (c *Claims) eachClaim(visit func(by roles.Member, n Name, claim Claim)) {
	each := func(by roles.Member, claim Claim) {
		if c.node.members.Role(by) >= routes.Peer && (claim.Guest == nobody || c.node.members.GuestRole(by, claim.Guest) >= routes.Peer) {
			visit(by, Name{claim.Scope, claim.Name}, claim)
		}
	}
	for _, own := range c.own {
		each(c.node.id, *own)
	}
	for m, p := range c.node.peers {
		for _, claim := range p.Claims {
			each(m, claim)
		}
	}
}

func (c *Claims) findHolders() {
	holders := make(map[Name]holder, len(c.holders))
	c.eachClaim(func(by roles.Member, n Name, claim Claim) {
		if h := holders[n]; claim.granted() && cmp.Or(slices.Compare(claim.Grant[:], h.grant[:]), by.Compare(h.id)) > 0 {
			holders[n] = holder{by, claim.Guest, claim.Grant, c.node.writtenBy(by).Run}
		}
	})
	c.holders = holders
}

// takeVerdicts ends the asks that have their answer, and reports whether any was granted.
func (c *Claims) takeVerdicts(out *Effects) (granted bool) {
	var asked []Name
	for n, own := range c.own {
		if !own.granted() {
			asked = append(asked, n)
		}
	}
	slices.SortFunc(asked, Name.compare)
	for _, n := range asked {
		own := c.own[n]
		v, answered := c.verdictOn(own.Ask)
		switch {
		case !answered || v.Holder == c.node.id && !c.mayTake(v):
			continue
		case v.Holder == c.node.id && v.Grant != Grant{}:
			own.Grant, granted = v.Grant, true
		default:
			delete(c.own, n)
			if v.Holder == c.node.id { // a grant with no stamp is no answer
				v.Holder, v.Guest = nobody, nobody
			}
		}
		out.Decided = append(out.Decided, Holding{n, v.Holder, v.Guest})
	}
	return granted
}

func (c *Claims) verdictOn(id uint64) (v Verdict, answered bool) {
	if p := c.node.peers[c.decider]; p != nil {
		if at := slices.IndexFunc(p.Verdicts, func(v Verdict) bool { return v.Asker == c.node.id && v.Ask == id }); at >= 0 {
			return p.Verdicts[at], true
		}
	}
	own, answered := c.verdicts[ask{c.node.id, id}]
	return own.Verdict, answered
}
