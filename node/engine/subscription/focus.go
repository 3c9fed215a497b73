package subscription

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/interest"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

const (
	maxPinTags = 64
	// maxFocus keeps a focus within the coordinates of the smallest chunks.
	maxFocus = chunk.MaxCoord
)

// Focus has the fields of node.Focus.
type Focus struct {
	Position            [3]float64
	Near, Far, Vertical int
	PerTick             int
	MaxActive           int
	PinTags             []string
}

func (f Focus) radii() interest.Radii {
	return interest.Radii{Near: f.Near, Far: f.Far, Vertical: f.Vertical}
}

func (f Focus) check() error {
	switch {
	case slices.ContainsFunc(f.Position[:], func(x float64) bool { return !(x >= -maxFocus*chunk.MaxSize && x <= maxFocus*chunk.MaxSize) }):
		return roles.Invalid.Errorf("the focus %v is outside any map; give a position in metres", f.Position)
	case f.PerTick < 0 || f.MaxActive < 0:
		return roles.Invalid.Errorf("the chunks per tick and the cap on active entities cannot be negative")
	case f.MaxActive > interest.MaxActive || len(f.PinTags) > maxPinTags:
		return roles.TooLarge.Errorf("at most %d entities may be active, and %d tags pin them", interest.MaxActive, maxPinTags)
	}
	return f.radii().Check()
}

// Checked returns a copy that has the defaults filled in, or why the focus is refused.
func (f Focus) Checked() (*Focus, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	f.MaxActive, f.PinTags = cmp.Or(f.MaxActive, interest.DefaultActive), slices.Clone(f.PinTags)
	if f.PinTags == nil {
		f.PinTags = []string{interest.DefaultPin}
	}
	return &f, nil
}

// SetFocus queues a focus that Checked gave. The caller holds the lock of the
// view's room. read gives what the view sees now, if that is needed.
func (f *Queue) SetFocus(focus *Focus, read func() *keyspace.Reading) {
	if !f.tracks() {
		reading := read()
		defer reading.Release()
		f.track(reading)
	}
	f.focus(focus)
}

// Unfocus queues the end of the focus.
func (f *Queue) Unfocus() { f.focus(nil) }

// Focused returns where the view is, and a copy of the focus that it has reached there, if any.
func (f *Queue) Focused() (at Place, focus *Focus) {
	s := &f.around
	s.mu.Lock()
	defer s.mu.Unlock()
	at = f.Where()
	if s.focus != nil && s.at == at {
		focus = new(*s.focus)
		focus.PinTags = slices.Clone(focus.PinTags)
	}
	return at, focus
}

// Status has the fields of node.StreamStatus.
type Status struct {
	Near, Far                int
	Written                  int
	Collision, Shapes        int
	Backlog, Failed          int
	Builds                   int64
	Entities, Placed, Active int
}

// Touch puts an entity first in line to be active, among those that are as near.
func (f *Queue) Touch(entity uint64) error {
	s := &f.around
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entities == nil || !s.entities.Touch(entity) {
		return roles.NotFound.Errorf("the view has no entity %d", entity)
	}
	f.wake()
	return nil
}

// Entities returns the view's entities, oldest first, as far as Next has come.
func (f *Queue) Entities() []event.Entity {
	s := &f.around
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entities == nil {
		return nil
	}
	return s.entities.All()
}

// Status returns how the view's surroundings stand.
func (f *Queue) Status() (status Status) {
	s := &f.around
	s.mu.Lock()
	defer s.mu.Unlock()
	chunks := s.stream.Counts()
	status = Status{
		Near: chunks.Near, Far: chunks.Far, Written: chunks.Written, Collision: len(s.pinned),
		Backlog: chunks.Backlog + len(s.out) + f.tracked(), Failed: chunks.Failed,
	}
	for _, p := range s.pinned {
		status.Shapes += p.shapes
	}
	if s.at.Room != nil {
		status.Builds = s.at.Room.Terrain.Loader().Builds.Load()
	}
	if s.entities != nil {
		c := s.entities.Counts()
		status.Entities, status.Placed, status.Active = c.Registered, c.Placed, c.Active
		if c.Unflushed || s.loading {
			status.Backlog++
		}
	}
	return status
}
