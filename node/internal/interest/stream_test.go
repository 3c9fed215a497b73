package interest

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
)

var start = time.Unix(1000, 0)

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		t.Fatalf("%s: got %s, want %s", what, g, w)
	}
}

// drain finishes every load with a written chunk, and returns what is delivered.
func drain(s *Stream[int]) (all []Delivery[int]) {
	for {
		loads, _ := s.Start(start)
		for _, l := range slices.Backward(loads) {
			s.Finish(l.Generation, Result[int]{Blob: blob.ID{1}})
		}
		d, ok := s.Take(start)
		if !ok {
			return all
		}
		all = append(all, d)
	}
}

func sizes(p Plan) [5]int {
	return [5]int{len(p.LoadFar), len(p.LoadNear), len(p.Promote), len(p.Demote), len(p.Unload)}
}

func TestAMoveYieldsFiveListsAndToAndFroNone(t *testing.T) {
	var s Stream[int]
	radii := Radii{Near: 1, Far: 3}
	move := func(x int32) [5]int {
		plan := s.Move(chunk.Coord{x, 0, -5}, radii)
		drain(&s)
		return sizes(plan)
	}
	same(t, "arriving", move(-1), [5]int{343 - 27, 27, 0, 0, 0})
	same(t, "over the border", move(0), [5]int{49, 0, 9, 0, 0})
	for range 3 {
		same(t, "back", move(-1), [5]int{})
		same(t, "forth", move(0), [5]int{})
	}
	same(t, "on", move(1), [5]int{49, 0, 9, 9, 49})
	same(t, "a teleport", move(100), [5]int{343 - 27, 27, 0, 0, 8 * 49})
	radii = Radii{Near: 0, Far: 2, Vertical: 1}
	same(t, "smaller radii", move(100), [5]int{0, 0, 0, 26, 343 - 75})
	same(t, "stopping", sizes(s.Stop()), [5]int{0, 0, 0, 0, 75})
	same(t, "what is left", s.Counts(), ChunkCounts{})
}

func TestChunksComeNearestFirstAndAsFastAsTheGameAllows(t *testing.T) {
	var s Stream[int]
	s.Move(chunk.Coord{}, Radii{Near: 1, Far: 2})
	var order []chunk.Coord
	for len(order) < 125 {
		s.Tick(5)
		tick := drain(&s)
		same(t, "a tick's chunks", len(tick), 5)
		for _, d := range tick {
			order = append(order, d.Has.Coord)
			same(t, "near", d.Want == event.Near, len(order) <= 27)
		}
	}
	same(t, "sorted", slices.IsSortedFunc(order, nearestFirst(chunk.Coord{})), true)
}

func TestASlowChunkHoldsUpTheOthersOnlyBriefly(t *testing.T) {
	var s Stream[int]
	s.Move(chunk.Coord{}, Radii{Far: 1})
	loads, _ := s.Start(start)
	s.Finish(loads[1].Generation, Result[int]{})
	_, ok := s.Take(start)
	same(t, "taken ahead of a nearer one", ok, false)
	d, _ := s.Take(s.Due(start))
	same(t, "once that is late", d.Load, loads[1])

	s.Move(chunk.Coord{50, 0, 0}, Radii{Far: 4})
	started := 0
	for now := start; !now.IsZero(); now = s.Due(now) {
		loads, _ = s.Start(now)
		started += len(loads)
	}
	same(t, "the loads started while none ends", started, maxInFlight)
}

func TestAFailureIsReportedAndRetriedEverMoreSlowly(t *testing.T) {
	var s Stream[int]
	s.Move(chunk.Coord{}, Radii{})
	now := start
	for _, wait := range []time.Duration{500, 1000, 2000, 4000, 8000, 8000} {
		loads, _ := s.Start(now)
		s.Finish(loads[0].Generation, Result[int]{Err: errors.New("no")})
		d, _ := s.Take(now)
		early, _ := s.Start(now.Add(wait*time.Millisecond - 1))
		same(t, "the failure", []any{d.Err, s.Counts(), s.Due(now).Sub(now), early}, []any{"no", ChunkCounts{Backlog: 1, Failed: 1}, wait * time.Millisecond, []Load{}})
		now = s.Due(now)
	}
	s.Edited(chunk.Coord{})
	same(t, "an edit is tried at once", len(drain(&s)), 1)
}

