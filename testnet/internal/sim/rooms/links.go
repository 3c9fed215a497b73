package rooms

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// These are as in package replicate.
const (
	beatInterval   = 500 * time.Millisecond
	maxSilentBeats = 8
	dialGrace      = 350 * time.Millisecond
	startGrace     = 2 * time.Second
	hurryInterval  = 250 * time.Millisecond
	digestTimeout  = 3 * time.Second
)

// links stands in for one node's replicate.Mesh.
type links struct {
	node             *node
	byMachine        []*link
	router           *fanout.Router
	state            *election.State
	starting, behind bool
	pulseDue         bool
}

func newLinks(n *node) links {
	return links{node: n, byMachine: make([]*link, len(n.world.machines)), router: fanout.NewRouter(n.member, &fanout.Budget{Rate: n.upload}), starting: true}
}

func (ls *links) to(m roles.Member) *link { return ls.byMachine[ls.node.world.machineOf(m).index] }

func (ls *links) all() []*link {
	return slices.DeleteFunc(slices.Clone(ls.byMachine), func(l *link) bool { return l == nil })
}

func (ls *links) heartbeat(fresh bool) reconcile.Heartbeat {
	n := ls.node
	snap := n.Commits.Snapshot()
	defer snap.Release()
	beat := reconcile.Heartbeat{Scopes: n.Realtime.Positions(), CaughtUp: n.Presence.FirstSync.Done(), Fresh: fresh}
	beat.Describe(snap, n.now())
	return beat
}

// beat sends each peer a heartbeat, or ends a link that has fallen silent.
func (ls *links) beat() {
	ls.node.HoldFrames(ls.router.Plan(ls.node.world.clock))
	for _, l := range ls.all() {
		l.silentBeats++
		if l.silentBeats < maxSilentBeats {
			l.sendHeartbeat(false)
		} else {
			l.close()
		}
	}
}

// watch gives the elections their tick, and sends a leader's pulse at every other one.
func (ls *links) watch() {
	heard := map[roles.Member]bool{}
	ls.pulseDue = !ls.pulseDue
	for _, l := range ls.all() {
		heard[l.peer.member], l.heard = l.heard, false
		if ls.pulseDue && l.live && ls.state.Leads(ls.node.member) {
			l.send(rpcStream, func(*link) {})
		}
	}
	ls.node.ElectionTick(heard)
	ls.review()
}

// review tells the elections whether the node is still meeting its members, or lacks what they hold.
func (ls *links) review() {
	n, all := ls.node, ls.all()
	age, grace := n.world.clock-n.began, dialGrace
	if n.dedicated {
		grace = startGrace
	}
	calling := age < grace && len(all) < len(n.Presence.Members().Members)-1
	starting := ls.starting && age < startGrace && (calling || slices.ContainsFunc(all, func(l *link) bool { return !l.hasState }))
	behind := slices.ContainsFunc(all, func(l *link) bool { return l.schedule.Behind() })
	if starting != ls.starting || behind != ls.behind {
		ls.starting, ls.behind = starting, behind
		n.Leadership.SetCatchingUp(starting, behind)
	}
}

func (ls *links) declare(s *election.State) {
	sim.Must(0, s.Check())
	ls.state, ls.node.world.ledger.lastNews = s, ls.node.world.clock
	for _, l := range ls.all() {
		if l.live {
			l.sendState()
		}
	}
}

func (ls *links) call(call engine.Call) {
	if l := ls.to(call.To); l != nil {
		l.call(call.Request, call.Timeout, call.Done)
	} else {
		ls.node.after(0, func() { call.Done(rpc.Response{}, rpc.ErrNoAnswer) })
	}
}

func (ls *links) syncWith(pull engine.Pull) {
	ls.call(engine.Call{To: pull.From, Request: rpc.Request{Digest: true}, Timeout: digestTimeout, Done: func(theirs rpc.Response, err error) {
		switch l := ls.to(pull.From); {
		case err != nil || theirs.Digest == ls.heartbeat(false).Digest:
			pull.Done(err)
		case l == nil:
			pull.Done(rpc.ErrNoAnswer)
		default:
			l.pull(pullOptions{openOnly: pull.OpenOnly}, pull.Done)
		}
	}})
}

func (ls *links) publish(out *replicate.Outgoing) {
	w, from := ls.node.world, ls.node.member
	if out.Preferences != nil {
		ls.router.SetPreferences(*out.Preferences)
	}
	published := make([][]byte, len(out.Posts))
	for i, p := range out.Posts {
		published[i] = ls.router.Envelope(w.clock, p)
	}
	for _, l := range ls.all() {
		if out.Changed || out.Beat || out.Scopes != nil {
			l.sendHeartbeat(false)
		}
		for _, want := range out.Wants {
			if want.From == l.peer.member {
				l.send(sessionStream, func(far *link) { far.sendSnapshot(want.Scope) })
			}
		}
		for i, p := range out.Posts {
			if l.follows(p.Scope) {
				l.pass(p.Scope, published[i])
			}
		}
		if c := out.Commits; c.Raw != nil && l.follows("") && !w.Chance(w.network.loss) {
			span := causal.Span{Run: c.Run, First: c.First, Last: c.First + uint64(len(c.Raw)) - 1}
			l.send(gossipStream, func(far *link) { far.node.StoreGossip(from, w.network.verify(c.Raw), span, func(error) {}) })
		}
	}
}

// settled reports whether some member has all that this node has, or none is left to.
func (ls *links) settled() bool {
	mine, all := ls.heartbeat(false).Digest, ls.all()
	return len(all) == 0 || slices.ContainsFunc(all, func(l *link) bool { return l.schedule.Theirs().Digest == mine })
}

// farewell ends each link after the node's last election state and its realtime keys.
func (ls *links) farewell() {
	for _, l := range ls.all() {
		l.due[sessionStream] = max(l.due[sessionStream], l.due[rpcStream])
		for _, scope := range scopes {
			if l.follows(scope) && ls.node.Realtime.IsOpen(scope) {
				l.sendSnapshot(scope)
			}
		}
		l.send(sessionStream, (*link).end)
	}
}
