package interest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

const (
	bots      = "world:bots:registry:"
	positions = "world:bots:pos:"
)

func entities() *Entities {
	e := NewEntities()
	e.BeginLoad(routes.Default())
	e.EndLoad()
	return e
}

// put takes JSON, or "" to erase.
func put(e *Entities, key, json string) {
	entry := event.Entry{Key: key}
	if json != "" {
		var err error
		if entry.Value, err = value.FromJSON([]byte(json)); err != nil {
			panic(err)
		}
	}
	e.Put(entry)
}

// story returns the events since the last call, such as "placed 1, tier 1 active".
func story(e *Entities) string {
	var parts []string
	for _, change := range e.Flush().Events {
		part := fmt.Sprint(change.Kind, " ", change.ID)
		switch change.Kind {
		case event.EntityRetiered:
			part += " " + change.Tier.String()
		case event.EntityDestroyed:
			part += " " + change.Cause.String()
		case event.EntityUpdated:
			part += " in " + change.Chunk.String()
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func TestOneTeardownForEachIncarnation(t *testing.T) {
	e := entities()
	west, east := chunk.Coord{-1, 0, 0}, chunk.Coord{}
	for _, step := range []struct {
		do   func()
		want string
	}{
		{func() { put(e, bots+"cup", `{"parent": "`+bots+`mule"}`) }, "registered 1"},
		{func() { put(e, positions+"mule", `[-3, 0, 1]`) }, ""},
		{func() { put(e, bots+"mule", `{}`) }, "registered 2, updated 1 in -1,0,0"},
		{func() { e.SetLoaded(west, event.Near) }, "placed 2, placed 1, tier 2 active, tier 1 active"},
		{func() { put(e, positions+"mule", `{"$v3": [-1, 0, 1]}`) }, ""},
		{func() { put(e, positions+"mule", `{"pos": [1, 0, 1]}`) }, "updated 2 in 0,0,0, unplaced 2, updated 1 in 0,0,0, unplaced 1, tier 2 saved, tier 1 saved"},
		{func() { e.SetLoaded(east, event.Far) }, "placed 2, placed 1, tier 2 active, tier 1 active"},
		{func() { put(e, bots+"cup", `{"position": [2, 0, 2]}`) }, "updated 1 in 0,0,0"},
		{func() { put(e, positions+"mule", `{"incarnation": 1, "pos": [-9, 0, 1]}`) }, "updated 2 in 0,0,0, unplaced 2, tier 2 saved"},
		{func() { put(e, bots+"mule", `{"incarnation": 1}`) }, "destroyed 2 replaced, registered 3, placed 3, tier 3 active"},
		{func() { e.SetLoaded(east, 0) }, "unplaced 1, tier 1 saved"},
		{func() { put(e, bots+"cup", "") }, "destroyed 1 erased"},
		{func() { put(e, bots+"cup", ""); e.SetLoaded(east, event.Near) }, ""},
		{func() { put(e, bots+"cup", `7`); put(e, "room:bots:registry:dog", `{"position": [0, 0]}`) }, "registered 4, registered 5, placed 5, tier 5 active"},
		{func() { e.Leave(false) }, "destroyed 3 map, destroyed 4 map"},
		{func() { e.Leave(false) }, ""},
		{func() { e.Leave(true) }, "destroyed 5 room"},
	} {
		step.do()
		same(t, "the events", story(e), step.want)
	}
	same(t, "what is left", len(e.records)+len(e.byID)+len(e.positions)+len(e.children)+len(e.residents)+e.tiers.ranked.Len(), 0)
}

func TestTwoHundredEntitiesSettleAtEightyActive(t *testing.T) {
	e := entities()
	e.SetLoaded(chunk.Coord{}, event.Near)
	e.SetLoaded(chunk.Coord{1, 0, 0}, event.Far)
	// The first ten are pinned, five of them out of sight. Of the rest, every other one is far.
	for i := range 200 {
		x, tags := 1+i%2*32, "[]"
		if i < 10 {
			x, tags = 1+i%2*3200, `["boss", "pinned"]`
		}
		put(e, fmt.Sprint(bots, i), fmt.Sprintf(`{"position": [%d, 0, 0], "tags": %s}`, x, tags))
		e.Flush()
	}
	for i, entity := range e.All() {
		same(t, fmt.Sprint("entity ", i, " is active"), entity.Tier == event.TierActive, i < 10 || i >= 60 && i%2 == 0)
	}
	same(t, "the counts", e.Counts(), EntityCounts{Registered: 200, Placed: 195, Active: 80})

	e.Touch(11)
	same(t, "touching a near one", story(e), "tier 61 background, tier 11 active")
	e.Touch(12)
	put(e, positions+"12", "[2, 0, 0]")
	same(t, "touching a far one, and moving another", story(e), "")
	e.SetTiers(3, []string{"boss"})
	e.Flush()
	same(t, "a cap below the pinned", e.Counts().Active, 10)
}

// A game keeps a mirror from the events alone, which must match what the keys and the chunks say.
func TestEventsKeepAMirrorOfTheEntities(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		e, limit := entities(), 1+random.IntN(4)
		e.SetTiers(limit, nil)
		keys, loaded := map[string]string{}, map[int32]event.Detail{}
		mirror, window, ended := map[uint64]event.Entity{}, map[string]string{}, map[uint64]bool{}
		fail := func(format string, args ...any) { t.Fatalf("seed %d: %s", seed, fmt.Sprintf(format, args...)) }
		set := func(key, json string) {
			if keys[key] = json; json == "" {
				delete(keys, key)
			}
			put(e, key, json)
		}
		// place follows the parents by the keys alone.
		place := func(name string) bool {
			for range 10 {
				var parent string
				var x int32
				if _, err := fmt.Sscanf(keys[bots+name], `{"parent":"`+bots+`%1s`, &parent); err == nil {
					name = parent
					continue
				}
				_, err := fmt.Sscanf(keys[positions+name], "[%d", &x)
				return keys[bots+name] != "" && err == nil && loaded[x/32] != 0
			}
			return false
		}
		for range 200 {
			for range 1 + random.IntN(3) {
				name := fmt.Sprint(random.IntN(6))
				switch roll := random.IntN(20); {
				case roll < 4:
					set(bots+name, fmt.Sprintf(`{"incarnation":%d}`, random.IntN(2)))
				case roll < 7:
					set(bots+name, fmt.Sprintf(`{"parent":"%s%d"}`, bots, random.IntN(6)))
				case roll < 12:
					set(positions+name, fmt.Sprintf("[%d,0,0]", random.IntN(96)))
				case roll < 14:
					set([]string{bots, positions}[roll%2]+name, "")
				case roll < 18:
					x := random.Int32N(3)
					loaded[x] = event.Detail(random.IntN(3))
					e.SetLoaded(chunk.Coord{x, 0, 0}, loaded[x])
				case roll < 19:
					e.Touch(random.Uint64N(e.lastID + 1))
				default: // a replacing snapshot, in which one key has gone
					delete(keys, []string{bots, positions}[random.IntN(2)]+name)
					e.BeginLoad(routes.Default())
					for _, key := range slices.Sorted(maps.Keys(keys)) {
						put(e, key, keys[key])
					}
					e.EndLoad()
				}
			}
			changes := e.Flush()
			for _, change := range changes.Events {
				was, known := mirror[change.ID]
				if ended[change.ID] || known == (change.Kind == event.EntityRegistered) || change.Kind == event.EntityPlaced && was.Placed || change.Kind == event.EntityUnplaced && !was.Placed {
					fail("%+v comes to a game that has %+v", change, was)
				}
				if mirror[change.ID] = change.Entity; change.Kind == event.EntityDestroyed {
					delete(mirror, change.ID)
					ended[change.ID] = true
				}
				if active := slices.DeleteFunc(slices.Collect(maps.Values(mirror)), func(m event.Entity) bool { return m.Tier != event.TierActive }); len(active) > limit {
					fail("%d are active", len(active))
				}
			}
			for _, entry := range changes.Window {
				if window[entry.Key] = entry.Value.String(); entry.Value == nil {
					delete(window, entry.Key)
				}
			}

			want, placed, active := map[string]string{}, 0, 0
			for _, m := range mirror {
				name := strings.TrimPrefix(m.Key, bots)
				if m.State.String() != keys[m.Key] || m.Placed != place(name) || m.Placed != (m.Tier != event.TierSaved) {
					fail("the game has %+v, with the keys %v and the chunks %v", m, keys, loaded)
				}
				if m.Placed {
					want[m.Key], want[positions+name], placed = keys[m.Key], keys[positions+name], placed+1
				}
				if m.Tier == event.TierActive {
					active++
				}
			}
			maps.DeleteFunc(want, func(_, json string) bool { return json == "" })
			registered := slices.DeleteFunc(slices.Collect(maps.Keys(keys)), func(key string) bool { return !strings.HasPrefix(key, bots) })
			if len(mirror) != len(registered) || active != min(limit, placed) || !maps.Equal(window, want) || len(e.Window()) != len(want) {
				fail("the game has %v and the window %v, with the keys %v", mirror, window, keys)
			}
		}
	}
}

func TestARowMayHoldItsOwnPositions(t *testing.T) {
	table, err := routes.Parse([]byte(strings.Replace(routes.DefaultText(), `prefix = "player:pos:"`, `prefix = "player:pos:"`+"\n"+`entity_positions = "player:pos:"`, 1)))
	if err != nil {
		t.Fatal(err)
	}
	e := NewEntities()
	e.BeginLoad(table)
	e.SetLoaded(chunk.Coord{}, event.Near)
	put(e, "player:pos:ana", "[1, 0, 1]")
	put(e, bots+"cup", `{"parent": "player:pos:ana"}`)
	e.Flush()
	put(e, "player:pos:ana", "[2, 0, 1]")
	same(t, "a step", story(e), "updated 1 in 0,0,0")
	same(t, "where the cup is", e.All()[1].Position, [3]float64{2, 0, 1})
	put(e, "player:pos:ana", "")
	same(t, "leaving", story(e), "destroyed 1 erased, updated 2 in 0,0,0, unplaced 2, tier 2 saved")
}

// BenchmarkFocusStep crosses a chunk border at every step, among 10,000 entities on 32 by 32 chunks.
func BenchmarkFocusStep(b *testing.B) {
	e, random := entities(), rand.New(rand.NewPCG(1, 2))
	for i := range 10_000 {
		put(e, fmt.Sprint(bots, i), fmt.Sprintf(`{"position": [%d, 0, %d]}`, random.IntN(1024), random.IntN(1024)))
	}
	e.Flush()
	var s Stream[int]
	step, events := int32(0), 0
	for b.Loop() {
		step++
		plan := s.Move(chunk.Coord{4 + max(step%46-23, 23-step%46), 0, 16}, Radii{Near: 2, Far: 4})
		for _, c := range plan.Demote {
			e.SetLoaded(c.Coord, event.Far)
		}
		for _, c := range plan.Unload {
			e.SetLoaded(c.Coord, 0)
		}
		events += len(e.Flush().Events)
		for _, d := range drain(&s) {
			e.SetLoaded(d.Has.Coord, d.Want)
			events += len(e.Flush().Events)
		}
	}
	b.ReportMetric(float64(events)/float64(b.N), "events/op")
}