// A game applies each plan and delivery to a mirror, while loads end in any order, late, or never.
func TestOnlyTheLatestLoadOfAChunkPublishes(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var s Stream[uint64]
		world, mirror, latest := map[chunk.Coord]blob.ID{}, map[chunk.Coord]Chunk{}, map[chunk.Coord]uint64{}
		type job struct {
			Load
			read blob.ID
		}
		var jobs []job
		var centre chunk.Coord
		now, radii := start, Radii{Near: 0, Far: 1}
		near := func() chunk.Coord { return chunk.Coord{random.Int32N(5) - 2, random.Int32N(2), 0} }
		fail := func(format string, args ...any) { t.Fatalf("seed %d: %s", seed, fmt.Sprintf(format, args...)) }
		for step := 0; step < 300 || s.Counts().Backlog > 0; step++ {
			now = now.Add(50 * time.Millisecond)
			switch roll := random.IntN(20); {
			case step > 5000:
				fail("the backlog stays at %+v", s.Counts())
			case step == 0 || roll == 0 && step < 300:
				if centre = near(); random.IntN(5) == 0 {
					radii = Radii{Near: random.IntN(2), Far: 1 + random.IntN(2), Vertical: 1}
				}
				plan := s.Move(centre, radii)
				for _, c := range slices.Concat(plan.Demote, plan.Unload) {
					if mirror[c.Coord] != c {
						fail("%+v is taken from a game that has %+v", c, mirror[c.Coord])
					}
					mirror[c.Coord] = Chunk{c.Coord, event.Far, c.Blob}
				}
				for _, c := range plan.Unload {
					delete(mirror, c.Coord)
				}
			case roll == 1 && step < 300:
				at := near()
				world[at] = blob.ID{byte(random.IntN(3))}
				s.Edited(at)
			}
			loads, _ := s.Start(now)
			for _, l := range loads {
				jobs, latest[l.Has.Coord] = append(jobs, job{l, world[l.Has.Coord]}), l.Generation
			}
			for n := random.IntN(4); n > 0 && len(jobs) > 0; n-- {
				i := random.IntN(len(jobs))
				result := Result[uint64]{Blob: jobs[i].read, Payload: jobs[i].Generation}
				if random.IntN(10) == 0 {
					result.Err = errors.New("no")
				}
				s.Finish(jobs[i].Generation, result)
				jobs = slices.Delete(jobs, i, i+1)
			}
			for d, ok := s.Take(now); ok; d, ok = s.Take(now) {
				at := d.Has.Coord
				if had := mirror[at]; d.Payload != latest[at] || d.Blob != world[at] || had.Detail != d.Has.Detail || had.Blob != d.Has.Blob || radii.detail(offsetOf(at, centre), event.Near) < d.Want {
					fail("%+v is delivered to a game that has %+v", d, had)
				}
				if d.Err == nil {
					mirror[at] = Chunk{at, d.Want, d.Blob}
				}
			}
		}
		for at := range maps.Keys(latest) {
			o, has := offsetOf(at, centre), mirror[at]
			if has.Detail < radii.detail(o, 0) || has.Detail > radii.detail(o, event.Near) || has.Detail != 0 && has.Blob != world[at] {
				fail("around %v the game ends with %+v at %v", centre, has, at)
			}
		}
	}
}

func TestRadiiAreChecked(t *testing.T) {
	for radii, ok := range map[Radii]bool{{}: true, {1, 16, 0}: true, {1, 17, 0}: false, {2, 1, 0}: false, {-1, 1, 0}: false, {1, 57, 1}: true, {1, 1 << 40, 1}: false} {
		same(t, fmt.Sprint(radii), radii.Check() == nil, ok)
	}
}
