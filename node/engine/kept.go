package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/state"
)

// keptStanding is what a host needs to know to store its kept keys.
type keptStanding struct {
	restoring bool // set until Config.Kept has been dealt with
	// edition rises whenever the kept keys may have changed: with any realtime key, and when a map is closed.
	edition uint64
}

// restoreKept brings back the kept keys of a host's last run, once the members in reach have shown what they hold.
// Views wait for that before they enter, or a simulator would start its bots afresh.
func (e *Engine) restoreKept(kept []state.KeptKey) {
	e.kept.restoring = true
	held := map[string]bool{}
	for _, k := range kept {
		held[k.Map] = true
	}
	delete(held, "")
	for _, mapID := range slices.Sorted(maps.Keys(held)) {
		e.Maps.Hold(mapID)
	}
	e.waits.Until(context.Background(), forever, func() bool { return !e.Leadership.Starting() }, func(error) {
		e.Arrivals.Realtime(context.Background(), func(err error) {
			if err != nil { // the room is closing, and what is stored must stay
				return
			}
			e.Realtime.Restore(e.cfg.Now(), kept)
			for mapID := range held {
				e.Maps.Release(mapID)
			}
			e.kept.restoring = false
		})
	})
}

// KeptEdition returns a number that stays the same for as long as KeptKeys would list the same. It is never 0.
func (e *Engine) KeptEdition() uint64 { return e.kept.edition + 1 }

// KeptKeys is state.Realtime.KeptKeys, or nil until those of the last run are back.
func (e *Engine) KeptKeys() func() []state.KeptKey {
	if e.kept.restoring {
		return nil
	}
	return e.Realtime.KeptKeys()
}
