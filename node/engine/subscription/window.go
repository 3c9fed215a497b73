package subscription

import (
	"maps"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/event"
)

// window is a watch that has an entity's keys only while it is placed. It gets
// those from the surroundings, and any other key from the queue.
type window struct {
	prefix string
	loaded bool
}

func (w *window) covered(entries []event.Entry) (covered []event.Entry) {
	for _, e := range entries {
		if strings.HasPrefix(e.Key, w.prefix) {
			covered = append(covered, e)
		}
	}
	return covered
}

// filter passes on a watch's event, without the keys of entities if it is a window.
func (s *surroundings) filter(e event.Changed) {
	if w := s.windows[e.Watch]; w != nil {
		w.loaded = w.loaded && !e.First
		e.Changes = slices.DeleteFunc(e.Changes, func(c event.Entry) bool { return s.entities != nil && s.entities.Owns(c.Key) })
		if len(e.Changes) == 0 && !e.First {
			return
		}
	}
	s.out = append(s.out, e)
}

// fillWindow ends a window's snapshot with the entities that are placed.
func (s *surroundings) fillWindow(end event.Loaded) {
	w := s.windows[end.Watch]
	if w == nil {
		return
	}
	s.flush()
	if s.entities != nil {
		for page := range slices.Chunk(w.covered(s.entities.Window()), keyspace.PageEntries) {
			s.out = append(s.out, event.Changed{Watch: end.Watch, Room: end.Room, Map: end.Map, Snapshot: true, Changes: page})
		}
	}
	w.loaded = true
}

func (s *surroundings) showInWindows(entries []event.Entry) {
	if len(entries) == 0 {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(s.windows)) {
		if w := s.windows[id]; w.loaded {
			if changes := w.covered(entries); changes != nil {
				s.out = append(s.out, event.Changed{Watch: id, Room: s.at.Room.ID, Map: s.at.Map, Changes: changes})
			}
		}
	}
}

// unwatch drops a watch's events that are on their way out.
func (s *surroundings) unwatch(id uint64) {
	delete(s.windows, id)
	s.out = slices.DeleteFunc(s.out, func(e event.Event) bool {
		changed, _ := e.(event.Changed)
		loaded, _ := e.(event.Loaded)
		return changed.Watch == id || loaded.Watch == id
	})
}
