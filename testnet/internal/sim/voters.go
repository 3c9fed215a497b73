package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// This file is the machines and the network under elections.go. It stands in for
// package replicate: links that keep their order, heartbeats, pulses and ticks.

const (
	instant      = 5 * time.Millisecond // the clock's step
	beatInterval = 500 * time.Millisecond
	linkTimeout  = 8 * beatInterval
)

// voter is one member's machine.
type voter struct {
	name   string
	id     roles.Member
	self   election.Self
	rules  *election.Elections // nil while it is stopped
	stance election.State
	store

	frozenUntil                   time.Duration
	nextTick, nextBeat, nextPulse time.Duration
	in                            map[*voter]*wire
	heard                         map[roles.Member]bool

	// What its game has been told.
	told    map[string]election.Leaders
	changes map[string]int // of authority, by scope
	asked   map[election.Name]bool
	holds   map[election.Name]bool
}

func (v *voter) String() string { return v.name }

// wire is one direction of a link.
type wire struct {
	packets []packet
	cut     bool // nothing more arrives, and neither end has been told
	last    time.Duration
}

type packet struct {
	due    time.Duration
	stance *election.State // nil for a heartbeat or a pulse
	end    bool
}

func (h *hall) running() []*voter {
	return slices.DeleteFunc(slices.Clone(h.voters), func(v *voter) bool { return v.rules == nil })
}

func (h *hall) start(v *voter) {
	h.logf("%s starts", v)
	v.store = newStore(v.id, h.random.Uint64()|1)
	v.rules, v.stance, v.frozenUntil = election.New(h.members, v.tracker), election.State{}, 0
	v.in, v.heard = map[*voter]*wire{}, map[roles.Member]bool{}
	v.told, v.changes, v.asked, v.holds = map[string]election.Leaders{}, map[string]int{}, map[election.Name]bool{}, map[election.Name]bool{}
	v.nextTick, v.self.Starting = h.clock+h.upTo(election.TickInterval), true
	h.restate(v)
	h.connect()
}

// stop ends a machine. Its peers see their links end unless it has lost its power.
func (h *hall) stop(v *voter, linksEnd bool) {
	for _, other := range h.running() {
		if linksEnd {
			h.send(v, other, packet{end: true})
		} else if w := other.in[v]; w != nil {
			w.cut = true
		}
	}
	v.rules = nil
}

// connect links the pairs that can reach each other, and cuts the rest.
func (h *hall) connect() {
	for _, a := range h.running() {
		for _, b := range h.running() {
			w, back := a.in[b], b.in[a]
			switch {
			case a == b:
			case h.apart[[2]*voter{a, b}] || h.apart[[2]*voter{b, a}]:
				if w != nil {
					w.cut, w.packets = true, nil
				}
			case (w == nil || back == nil || w.cut || back.cut) && max(a.frozenUntil, b.frozenUntil) <= h.clock:
				for _, pair := range [][2]*voter{{a, b}, {b, a}} {
					from, to := pair[0], pair[1]
					to.rules.Unlink(from.id)
					to.tracker.Linked(from.id)
					to.in[from] = &wire{last: h.clock}
					stance := from.stance
					h.send(from, to, packet{stance: &stance})
				}
			}
		}
	}
}

func (h *hall) send(from, to *voter, p packet) {
	if w := to.in[from]; w != nil && !w.cut {
		p.due = h.clock + h.upTo(h.latency)
		w.packets = append(w.packets, p)
	}
}

func (h *hall) broadcast(from *voter, p packet) {
	for _, to := range h.running() {
		if from.in[to] != nil {
			h.send(from, to, p)
		}
	}
}

// pass lets time go by.
func (h *hall) pass(d time.Duration) {
	for end := h.clock + d; h.clock < end; {
		if h.clock += instant; h.clock%(50*time.Millisecond) == 0 {
			h.connect()
		}
		for _, v := range h.voters {
			if v.rules != nil && v.frozenUntil <= h.clock {
				h.turn(v)
			}
		}
		h.checkClaims()
	}
}

func (h *hall) turn(v *voter) {
	// After a stall a tick can come before the packets that have piled up.
	if h.clock >= v.nextTick {
		v.nextTick = h.clock + election.TickInterval
		v.tracker.Tick()
		v.rules.Tick(v.heard)
		clear(v.heard)
		h.step(v)
	}
	met := true
	for _, from := range h.voters {
		w := v.in[from]
		for w != nil && len(w.packets) > 0 && w.packets[0].due <= h.clock && !w.packets[0].end {
			p := w.packets[0]
			if w.packets, w.last, v.heard[from.id] = w.packets[1:], h.clock, true; p.stance != nil {
				must(0, p.stance.Check())
				v.rules.Hear(from.id, overWire(*p.stance))
				h.step(v)
			}
		}
		if w == nil {
			continue
		}
		met = met && !slices.ContainsFunc(w.packets, func(p packet) bool { return p.stance != nil })
		if len(w.packets) > 0 && w.packets[0].due <= h.clock || h.clock-w.last > linkTimeout {
			delete(v.in, from)
			v.rules.Unlink(from.id)
			h.step(v)
		}
	}
	h.takeCommits(v)
	if v.self.Starting && met {
		v.self.Starting = false
		h.restate(v)
	}
	if h.clock >= v.nextBeat || h.clock >= v.nextPulse && v.stance.Leads(v.id) {
		v.nextBeat, v.nextPulse = h.clock+beatInterval, h.clock+election.PulseInterval
		h.broadcast(v, packet{})
	}
}

func (h *hall) restate(v *voter) {
	self := v.self
	self.Scopes = maps.Clone(self.Scopes)
	v.rules.SetSelf(self)
	h.step(v)
}

// step runs the production rules, and plays the game's part.
func (h *hall) step(v *voter) {
	out := v.rules.Step()
	if out.State != nil {
		v.stance, h.lastNews = *out.State, h.clock
		h.broadcast(v, packet{stance: out.State})
	}
	h.startFetches(v)
	for _, scope := range out.Leaders {
		if office, seated := v.rules.Leaders(scope); seated && !office.Vacant() {
			h.checkOffice(v, scope, office)
			v.told[scope] = office
		}
	}
	for _, held := range out.Holders {
		if v.holds[held.Name] && held.Holder != v.id {
			h.logf("%s loses %v", v, held.Name)
			h.Tally[LostClaims]++
			delete(v.holds, held.Name)
		}
	}
	for _, decided := range out.Decided {
		h.logf("%s hears that %v is held by %s", v, decided.Name, h.nameOf(decided.Holder))
		if delete(v.asked, decided.Name); decided.Holder == v.id {
			v.holds[decided.Name] = true
			h.Tally[Grants]++
			h.checkCauses(v, decided.Name)
		}
	}
}

func (h *hall) setRole(v *voter, role routes.Role, marked bool) {
	members := *h.members
	members.Members = maps.Clone(members.Members)
	members.Members[v.id] = roles.MemberInfo{Role: role, Host: marked}
	h.members = &members
	for _, v := range h.running() {
		v.rules.SetMembers(h.members)
	}
}

func (h *hall) nameOf(m roles.Member) string {
	for _, v := range h.voters {
		if v.id == m {
			return v.name
		}
	}
	return "nobody"
}

func (h *hall) upTo(d time.Duration) time.Duration {
	return time.Duration(h.random.Int64N(int64(d) + 1))
}

func (h *hall) logf(format string, args ...any) {
	h.world.logf("%7.3f %s", h.clock.Seconds(), fmt.Sprintf(format, args...))
}
