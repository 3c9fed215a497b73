package subscription

import (
	"context"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/interest"
	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// surroundings is a view's streamed chunks and its entities.
//
// It is fed by View.Next, from the view's own queue, and takes more only once
// its last events are out. So it sees everything in the game's order, costs the
// room's lock nothing, and holds little for a game that does not read.
type surroundings struct {
	// mu is taken before a room's lock and the queue's.
	mu  sync.Mutex
	at  Place // as far as Next has come
	out []event.Event

	focus     *Focus
	chunkSize int // 0 until it has been read
	stream    interest.Stream[terrain.Payload]
	loads     map[uint64]context.CancelFunc // by generation
	workers   sync.WaitGroup
	pinned    map[chunk.Coord]pin
	chunkTurn bool

	entities *interest.Entities // nil until the view tracks them
	loading  bool               // their snapshot has begun, or is due
	windows  map[uint64]*window // by watch
}

// pin is a near chunk's collision, which the room's cache holds for it.
type pin struct {
	id     blob.ID
	shapes int
}

// next returns what the surroundings have to say before the queue is looked at, or nil.
func (s *surroundings) next() event.Event {
	if len(s.out) == 0 {
		s.flush()
	}
	if len(s.out) == 0 {
		return nil
	}
	e := s.out[0]
	switch s.out[0] = nil; {
	case len(s.out) > 1:
		s.out = s.out[1:]
	case cap(s.out) == 1: // the next event needs no new list
		s.out = s.out[:0]
	default:
		s.out = nil
	}
	return e
}

func (s *surroundings) flush() {
	if s.entities == nil || s.loading {
		return
	}
	changes := s.entities.Flush()
	for _, e := range changes.Events {
		s.out = append(s.out, e)
	}
	s.showInWindows(changes.Window)
}

// take turns an event from the queue into those that the game gets.
func (s *surroundings) take(e event.Event) {
	switch e := e.(type) {
	case moved:
		s.leave(e)
	case focused:
		s.refocus(e.focus)
	case event.Changed:
		s.changed(e)
	case event.Loaded:
		s.loaded(e)
	default:
		s.out = append(s.out, e)
	}
}

// leave tears down what belongs to the old place, ahead of the announcement of the new one.
func (s *surroundings) leave(e moved) {
	for _, w := range s.windows {
		w.loaded = false
	}
	if s.entities != nil {
		_, room := e.Event.(event.RoomChanging)
		s.entities.Leave(room)
		s.loading = false
	}
	s.refocus(nil)
	s.flush()
	s.at, s.chunkSize, s.out = e.to, 0, append(s.out, e.Event)
}

func (s *surroundings) changed(e event.Changed) {
	switch e.Watch {
	case entityWatch:
		if e.First {
			if s.entities == nil {
				s.entities = interest.NewEntities()
			}
			s.entities.BeginLoad(s.at.Room.Routes())
			s.loading = true
		}
		for _, c := range e.Changes {
			s.entities.Put(c)
		}
	case chunkWatch:
		for _, c := range e.Changes {
			if at, ok := chunk.ParseKey(c.Key); ok {
				s.stream.Edited(at)
			} else if key, ok := cells.ParseKey(c.Key); ok {
				s.stream.CellsEdited(key.Chunk)
			} else if c.Key == chunk.ManifestKey {
				s.resize()
			} else if terrain.IsPartKey(c.Key) || c.Key == cells.ErasedKey {
				s.stream.AllEdited()
			}
		}
	default:
		s.filter(e)
	}
}

func (s *surroundings) loaded(e event.Loaded) {
	switch e.Watch {
	case entityWatch:
		s.entities.EndLoad()
		s.loading = false
	case chunkWatch:
		s.stream.AllEdited()
		s.resize()
	default:
		s.fillWindow(e)
		s.out = append(s.out, e)
	}
}

// resize reads the map's chunk size, and starts the stream again if that has changed.
func (s *surroundings) resize() {
	size := chunk.DefaultSize // with a manifest that cannot be read, each chunk fails and says why
	if index, err := s.at.Room.Terrain.Index(context.Background(), s.at.Map, false); err == nil {
		if m, _, err := index.Manifest(); err == nil {
			size = m.ChunkSize
		}
		index.Release()
	}
	if size != s.chunkSize {
		s.apply(s.stream.Stop())
		s.chunkSize = size
		s.refocus(s.focus)
	}
	if s.entities != nil {
		s.entities.SetChunkSize(size)
	}
}

func (s *surroundings) refocus(f *Focus) {
	s.focus = f
	if f == nil {
		s.apply(s.stream.Stop())
		return
	}
	if s.entities != nil {
		s.entities.SetTiers(f.MaxActive, f.PinTags)
	}
	s.stream.Tick(f.PerTick)
	if s.chunkSize != 0 {
		s.apply(s.stream.Move(chunk.CoordOf(f.Position, s.chunkSize), f.radii()))
	}
}

// apply takes away what a plan says: first the entities, and then the ground under them.
func (s *surroundings) apply(plan interest.Plan) {
	for _, c := range plan.Demote {
		s.setLoaded(c.Coord, event.Far, nil)
	}
	for _, c := range plan.Unload {
		s.setLoaded(c.Coord, 0, nil)
	}
	s.flush()
	for _, c := range plan.Demote {
		s.out = append(s.out, event.ChunkChanged{Kind: event.ChunkDemoted, Coord: c.Coord, Detail: event.Far, Link: linkTo(c.Blob)})
	}
	for _, c := range plan.Unload {
		s.out = append(s.out, event.ChunkChanged{Kind: event.ChunkUnloaded, Coord: c.Coord, Detail: c.Detail, Link: linkTo(c.Blob)})
	}
}

func (s *surroundings) setLoaded(at chunk.Coord, detail event.Detail, with *interest.Result[terrain.Payload]) {
	old, had := s.pinned[at]
	delete(s.pinned, at)
	if with != nil && with.Payload.Built != nil {
		if s.pinned == nil {
			s.pinned = map[chunk.Coord]pin{}
		}
		s.pinned[at] = pin{with.Blob, with.Payload.Built.Flat.Shapes()}
		s.at.Room.Terrain.Loader().Pin(with.Blob, with.Payload.Built)
	}
	if had {
		s.at.Room.Terrain.Loader().Unpin(old.id)
	}
	if s.entities != nil {
		s.entities.SetLoaded(at, detail)
	}
}

// work starts and cancels loads, and queues the next chunk if one may go. It
// returns when to call again if nothing else happens, or zero.
func (s *surroundings) work(f *Queue, deliver bool) (due time.Time) {
	now := time.Now()
	for {
		loads, cancelled := s.stream.Start(now)
		for _, generation := range cancelled {
			if cancel := s.loads[generation]; cancel != nil {
				cancel()
			}
		}
		for _, load := range loads {
			s.start(f, load)
		}
		if !deliver || len(s.out) > 0 {
			break
		}
		d, ok := s.stream.Take(now)
		if !ok {
			break
		}
		s.publish(d)
	}
	return s.stream.Due(now)
}

func (s *surroundings) start(f *Queue, load interest.Load) {
	if f.ctx.Err() != nil {
		return
	}
	if s.loads == nil {
		s.loads = map[uint64]context.CancelFunc{}
	}
	ctx, cancel := context.WithCancel(f.ctx)
	s.loads[load.Generation] = cancel
	at := s.at
	s.workers.Go(func() {
		defer cancel()
		result := at.Room.Terrain.Loader().Payload(ctx, func(ctx context.Context) (terrain.Index, error) { return at.Room.Terrain.Index(ctx, at.Map, true) }, load)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.loads, load.Generation)
		s.stream.Finish(load.Generation, result)
		f.wake()
	})
}

