package interest

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
)

const (
	// maxLoads bounds the loads that are under way or waiting to be taken, and so their memory.
	// Those that are late count only against maxInFlight, so that a silent member does not hold up the rest.
	maxLoads    = 32
	maxInFlight = 256
	// orderTimeout is how long a finished load waits for a nearer one.
	orderTimeout = 250 * time.Millisecond
	// A failed load is tried again after firstRetry, doubling up to lastRetry.
	firstRetry = 500 * time.Millisecond
	lastRetry  = 8 * time.Second
)

// Chunk is a place in the map, and what a view has of it.
type Chunk struct {
	Coord  chunk.Coord
	Detail event.Detail
	Blob   blob.ID // zero if it is unwritten
}

// Plan is what a move calls for, each list nearest first. Demotions and unloads
// have taken effect. The rest come through Start, Finish and Take.
type Plan struct {
	LoadFar, LoadNear, Promote []chunk.Coord
	Demote, Unload             []Chunk // as the view had them
}

// Load is work for the caller: to find the chunk at Has.Coord, and make the payload that takes the view from Has to Want.
type Load struct {
	Generation uint64
	Has        Chunk
	Want       event.Detail
}

// Result is how a load ended.
type Result[P any] struct {
	Blob    blob.ID
	Payload P
	Err     error
}

// Delivery is a load's result, now that it counts.
type Delivery[P any] struct {
	Load
	Result[P]
}

// Stream follows a focus through a map's chunks. P is a chunk's payload. It is
// not safe for concurrent use, and its zero value has no focus.
type Stream[P any] struct {
	centre  chunk.Coord
	radii   Radii
	focused bool

	slots      map[chunk.Coord]*slot[P]
	queue      []chunk.Coord // farthest first, if sorted. It may hold places that are no longer queued
	sorted     bool
	inFlight   []*slot[P] // loading or finished, nearest first
	failed     []*slot[P]
	cancelled  []uint64
	generation uint64

	perTick, taken int
}

type stage uint8

const (
	settled stage = iota
	queued
	loading
	finished
	failed
)

type slot[P any] struct {
	has   Chunk
	want  event.Detail
	stale bool // its key may have changed since it was read
	again bool // it has been edited during the load that is under way
	stage stage

	generation uint64
	since      time.Time // when it started loading, or may be tried again
	retry      time.Duration
	result     Result[P]
}

// Move sets the focus, with radii that have passed Check.
func (s *Stream[P]) Move(centre chunk.Coord, radii Radii) (plan Plan) {
	if s.focused && centre == s.centre && radii == s.radii {
		return plan
	}
	if s.slots == nil {
		s.slots = map[chunk.Coord]*slot[P]{}
	}
	resized := radii != s.radii
	s.centre, s.radii, s.focused, s.sorted = centre, radii, true, false
	for at, sl := range s.slots {
		had := sl.want
		if resized {
			had = 0
		}
		s.setWant(sl, radii.detail(offsetOf(at, centre), had), &plan)
	}
	wide, high := int32(radii.Far), int32(radii.height(radii.Far))
	for x := -wide; x <= wide; x++ {
		for y := -high; y <= high; y++ {
			for z := -wide; z <= wide; z++ {
				if at := (chunk.Coord{centre[0] + x, centre[1] + y, centre[2] + z}); s.slots[at] == nil && at.Valid() {
					s.slots[at] = &slot[P]{has: Chunk{Coord: at}}
					s.setWant(s.slots[at], radii.detail(offsetOf(at, centre), 0), &plan)
				}
			}
		}
	}
	return s.tidy(plan)
}

// Stop drops the focus, and with it every chunk.
func (s *Stream[P]) Stop() (plan Plan) {
	for _, sl := range s.slots {
		s.setWant(sl, 0, &plan)
	}
	s.focused = false
	return s.tidy(plan)
}

