package chaos

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// table has a durable and a realtime row for the room, and the same for each map, and those that cells need.
const table = `unrouted = "reject"
route = [
  {prefix = "room:", channel = "durable", role = "peer", map_scope = "", author = []},
  {prefix = "map:", channel = "durable", role = "peer", map_scope = "map:", author = []},
  {prefix = "live:room:", channel = "realtime", role = "", map_scope = "", author = []},
  {prefix = "live:map:", channel = "realtime", role = "", map_scope = "live:map:", author = []},
  {prefix = "live:kept:", channel = "realtime", role = "", map_scope = "", author = [], on_leave = "keep"},
  {prefix = "world:chunks:", channel = "durable", role = "mod", map_scope = "world:chunks:", author = []},
  {prefix = "world:terrain:", channel = "durable", role = "peer", map_scope = "world:terrain:", author = []},
]
`

var mapIDs = []string{"default", "cave", "hill"}

// How many keys, or groups of keys, each scope has of each kind.
const (
	ownKeys      = 64 // for each game, which writes each at most once between checks, so that no loss is hidden
	ownGroups    = 12 // likewise
	sharedKeys   = 8
	sharedGroups = 3

	sharedCounters = 4
	cellsInAMap    = 256
)

// A group's keys are only ever written together, by one batch, all with one value.
const (
	groupWidth = 4
	wideWidth  = 200 // enough, with the largest values, that the store needs more than one transaction
)

var errTorn = errors.New("a batch is torn")

func placeOf(mapID, key string) place {
	if strings.HasPrefix(key, "map:") || strings.HasPrefix(key, "live:map:") || strings.HasPrefix(key, "world:terrain:") {
		return place{mapID, key}
	}
	return place{"", key}
}

// kind says how a place is judged.
type kind int

const (
	plainKey       kind = iota // by the ledger
	cell                       // likewise, though it is no key, so no game's mirror has it
	counter                    // by the record of adds
	decidedCounter             // likewise
	packedCells                // the keys in which a node stores cells: only by being the same everywhere
	drop                       // by having expired in every game
	realtimeKey                // by what the games have
)

func (p place) kind() kind {
	first, rest, _ := strings.Cut(p.key, ":")
	second, _, _ := strings.Cut(rest, ":")
	switch {
	case first == "live":
		return realtimeKey
	case first == "cell":
		return cell
	case first == "world":
		return packedCells
	case second == "counter":
		return counter
	case second == "decided":
		return decidedCounter
	case second == "drop":
		return drop
	}
	return plainKey
}

func (p place) is(kinds ...kind) bool { return slices.Contains(kinds, p.kind()) }

// cellAt spreads the cells over four chunks.
func cellAt(i int) [3]int { return [3]int{i%16 - 8, 0, i/16 - 8} }

func cellPlace(mapID string, i int) place { return place{mapID, fmt.Sprint("cell:", cellAt(i))} }

// group returns the keys of the group that p names.
func (p place) group(width int) []place {
	places := make([]place, width)
	for i := range places {
		places[i] = place{p.scope, fmt.Sprint(p.key, "/", width, "/", i)}
	}
	return places
}

// whole checks that a snapshot or a commit has all of each group that it has any of.
func whole(hashes map[place]hash) error {
	type batch struct {
		group place
		width string
		hash  hash
	}
	counts := map[batch]int{}
	for p, m := range hashes {
		if parts := strings.Split(p.key, "/"); len(parts) == 3 {
			counts[batch{place{p.scope, parts[0]}, parts[1], m}]++
		}
	}
	for b, n := range counts {
		if fmt.Sprint(n) != b.width {
			return fmt.Errorf("%w: %d of the %s keys of %v have %x", errTorn, n, b.width, b.group, b.hash)
		}
	}
	return nil
}
