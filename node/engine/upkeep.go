package engine

import (
	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/state"
)

const (
	trimTicks   = 120 // between updates that only trim the history
	recentTicks = 6   // for which a write may not have reached anyone yet
	// maxToldAtOnce is about how many set-aside writes games are told of by one job.
	maxToldAtOnce = 1024
)

// upkeep is the state of the jobs that an engine queues on its own account.
type upkeep struct {
	ticks, wroteAt int
	untold         bool // the disk may list set-aside writes that no game has been told of
	telling        bool
}

func newUpkeep() upkeep { return upkeep{wroteAt: -recentTicks, untold: true} }

func (k *upkeep) wrote() { k.wroteAt = k.ticks }

// WroteLately reports whether this node has signed anything that may not have reached another member yet.
func (e *Engine) WroteLately() bool { return e.upkeep.ticks-e.upkeep.wroteAt < recentTicks }

func (e *Engine) keepUp() {
	e.upkeep.ticks++
	if e.upkeep.ticks%trimTicks == 0 {
		e.Commits.Add(&commitq.Job{})
	}
	e.tellSetAside()
	e.Keys.StoreStranded()
}

// tellSetAside lets this node's games know of its writes that have turned void. If none is attached, that waits on disk until one is.
func (e *Engine) tellSetAside() {
	k := &e.upkeep
	if !k.untold || k.telling || e.Views.Games("", nil) == nil {
		return
	}
	k.untold, k.telling = false, true
	var untold []state.Refused
	e.Commits.Add(&commitq.Job{
		Apply: func(u *state.Update) error {
			untold = u.TakeUntold(maxToldAtOnce)
			return nil
		},
		Done: func(err error) {
			k.telling, k.untold = false, k.untold || err != nil || len(untold) >= maxToldAtOnce
			if err != nil {
				return
			}
			for _, refused := range untold {
				e.Keys.Reject(refused.Record, refused.Why)
			}
		},
	})
}