func (s *surroundings) publish(d interest.Delivery[terrain.Payload]) {
	e := event.ChunkChanged{Kind: event.ChunkLoaded, Coord: d.Has.Coord, Detail: d.Want, Link: linkTo(d.Blob), Size: s.chunkSize, Terrain: d.Payload.Terrain, Objects: d.Payload.Objects}
	switch {
	case d.Err != nil:
		e.Kind, e.Err = event.ChunkFailed, d.Err
		s.out = append(s.out, e)
		return
	case !d.Changes():
		return
	case d.Has.Detail != 0 && d.Blob == d.Has.Blob:
		e.Kind = event.ChunkPromoted
	default:
		e.Replaced = d.Has.Detail != 0
	}
	if d.Payload.Built != nil {
		e.Collision = d.Payload.Built.Flat
	}
	s.out = append(s.out, e)
	s.setLoaded(e.Coord, d.Want, &d.Result)
}

// close follows the end of the view's context.
func (s *surroundings) close() {
	s.mu.Lock()
	s.refocus(nil)
	s.out, s.entities = nil, nil
	s.mu.Unlock()
	s.workers.Wait()
}

func linkTo(id blob.ID) (link value.Link) {
	if id != (blob.ID{}) {
		link = id.Link()
	}
	return link
}
