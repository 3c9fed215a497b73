//go:build unix

package chaos

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"
)

// do takes one step of a plan. It does not wait for a node to start, so that the next can hit it meanwhile.
func (r *run) do(s step) (err error) {
	r.logStep(s)
	p := r.nodes[s.slot].Load()
	switch s.act {
	case start:
		if p != nil {
			r.reap(p)
		}
		if p, err = r.launch(s.slot); err == nil {
			r.nodes[s.slot].Store(p)
		}
	case stop:
		p.end(syscall.SIGTERM)
	case kill:
		r.countKill(p)
		p.end(syscall.SIGKILL)
	case freeze:
		p.signal(syscall.SIGSTOP)
	case thaw:
		p.signal(syscall.SIGCONT)
	case burst:
		p.burstUntil.Store(time.Now().Add(100 * ms).UnixNano())
	case cut, heal:
		r.rewire(s)
	case awaitJoin:
		return r.await("a newcomer to ask", p.newcomer.Load)
	case awaitWrites:
		err = r.await("a partition", func() bool { return slices.Equal(*p.blocks.Load(), r.cutOff(s.slot)) })
		if enough := p.acked.Load() + 30; err == nil {
			return r.await("writes", func() bool { return p.acked.Load() >= enough })
		}
	case wipe:
		r.reap(p)
		err = os.RemoveAll(r.folder(s.slot))
		r.folders[s.slot].Add(1)
	}
	return err
}

func (r *run) logStep(s step) {
	what := fmt.Sprint(s.act, " node ", s.slot)
	if s.act == cut || s.act == heal {
		what = fmt.Sprint(s.act, " ", slotsIn(s.side), " and ", slotsIn(s.other))
	}
	if s.fault != "" {
		what += " (" + s.fault + ")"
		r.count("faults")
		r.count("faults: " + s.fault)
	}
	if s.act != burst {
		r.remember(what)
	}
}

func (r *run) remember(what string) {
	r.steps = append(r.steps[max(len(r.steps)+1-recent, 0):], time.Now().Format(clockFormat)+" "+what)
}

// countKill notes what a kill has hit in fact, whatever it was meant to.
func (r *run) countKill(p *process) {
	if p.ending.Load() {
		return
	}
	r.count("kills")
	attached := p.games[0].Load()
	switch {
	case !p.ready.Load():
		r.count("kills: before the ready line")
	case p.writing.Load() > 0:
		r.count("kills: with a durable write unanswered")
	case p.newcomer.Load() && (attached == nil || attached.showing() == ""):
		r.count("kills: between asking to join and loading the room")
	}
}

func (r *run) rewire(s step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.act == cut {
		r.cuts = append(r.cuts, s)
		return
	}
	i := slices.IndexFunc(r.cuts, func(c step) bool { return c.side == s.side && c.other == s.other })
	r.cuts = slices.Delete(r.cuts, i, i+1)
}

// cutOff returns the members that a slot's node may not reach now.
func (r *run) cutOff(slot int) (members []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var away uint
	for _, c := range r.cuts {
		if c.side>>slot&1 == 1 {
			away |= c.other
		} else if c.other>>slot&1 == 1 {
			away |= c.side
		}
	}
	for _, other := range slotsIn(away) {
		if r.members[other] != "" {
			members = append(members, r.members[other])
		}
	}
	return members
}

func slotsIn(set uint) (in []int) {
	for slot := range slots {
		if set>>slot&1 == 1 {
			in = append(in, slot)
		}
	}
	return in
}
