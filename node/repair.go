package node

import (
	"time"

	"github.com/worldnode/worldnode/state"
)

const (
	// A repair is followed by a pause, which doubles while more are needed straight away.
	minRepairPause = time.Second
	maxRepairPause = time.Minute
)

// noteDamage wakes keepRepaired, and never waits.
func (n *Node) noteDamage() {
	select {
	case n.damaged <- struct{}{}:
	default:
	}
}

// keepRepaired rebuilds the store whenever it is found damaged, until the node closes.
func (n *Node) keepRepaired() {
	for pause := minRepairPause; ; {
		if len(n.damaged) == 0 {
			pause = minRepairPause
		}
		select {
		case <-n.ctx.Done():
			return
		case <-n.damaged:
		}
		if err := n.repair(); err != nil && n.ctx.Err() == nil {
			n.log.Error("the store could not be repaired, and durable keys cannot be used until it is", "err", err, "retry_in", pause)
			n.noteDamage()
		}
		select {
		case <-n.ctx.Done():
		case <-time.After(pause):
		}
		pause = min(2*pause, maxRepairPause)
	}
}

// repair returns once every room reads from a store in which no damage has been found.
func (n *Node) repair() error {
	n.repairing.Lock()
	defer n.repairing.Unlock()
	if state.Problems(n.store.Writable()) == nil {
		return nil
	}
	n.repairUnderWay.Store(true)
	defer n.repairUnderWay.Store(false)
	if err := n.store.Repair(n.ctx); err != nil {
		return err
	}
	n.changing.Lock() // so that no room is half started on the old one
	rooms := n.Rooms()
	n.changing.Unlock()
	for _, r := range rooms {
		_ = r.driver.Update(n.ctx, nil) // any later update moves it as well
	}
	return nil
}
