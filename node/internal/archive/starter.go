package archive

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/worldnode/worldnode/node/internal/save"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/secret"
	"github.com/worldnode/worldnode/state/value"
)

// A marker holds true once all of its scope has been copied, and false while
// Home's table has no place for some of it.
const markerPrefix = "world:starter:"

var copied, partlyCopied = value.Value{cborhead.True}, value.Value{cborhead.False}

// Notes is where a Starter keeps the markers that loading a save has erased, along with
// what they stood for. Nobody chose to erase that content, so it is copied again.
type Notes interface {
	Rewound() ([]string, error)
	SetRewound(markers []string) error
}

// Starter is the save that a game ships, if any. It is safe for concurrent use.
type Starter struct {
	notes      Notes
	defaultMap string

	set  atomic.Bool
	mu   sync.RWMutex // held to read file
	file *save.File   // nil for none
}

// NewStarter returns one that has no file. If Home's table scopes markers by the map, the room's goes in defaultMap.
func NewStarter(notes Notes, defaultMap string) *Starter {
	return &Starter{notes: notes, defaultMap: defaultMap}
}

// Replace takes over a file, which may be nil, and closes the one before.
func (s *Starter) Replace(file *save.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		_ = s.file.Close() // it was only read
	}
	s.file = file
	s.set.Store(file != nil)
}

// HasFile never blocks.
func (s *Starter) HasFile() bool { return s.set.Load() }

// rewindLocked records markers that a load has erased. It needs Home's rewriting lock.
func (s *Starter) rewindLocked(markers []string) error {
	if len(markers) == 0 {
		return nil
	}
	rewound, err := s.notes.Rewound()
	if err != nil {
		return err
	}
	return s.notes.SetRewound(slices.Compact(slices.Sorted(slices.Values(append(rewound, markers...)))))
}

func isMarker(key string) bool { return strings.HasPrefix(key, markerPrefix) }

// markerOf returns where a scope is marked. The key names the map, in case Home's table makes it room-wide.
func (s *Starter) markerOf(table *routes.Table, scope string) (mapID, key string) {
	key = markerPrefix + "map:" + scope
	if scope == "" {
		key = markerPrefix + "room"
	}
	return state.ScopeOf(table, cmp.Or(scope, s.defaultMap), key), key
}

// Plant copies one scope into Home, unless it is marked.
func (s *Starter) Plant(ctx context.Context, home *Archive, scope string) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.file == nil || !s.file.HasMap(scope) {
		return nil
	}
	unlock, err := home.lockRewriting(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	p := starterCopy{home: home, self: home.Self.String(), file: s.file, snap: home.room.Snapshot()}
	defer p.snap.Release()

	mapID, key := s.markerOf(p.snap.Members.Table, scope)
	marker, _, err := p.snap.Get(mapID, key)
	if err != nil || bytes.Equal(marker.Value, copied) {
		return err
	}
	rewound, err := s.notes.Rewound()
	if err != nil {
		return err
	}
	p.again = slices.Contains(rewound, key)
	if !p.again && marker.Version != 0 && !bytes.Equal(marker.Value, partlyCopied) { // the game has erased it, or made it its own
		return nil
	}
	if err := p.gate(mapID, key); err != nil {
		home.Log.Warn("starter content is not copied, because Home's route table has no place for its marker", "err", err)
		return nil
	}
	if err = p.copy(ctx, scope, marker); err == nil && p.again {
		err = s.notes.SetRewound(slices.DeleteFunc(rewound, func(other string) bool { return other == key }))
	}
	if err != nil {
		return fmt.Errorf("copy the starter content: %w (if its file was replaced, name it again with save.set_starter, or restart the node)", err)
	}
	return nil
}

// starterCopy copies one scope of the starter.
type starterCopy struct {
	home  *Archive
	self  string
	file  *save.File
	snap  *state.Snapshot // Home, before
	again bool            // erased keys are missing too
}

// conditionalWrite is a write, and the record that it may replace.
type conditionalWrite struct {
	placedWrite
	over state.Record
}

func (p *starterCopy) gate(mapID, key string) error {
	_, err := p.snap.Members.Gate(roles.Writer{ID: p.self, Role: routes.Owner}, mapID, key, routes.Durable)
	return err
}

// copy writes the marker last, so that after a crash the rest is copied.
func (p *starterCopy) copy(ctx context.Context, scope string, marker state.Record) error {
	home := p.home
	defer home.room.HoldBlobs()()
	update, linked := home.updates(ctx), map[blob.ID]bool{}
	out := batcher[conditionalWrite]{
		update: func(apply func(*state.Update) error) error {
			err := copyBlobs(ctx, p.file, slices.Collect(maps.Keys(linked)), home.Blobs, nil)
			clear(linked)
			if err != nil {
				return err
			}
			return update(apply)
		},
		apply: func(u *state.Update, s conditionalWrite) error {
			if !u.Holds(s.over) { // a view has written it meanwhile
				return nil
			}
			return s.apply(u)
		},
	}
	mark, owner := copied, newAuthorRenamer(p.snap.Members.Table, p.file.Header, home.Self)
	warnOfSealed := sync.OnceFunc(func() {
		home.Log.Warn("the starter content's sealed values are left out, since no player could open them; write them plainly in an export", "map", scope)
	})
	for v, err := range p.file.InMap(scope) {
		if err != nil {
			return err
		}
		if isMarker(v.Key) || p.file.Hides(v) || v.EndedBy(home.room.Now()) {
			continue
		}
		if secret.IsSealed(v.Value) {
			warnOfSealed()
			continue
		}
		key := owner.rename(v.Key)
		if err := p.gate(scope, key); err != nil {
			if marker.Value == nil && bytes.Equal(mark, copied) {
				home.Log.Warn("some starter content waits until Home has the route table that it was saved with", "map", scope, "err", err)
			}
			mark = partlyCopied
			continue
		}
		now, _, err := p.snap.Get(scope, key)
		if err == nil && (now.Version == 0 || p.again && now.Value == nil) {
			blob.Linked(v.Value, func(id blob.ID) { linked[id] = true })
			if v.Value, err = home.sealed(p.snap.Members.Table, key, v.Value); err == nil {
				err = out.add(conditionalWrite{placedWrite{scope, state.Write{Key: key, Value: v.Value, Expires: v.Expires}}, now}, len(key)+len(v.Value))
			}
		}
		if err != nil {
			return err
		}
	}
	if bytes.Equal(mark, marker.Value) {
		return out.flush()
	}
	return cmp.Or(out.add(conditionalWrite{placedWrite{marker.Map, state.Write{Key: marker.Key, Value: mark}}, marker}, 0), out.flush())
}