func (s *Stream[P]) tidy(plan Plan) Plan {
	order := nearestFirst(s.centre)
	for _, list := range [...][]chunk.Coord{plan.LoadFar, plan.LoadNear, plan.Promote} {
		slices.SortFunc(list, order)
	}
	for _, list := range [...][]Chunk{plan.Demote, plan.Unload} {
		slices.SortFunc(list, func(a, b Chunk) int { return order(a.Coord, b.Coord) })
	}
	slices.SortFunc(s.inFlight, s.nearer)
	s.queue = slices.DeleteFunc(s.queue, func(at chunk.Coord) bool { return s.slots[at] == nil || s.slots[at].stage != queued })
	s.failed = slices.DeleteFunc(s.failed, func(sl *slot[P]) bool { return sl.stage != failed })
	return plan
}

func (s *Stream[P]) nearer(a, b *slot[P]) int {
	return nearestFirst(s.centre)(a.has.Coord, b.has.Coord)
}

func (s *Stream[P]) setWant(sl *slot[P], want event.Detail, plan *Plan) {
	if want == sl.want {
		return
	}
	sl.want = want
	switch at, has := sl.has.Coord, sl.has.Detail; {
	case want == 0 && has != 0:
		plan.Unload = append(plan.Unload, sl.has)
	case want == event.Far && has == event.Near:
		plan.Demote, sl.has.Detail = append(plan.Demote, sl.has), event.Far
	case want == event.Near && has == event.Far:
		plan.Promote = append(plan.Promote, at)
	case want == event.Near && has == 0:
		plan.LoadNear = append(plan.LoadNear, at)
	case want == event.Far && has == 0:
		plan.LoadFar = append(plan.LoadFar, at)
	}
	s.restart(sl)
	if want == 0 {
		delete(s.slots, sl.has.Coord)
	}
}

// restart cancels a slot's load, and queues another if one is needed.
func (s *Stream[P]) restart(sl *slot[P]) {
	was := sl.stage
	if was == loading || was == finished {
		s.removeInFlight(sl)
	}
	if was == loading {
		s.cancelled = append(s.cancelled, sl.generation)
	}
	sl.stage, sl.again = settled, false
	if sl.want > sl.has.Detail || sl.want != 0 && sl.stale {
		sl.stage = queued
		if was != queued {
			s.queue, s.sorted = append(s.queue, sl.has.Coord), false
		}
	}
}

func (s *Stream[P]) removeInFlight(sl *slot[P]) {
	sl.result = Result[P]{}
	s.inFlight = slices.DeleteFunc(s.inFlight, func(other *slot[P]) bool { return other == sl })
}

// Edited says that the key of a place has changed.
func (s *Stream[P]) Edited(at chunk.Coord) {
	if sl := s.slots[at]; sl != nil {
		sl.stale, sl.retry = true, 0
		s.restart(sl)
	}
}

// CellsEdited is Edited, but lets a load that is under way be delivered before the next one starts.
// Otherwise a chunk that is dug more often than it can be loaded would never arrive.
func (s *Stream[P]) CellsEdited(at chunk.Coord) {
	switch sl := s.slots[at]; {
	case sl == nil:
	case sl.stage == loading || sl.stage == finished:
		sl.stale, sl.again = true, true
	default:
		s.Edited(at)
	}
}

// AllEdited says that any may have.
func (s *Stream[P]) AllEdited() {
	for at := range s.slots {
		s.Edited(at)
	}
}

// Tick lets perTick more written chunks be taken before the next Tick. 0 lifts the limit.
func (s *Stream[P]) Tick(perTick int) { s.perTick, s.taken = perTick, 0 }

