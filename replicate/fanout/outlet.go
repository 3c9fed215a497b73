package fanout

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
)

const (
	// SlowInterval is how often a key outside a member's focus is sent to it.
	SlowInterval = 500 * time.Millisecond
	// A packet that may be lost is not sent as a datagram once it has waited for staleAfter. The line is full then, and newer ones are behind it.
	staleAfter = 250 * time.Millisecond

	// What a packet costs the uplink beside its bytes: its headers, and about one acknowledgement.
	datagramCost = 100
	streamCost   = 130
)

// Line is what an Outlet knows of its link.
type Line struct {
	Local     bool // it does not leave this network, so no budget applies
	Datagrams bool
}

// Outlet decides what one linked member is sent. It is safe for concurrent use.
type Outlet struct {
	peer    roles.Member
	short   Short
	line    Line
	counted bool          // against the budget
	phase   time.Duration // so that the slowed members are not all sent to at once

	mu       sync.Mutex
	theirs   *Preferences
	scopes   map[string]uint64 // that it follows
	interval time.Duration     // the least between two updates of a key, for the budget
	keys     map[keyName]keyTimes
	period   uint32
	demand   demand
	sent     demand // of which only the updates' bytes and packets are counted
	// The latest positions that it has sent, and that it has been offered.
	there, here location
	status      Status
}

type keyName struct {
	author Short
	id     uint64
}

// keyTimes says when a key last passed the focus, and the budget.
type keyTimes struct {
	wanted, sent time.Duration
	period       uint32 // in which it was last offered
}

type location struct {
	point [3]float64
	known bool
}

func (l *location) follow(v value.Value) {
	if point, ok := v.Position(); ok {
		*l = location{point, true}
	}
}

// Hear takes what a member's heartbeat says: the scopes that it follows, and its preferences if those have changed.
func (o *Outlet) Hear(scopes map[string]uint64, theirs *Preferences) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.scopes = scopes
	if theirs != nil {
		o.theirs = theirs
	}
}

// Observe takes a packet that a member has sent, to learn where in the world it is.
func (o *Outlet) Observe(p Packet) {
	var v value.Value
	switch {
	case !o.counted || p.Forwarded:
	case len(p.Updates) > 0:
		v = p.Updates[0].Record.Value
	case len(p.Frames) > 0 && len(p.Frames[0].Record.Entries) > 0:
		v = p.Frames[0].Record.Entries[0].Value
	}
	if v != nil && value.Check(v) == nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.there.follow(v)
	}
}

// Spend counts the bytes of some writes to the link's other streams that come ahead of realtime keys in the budget.
func (o *Outlet) Spend(bytes, writes int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.demand.fixed += float64(bytes + writes*streamCost)
}

