package play

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node"
)

const (
	// joinTimeout is far more than a join needs. It turns a hang into a failure.
	joinTimeout = 30 * time.Second
	// reloadWithin is the most that is expected between a reloading tab's old socket closing and its new one opening, in either order.
	reloadWithin = 3 * time.Second
)

// join seats a tab and starts its node. A tab that shows a vacant seat's ticket is that player again. The caller must leave.
func (c *cluster) join(ctx context.Context, ticket string) (*seat, *tab, error) {
	c.awaitVacancy(ctx, ticket)
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.notifyTabsLocked()
	s := c.seatOfLocked(ticket)
	if s == nil || s.tab != nil {
		var err error
		if s, err = c.seatNewcomerLocked(ctx); err != nil {
			return nil, nil, err
		}
		s.ticket, s.offline = rand.Text(), false
	}
	if err := errors.Join(s.start(c.log), c.applyBlocksLocked()); err != nil {
		return nil, nil, errors.Join(err, s.stop())
	}
	s.tab = &tab{changed: make(chan struct{}, 1), gone: make(chan struct{})}
	return s, s.tab, nil
}

// leave stops a tab's node, and keeps its folder.
func (c *cluster) leave(s *seat) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.notifyTabsLocked()
	err := s.stop()
	close(s.tab.gone)
	s.tab, s.vacated = nil, time.Now()
	return err
}

// seatOfLocked returns nil if no seat has the ticket.
func (c *cluster) seatOfLocked(ticket string) *seat {
	for _, s := range c.seats {
		if !s.host && s.ticket == ticket {
			return s
		}
	}
	return nil
}

// awaitVacancy gives the tab that is in a ticket's seat time to go. If it stays, the
// ticket came from a copy of that tab rather than a reload, and the copy is a newcomer.
func (c *cluster) awaitVacancy(ctx context.Context, ticket string) {
	var occupant *tab
	c.mu.Lock()
	if s := c.seatOfLocked(ticket); s != nil {
		occupant = s.tab
	}
	c.mu.Unlock()
	if occupant == nil {
		return
	}
	select {
	case <-occupant.gone:
	case <-time.After(reloadWithin):
	case <-ctx.Done():
	}
}

// seatNewcomerLocked returns the seat that has been vacant longest, or else a new one. While there
// can be new ones, it passes over a seat whose tab may be reloading.
func (c *cluster) seatNewcomerLocked(ctx context.Context) (*seat, error) {
	players := len(c.seats) - 1
	vacant := slices.DeleteFunc(slices.Clone(c.seats), func(s *seat) bool {
		return s.present() || players < MaxPlayers && time.Since(s.vacated) < reloadWithin
	})
	if len(vacant) == 0 && players == MaxPlayers {
		return nil, node.ErrTooLarge.Errorf("the demo is full at %d players; close another tab, and reload this one", MaxPlayers)
	}
	// The invite leads to the host, so a newcomer needs it running.
	if err := c.seats[0].start(c.log); err != nil {
		return nil, err
	}
	if len(vacant) > 0 {
		return slices.MinFunc(vacant, func(a, b *seat) int { return a.vacated.Compare(b.vacated) }), nil
	}
	s, err := c.addLocked(&seat{name: names[players]})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.applyBlocksLocked(), c.admit(ctx, s)); err != nil {
		c.seats = c.seats[:len(c.seats)-1]
		return nil, errors.Join(err, s.stop(), os.RemoveAll(s.dir))
	}
	return s, nil
}

// admit has a new seat's node join the room, and fetch all of it.
func (c *cluster) admit(ctx context.Context, s *seat) error {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	room, err := s.node.Join(ctx, c.invite)
	if err != nil {
		return err
	}
	if err := room.Synced(ctx); err != nil {
		return err
	}
	return fetchLevels(ctx, room)
}
