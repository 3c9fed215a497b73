package node

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/state"
)

const (
	// A repair is followed by a pause, which doubles while more are needed straight away.
	minRepairPause = time.Second
	maxRepairPause = time.Minute
)

// repairer rebuilds the node's store whenever it is found damaged.
type repairer struct {
	ctx   context.Context // ends when the node begins to close
	store *state.Store
	rooms func() []*Room // it waits for any that is half started
	log   *slog.Logger

	repairing sync.Mutex    // taken before Node.changing
	underWay  atomic.Bool   // until every room has moved to the repaired store
	damaged   chan struct{} // holds a token while the store waits for a repair
}

// noteDamage wakes run, and never waits.
func (r *repairer) noteDamage() {
	select {
	case r.damaged <- struct{}{}:
	default:
	}
}

// run returns when the node closes.
func (r *repairer) run() {
	for pause := minRepairPause; ; {
		if len(r.damaged) == 0 {
			pause = minRepairPause
		}
		select {
		case <-r.ctx.Done():
			return
		case <-r.damaged:
		}
		if err := r.repair(); err != nil && r.ctx.Err() == nil {
			r.log.Error("the store could not be repaired, and durable keys cannot be used until it is", "err", err, "retry_in", pause)
			r.noteDamage()
		}
		select {
		case <-r.ctx.Done():
		case <-time.After(pause):
		}
		pause = min(2*pause, maxRepairPause)
	}
}

// repair returns once every room reads from a store in which no damage has been found.
func (r *repairer) repair() error {
	r.repairing.Lock()
	defer r.repairing.Unlock()
	if state.Problems(r.store.Writable()) == nil {
		return nil
	}
	r.underWay.Store(true)
	defer r.underWay.Store(false)
	if err := r.store.Repair(r.ctx); err != nil {
		return err
	}
	for _, room := range r.rooms() {
		_ = room.driver.Update(r.ctx, nil) // any later update moves it as well
	}
	return nil
}

// startedRooms is Rooms at a moment when none is half started, as one might be on a store that has just been replaced.
func (n *Node) startedRooms() []*Room {
	n.changing.Lock()
	defer n.changing.Unlock()
	return n.Rooms()
}