// Pass takes what the topic has brought, which Router.Envelope has made, and returns the packet that the member is to get, or nil.
func (o *Outlet) Pass(now time.Duration, published []byte) []byte {
	e := openEnvelope(published)
	if len(e.to) > 0 && indexIn(e.to, o.short) < 0 || o.line.Datagrams && now-e.at > staleAfter && Unreliable(e.packet) {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	forwards := e.via != Short{} && e.via == o.short
	covered := e.via != Short{} && !forwards && o.takesFrom(e.via)
	packet := e.packet
	switch kindOf(packet) {
	case kindUpdates:
		if packet = o.choose(e.at, packet, forwards, covered); packet != nil {
			o.sent.updates, o.sent.packets = o.sent.updates+o.cost(len(packet)), o.sent.packets+1
		}
	case kindFrames:
		if o.demand.frames += o.cost(len(packet)); covered {
			return nil
		}
		o.sent.updates, o.sent.packets = o.sent.updates+o.cost(len(packet)), o.sent.packets+1
	case kindMessage:
		o.demand.fixed += o.cost(len(packet))
	}
	if forwards && packet != nil {
		packet = append([]byte{packet[0] | toForward}, packet[1:]...)
	}
	return packet
}

// takesFrom reports whether the member can be left to a host. One on this network costs nothing, and gets its keys sooner directly.
func (o *Outlet) takesFrom(host Short) bool {
	return !o.line.Local && slices.Contains(o.theirs.Hosts, host)
}

// cost returns what some bytes take of the uplink.
func (o *Outlet) cost(size int) float64 {
	if o.line.Datagrams {
		return float64(size + datagramCost*(1+size/MaxDatagram))
	}
	return float64(size + streamCost)
}

// choose returns those of some updates that are due, and counts the ones that would be with no budget and no host.
// A key that is slowed gets the first update of each slot of time, so the keys of one link travel together.
func (o *Outlet) choose(now time.Duration, packet []byte, forwards, covered bool) []byte {
	focused := len(o.theirs.Focus) > 0 && !forwards
	if !focused && !o.counted && packet[0]&forwarded == 0 && !covered {
		return packet
	}
	sameSlot := func(last, interval time.Duration) bool { return (last+o.phase)/interval == (now+o.phase)/interval }
	chosen, wanted := append(make([]byte, 0, len(packet)), packet[0]), 0
	eachUpdate(packet, func(record []byte, author Short, u state.KeyUpdate) {
		if author == o.short {
			return
		}
		if !focused && !o.counted {
			chosen = append(chosen, record...)
			return
		}
		name := keyName{author, u.ID}
		k, known := o.keys[name]
		if !known { // the member has just had it, in the frame that set it in motion or from whoever sent it until now
			k.wanted = now
		}
		if !known || k.period != o.period {
			k.period, o.demand.keys = o.period, o.demand.keys+float64(len(record))
		}
		point, placed := u.Value.Position()
		if placed {
			o.here = location{point, true}
		}
		if far := focused && placed && !o.theirs.wants(point); !far || !sameSlot(k.wanted, SlowInterval) {
			k.wanted, wanted = now, wanted+len(record)
			if o.interval == 0 || !known || !sameSlot(k.sent, o.interval) {
				k.sent, chosen = now, append(chosen, record...)
			}
		}
		o.keys[name] = k
	})
	if wanted > 0 {
		o.demand.updates += o.cost(wanted)
	}
	if len(chosen) == 1 || covered {
		return nil
	}
	return chosen
}

// endPeriod returns what the link has asked for, in bytes a second, since the last call.
func (o *Outlet) endPeriod(took time.Duration) demand {
	o.mu.Lock()
	defer o.mu.Unlock()
	d, seconds := o.demand, took.Seconds()
	d.fixed, d.frames, d.updates = d.fixed/seconds, d.frames/seconds, d.updates/seconds
	if d.keys > 0 {
		d.keys = o.cost(int(d.keys))
	}
	// A rate is smoothed for whoever reads it, since a period may have had one packet or none.
	o.status.Rate, o.status.Upload = (o.status.Rate+o.sent.packets/seconds)/2, (o.status.Upload+o.sent.updates/seconds)/2
	maps.DeleteFunc(o.keys, func(_ keyName, k keyTimes) bool { return k.period != o.period })
	o.demand, o.sent = demand{}, demand{}
	o.period++
	return d
}

// distance returns how far the member is from what it is sent, in the world. One that has not shown where it is counts as the farthest.
func (o *Outlet) distance() float64 {
	nearest := math.Inf(1)
	if !o.here.known {
		return nearest
	}
	consider := func(point [3]float64) {
		if d := distance(point, o.here.point); d < nearest { // which is false for a NaN
			nearest = d
		}
	}
	for _, s := range o.theirs.Focus {
		consider(s.Centre)
	}
	if len(o.theirs.Focus) == 0 && o.there.known {
		consider(o.there.point)
	}
	return nearest
}

// Status is how a member is being sent to.
type Status struct {
	Rate, Upload float64       // realtime packets and their bytes, with headers, each second
	Slowed       time.Duration // the time between a key's updates if the budget sets that, or 0
	Via          roles.Member  // the host that forwards to it, or zero
	Focused      bool
}

// Status returns that as of the last plan.
func (o *Outlet) Status() Status {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.status.Slowed, o.status.Focused = o.interval, len(o.theirs.Focus) > 0
	return o.status
}

func phaseOf(m roles.Member) time.Duration { return time.Duration(binary.BigEndian.Uint32(m[4:])) }
