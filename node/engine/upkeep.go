package engine

import (
	"slices"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/state"
)

const (
	trimTicks   = 120 // between updates that only trim the history
	recentTicks = 6   // for which a write may not have reached anyone yet
	// maxToldAtOnce is about how many lost writes of each kind games are told of by one job.
	maxToldAtOnce = 1024
)

// upkeep is the state of the jobs that an engine queues on its own account.
type upkeep struct {
	ticks, wroteAt int
	untold         bool // the disk may list lost writes that no game has been told of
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
	e.tellLosses()
	e.Keys.StoreStranded()
}

// tellLosses lets this node's games know of their members' writes that have turned void or been overwritten.
// For a member with no game here, that waits on disk until it has one.
func (e *Engine) tellLosses() {
	k := &e.upkeep
	if !k.untold || k.telling {
		return
	}
	players := e.Views.Players()
	if players == nil {
		return
	}
	k.untold, k.telling = false, true
	var untold []state.Refused
	var overwritten []state.Overwrite
	e.Commits.Add(&commitq.Job{
		Apply: func(u *state.Update) error {
			untold, overwritten = u.TakeUntold(players, maxToldAtOnce), u.Overwritten(players, maxToldAtOnce)
			return nil
		},
		Done: func(err error) {
			k.telling, k.untold = false, k.untold || err != nil || max(len(untold), len(overwritten)) >= maxToldAtOnce
			if err != nil {
				return
			}
			for _, refused := range untold {
				e.Keys.Reject(refused.Record, refused.Why)
			}
			e.tellOverwritten(overwritten)
			if max(len(untold), len(overwritten)) < maxToldAtOnce { // a flood goes on at the next tick, so that games can keep up
				e.tellLosses()
			}
		},
	})
}

// tellOverwritten leaves the losses on disk until a game has been handed them.
func (e *Engine) tellOverwritten(losses []state.Overwrite) {
	losses = slices.DeleteFunc(losses, func(o state.Overwrite) bool { return e.Views.GamesOf(o.Of, "") == nil }) // its last game has just left
	if len(losses) == 0 {
		return
	}
	for _, o := range losses {
		for _, game := range e.Views.GamesOf(o.Of, "") {
			game.Events.Notice(game.Overwritten(o))
		}
	}
	e.Commits.Add(&commitq.Job{Apply: func(u *state.Update) error {
		for _, o := range losses {
			u.ForgetOverwrite(o)
		}
		return nil
	}})
}
