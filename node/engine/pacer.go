package engine

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/view"
)

// pacer has a busy host tell its guests of realtime changes several at a time. Each write to a guest's socket
// is a packet and a system call, and in a room of n guests every move would cost n of them. As in Nagle's algorithm, the first
// change after a pause leaves at once. Any other event takes the waiting changes with it, so order is kept, and none is left out.
type pacer struct {
	interval time.Duration // the least between two rounds
	notTill  time.Duration
	waiting  []*view.View
}

func (p *pacer) note(v *view.View) {
	if !slices.Contains(p.waiting, v) {
		p.waiting = append(p.waiting, v)
	}
}

// step returns the uptime at which the next round is due, or 0.
func (p *pacer) step(now time.Duration) (due time.Duration) {
	if len(p.waiting) == 0 {
		return 0
	}
	if now < p.notTill {
		return p.notTill
	}
	for _, v := range p.waiting {
		v.Events.Wake()
	}
	clear(p.waiting)
	p.waiting, p.notTill = p.waiting[:0], now+p.interval
	return 0
}

// PaceGuests sets the least time between the rounds in which guests are told of realtime changes. With 0 each is told at once.
func (e *Engine) PaceGuests(interval time.Duration) { e.pacer.interval = interval }
