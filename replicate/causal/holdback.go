package causal

import (
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

const (
	// Past maxHeld bytes in all, nothing more is held for a sender that has over fairHeld.
	maxHeld  = 32 << 20
	fairHeld = 1 << 20
	heldCost = 256 // what an item counts for, beside its size
)

// Held is something that has arrived, and may have to wait for what led to it.
type Held struct {
	Size  int // in bytes
	Ticks int // how long it may wait
	// Try delivers it and returns true, unless it must wait longer. It is given the ticks waited so far.
	Try func(waited int) bool
	// Expire is called instead if its time runs out, or there is no room for it to wait.
	Expire func()

	waited int
}

// Holdback is a hold-back queue for each sender, whose items are delivered in the order
// added. Its callbacks must not call it. The zero value is ready, and it is not safe for concurrent use.
type Holdback struct {
	senders map[roles.Member]*sender
	size    int
}

type sender struct {
	queue []Held
	size  int
}

// Add delivers an item at once if it can.
func (h *Holdback) Add(from roles.Member, item Held) {
	s := h.senders[from]
	switch {
	case s == nil && item.Try(0):
		return
	case s == nil:
		s = new(sender)
		if h.senders == nil {
			h.senders = map[roles.Member]*sender{}
		}
		h.senders[from] = s
	case h.size > maxHeld && s.size > fairHeld:
		item.Expire()
		return
	}
	s.queue = append(s.queue, item)
	h.count(s, item, +1)
}

func (h *Holdback) count(s *sender, item Held, sign int) {
	s.size += sign * (item.Size + heldCost)
	h.size += sign * (item.Size + heldCost)
}

// Empty reports whether nothing is waiting.
func (h *Holdback) Empty() bool { return len(h.senders) == 0 }

// Retry delivers whatever need wait no longer.
func (h *Holdback) Retry() {
	if h.Empty() {
		return
	}
	for _, from := range slices.SortedFunc(maps.Keys(h.senders), roles.Member.Compare) {
		s := h.senders[from]
		for len(s.queue) > 0 && s.queue[0].Try(s.queue[0].waited) {
			h.count(s, s.queue[0], -1)
			s.queue[0], s.queue = Held{}, s.queue[1:]
		}
		if len(s.queue) == 0 {
			delete(h.senders, from)
		}
	}
}

// Tick counts the passing of time, and gives up on the items whose time has run out.
func (h *Holdback) Tick() {
	h.expire(func(item *Held) bool {
		item.waited++
		return item.waited > item.Ticks
	})
}

// Close gives up on every item.
func (h *Holdback) Close() { h.expire(func(*Held) bool { return true }) }

func (h *Holdback) expire(due func(*Held) bool) {
	for from, s := range h.senders {
		var kept []Held
		for _, item := range s.queue {
			if !due(&item) {
				kept = append(kept, item)
				continue
			}
			h.count(s, item, -1)
			item.Expire()
		}
		if s.queue = kept; kept == nil {
			delete(h.senders, from)
		}
	}
}