// Start returns the loads to begin, nearest first, and the generations of those to give up.
func (s *Stream[P]) Start(now time.Time) (loads []Load, cancelled []uint64) {
	s.failed = slices.DeleteFunc(s.failed, func(sl *slot[P]) bool {
		if sl.stage == failed && !now.Before(sl.since) {
			s.restart(sl)
		}
		return sl.stage != failed
	})
	limit := maxLoads
	for _, sl := range s.inFlight {
		if sl.stage == loading && now.Sub(sl.since) >= orderTimeout {
			limit = min(limit+1, maxInFlight)
		}
	}
	if !s.sorted && len(s.inFlight) < limit {
		order := nearestFirst(s.centre)
		slices.SortFunc(s.queue, func(a, b chunk.Coord) int { return order(b, a) })
		s.sorted = true
	}
	for ; len(s.queue) > 0 && len(s.inFlight) < limit; s.queue = s.queue[:len(s.queue)-1] {
		if sl := s.slots[s.queue[len(s.queue)-1]]; sl != nil && sl.stage == queued {
			s.generation++
			sl.stage, sl.generation, sl.since = loading, s.generation, now
			at, _ := slices.BinarySearchFunc(s.inFlight, sl, s.nearer)
			s.inFlight, loads = slices.Insert(s.inFlight, at, sl), append(loads, Load{s.generation, sl.has, sl.want})
		}
	}
	cancelled, s.cancelled = s.cancelled, nil
	return loads, cancelled
}

// Finish takes the result of a load. That of one which was cancelled or overtaken is dropped.
func (s *Stream[P]) Finish(generation uint64, result Result[P]) {
	for _, sl := range s.inFlight {
		if sl.stage == loading && sl.generation == generation {
			sl.stage, sl.result = finished, result
		}
	}
}

// Take returns the nearest finished load that may be delivered now. Unless it
// failed, the view has that chunk from here on.
func (s *Stream[P]) Take(now time.Time) (d Delivery[P], ok bool) {
	for _, sl := range s.inFlight {
		if sl.stage == loading && now.Sub(sl.since) < orderTimeout {
			break
		}
		d = Delivery[P]{Load{sl.generation, sl.has, sl.want}, sl.result}
		paid := d.Err == nil && d.Blob != blob.ID{} && d.Changes()
		if sl.stage == loading || paid && s.perTick > 0 && s.taken >= s.perTick {
			continue
		}
		s.removeInFlight(sl)
		if paid {
			s.taken++
		}
		if d.Err != nil {
			sl.retry = min(max(2*sl.retry, firstRetry), lastRetry)
			sl.stage, sl.since, s.failed = failed, now.Add(sl.retry), append(s.failed, sl)
		} else {
			sl.stage, sl.stale, sl.retry, sl.has.Detail, sl.has.Blob = settled, sl.again, 0, sl.want, d.Blob
			s.restart(sl)
		}
		return d, true
	}
	return Delivery[P]{}, false
}

// Changes reports whether a delivery that has not failed gives the view anything new.
func (d Delivery[P]) Changes() bool { return d.Want != d.Has.Detail || d.Blob != d.Has.Blob }

// Due returns when time alone could next give Start or Take something to do, or zero.
func (s *Stream[P]) Due(now time.Time) (due time.Time) {
	sooner := func(t time.Time) {
		if t.After(now) && (due.IsZero() || t.Before(due)) {
			due = t
		}
	}
	for _, sl := range s.inFlight {
		if sl.stage == loading {
			sooner(sl.since.Add(orderTimeout))
		}
	}
	for _, sl := range s.failed {
		sooner(sl.since)
	}
	return due
}

// ChunkCounts is how a stream stands. Near and Far count unwritten chunks too.
type ChunkCounts struct {
	Near, Far, Written int
	Backlog            int // to be loaded or delivered
	Failed             int // and waiting to be tried again
}

// Counts returns how the stream stands.
func (s *Stream[P]) Counts() (c ChunkCounts) {
	count := func(n *int, is bool) {
		if is {
			*n++
		}
	}
	for _, sl := range s.slots {
		count(&c.Near, sl.has.Detail == event.Near)
		count(&c.Far, sl.has.Detail == event.Far)
		count(&c.Written, sl.has.Blob != blob.ID{})
		count(&c.Backlog, sl.stage != settled)
		count(&c.Failed, sl.stage == failed)
	}
	return c
}
