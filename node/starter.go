package node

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

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/save"
	"github.com/worldnode/worldnode/state/value"
)

const (
	// A marker holds true once all of its scope has been copied, and false while
	// Home's table has no place for some of it.
	markerPrefix = "world:starter:"
	// rewoundNote lists the markers that loading a save has erased, along with
	// what they stood for. Nobody chose to erase that content, so it is copied again.
	rewoundNote = "rewound"
)

var planted, partlyPlanted = value.Value{0xf5}, value.Value{0xf4}

// starter is the save that a game ships.
type starter struct {
	set  atomic.Bool
	mu   sync.RWMutex // held to read file
	file *save.File   // nil for none
}

func (s *starter) replace(file *save.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		_ = s.file.Close() // it was only read
	}
	s.file = file
	s.set.Store(file != nil)
}

// SetStarter names the save or export that Home is filled from, until the node
// closes; "" names none. It checks the whole file, and copies the room-wide
// keys. Each map's are copied the first time that a view enters it in Home.
// That happens once for each, and only for keys that have never been written.
func (n *Node) SetStarter(ctx context.Context, path string) error {
	ctx, done, err := n.work(ctx)
	if err != nil {
		return err
	}
	defer done()
	var file *save.File
	if path != "" {
		if file, err = save.Open(ctx, path, n.folder.SavesDir(), nil); err != nil {
			return fmt.Errorf("starter content: %w", causeOr(ctx, err))
		}
	}
	n.starter.replace(file)
	return n.Home().plant(ctx, "") // now, because they may name the map to start in
}

// plantStarter copies a map's starter content, if this is Home. The caller holds r.mu, which is let go meanwhile.
func (r *Room) plantStarter(ctx context.Context, mapID string) error {
	if !r.home || !r.node.starter.set.Load() {
		return nil
	}
	r.mu.Unlock()
	err := r.plant(ctx, "")
	if err == nil {
		err = r.plant(ctx, mapID)
	}
	if r.mu.Lock(); r.closed {
		return errLeft
	}
	return err
}

// replant follows a load in Home, for the maps that views are in.
func (r *Room) replant(ctx context.Context) {
	scopes := []string{""}
	r.mu.Lock()
	for v := range r.views {
		scopes = append(scopes, v.events.where().mapID)
	}
	r.mu.Unlock()
	for _, scope := range scopes {
		if err := r.plant(ctx, scope); err != nil && ctx.Err() == nil {
			r.log.Warn("starter content waits until its map is entered again", "map", scope, "err", err)
		}
	}
}

func isMarker(key string) bool { return strings.HasPrefix(key, markerPrefix) }

// markerOf returns where a scope is marked. The key names the map, in case Home's table makes it room-wide.
func markerOf(table *routes.Table, scope string) (mapID, key string) {
	if key = markerPrefix + "map:" + scope; scope == "" {
		key = markerPrefix + "room"
	}
	return state.ScopeOf(table, cmp.Or(scope, defaultMap), key), key
}

// noteRewound needs the rewriting lock.
func (r *Room) noteRewound(markers []string) error {
	if len(markers) == 0 {
		return nil
	}
	var rewound []string
	if err := r.node.readNote(r.id, rewoundNote, &rewound); err != nil {
		return err
	}
	return r.node.writeNote(r.id, rewoundNote, slices.Compact(slices.Sorted(slices.Values(append(rewound, markers...)))))
}

// plant copies one scope into Home, unless it is marked.
func (r *Room) plant(ctx context.Context, scope string) error {
	s := &r.node.starter
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.file == nil || !s.file.HasMap(scope) {
		return nil
	}
	unlock, err := r.saves().lockRewriting(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	p := planter{room: r, file: s.file, snap: replica{r}.Snapshot()}
	defer p.snap.Release()

	mapID, key := markerOf(p.snap.Members.Table, scope)
	marker, _, err := p.snap.Get(mapID, key)
	if err != nil || bytes.Equal(marker.Value, planted) {
		return err
	}
	var rewound []string
	if err := r.node.readNote(r.id, rewoundNote, &rewound); err != nil {
		return err
	}
	p.again = slices.Contains(rewound, key)
	if !p.again && marker.Version != 0 && !bytes.Equal(marker.Value, partlyPlanted) { // the game has erased it, or made it its own
		return nil
	}
	if err := p.gate(mapID, key); err != nil {
		r.log.Warn("starter content is not copied, because Home's route table has no place for its marker", "err", err)
		return nil
	}
	if err = p.copy(ctx, scope, marker); err == nil && p.again {
		err = r.node.writeNote(r.id, rewoundNote, slices.DeleteFunc(rewound, func(other string) bool { return other == key }))
	}
	if err != nil {
		return fmt.Errorf("copy the starter content: %w (if its file was replaced, name it again with save.set_starter, or restart the node)", err)
	}
	return nil
}

// planter copies one scope of the starter.
type planter struct {
	room  *Room
	file  *save.File
	snap  *state.Snapshot // Home, before
	again bool            // erased keys are missing too
}

// seed is a write, and the record that it may replace.
type seed struct {
	placedWrite
	over state.Record
}

func (p *planter) gate(mapID, key string) error {
	_, err := p.snap.Members.Gate(roles.Writer{ID: p.room.node.id, Role: routes.Owner}, mapID, key, routes.Durable)
	return err
}

// copy writes the marker last, so that after a crash the rest is copied.
func (p *planter) copy(ctx context.Context, scope string, marker state.Record) error {
	r := p.room
	defer r.guardBlobs()()
	update, linked := r.updates(ctx), map[blob.ID]bool{}
	out := lots[seed]{
		update: func(apply func(*state.Update) error) error {
			err := copyBlobs(ctx, p.file, slices.Collect(maps.Keys(linked)), r.blobs, nil)
			if clear(linked); err != nil {
				return err
			}
			return update(apply)
		},
		apply: func(u *state.Update, s seed) error {
			if !u.Holds(s.over) { // a view has written it meanwhile
				return nil
			}
			return s.apply(u)
		},
	}
	mark, owner := planted, r.node.reowner(p.snap.Members.Table, p.file.Header)
	for v, err := range p.file.InMap(scope) {
		if err != nil {
			return err
		}
		if isMarker(v.Key) || p.file.Hides(v) {
			continue
		}
		key := owner.rename(v.Key)
		if err := p.gate(scope, key); err != nil {
			if marker.Value == nil && bytes.Equal(mark, planted) {
				r.log.Warn("some starter content waits until Home has the route table that it was saved with", "map", scope, "err", err)
			}
			mark = partlyPlanted
			continue
		}
		now, _, err := p.snap.Get(scope, key)
		if err == nil && (now.Version == 0 || p.again && now.Value == nil) {
			blob.Linked(v.Value, func(id blob.ID) { linked[id] = true })
			err = out.add(seed{placedWrite{scope, state.Write{Key: key, Value: v.Value}}, now}, len(key)+len(v.Value))
		}
		if err != nil {
			return err
		}
	}
	if bytes.Equal(mark, marker.Value) {
		return out.flush()
	}
	return cmp.Or(out.add(seed{placedWrite{marker.Map, state.Write{Key: marker.Key, Value: mark}}, marker}, 0), out.flush())
}
