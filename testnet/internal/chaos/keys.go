package chaos

import (
	"errors"
	"fmt"
	"strings"
)

// table has a durable and a realtime row for the room, and the same for each map.
const table = `unrouted = "reject"
route = [
  {prefix = "room:", channel = "durable", role = "peer", map_scope = "", author = []},
  {prefix = "map:", channel = "durable", role = "peer", map_scope = "map:", author = []},
  {prefix = "live:room:", channel = "realtime", role = "", map_scope = "", author = []},
  {prefix = "live:map:", channel = "realtime", role = "", map_scope = "live:map:", author = []},
  {prefix = "live:kept:", channel = "realtime", role = "", map_scope = "", author = [], on_leave = "keep"},
]
`

var mapIDs = []string{"default", "cave", "hill"}

// How many keys, or groups of keys, each scope has of each kind.
const (
	ownKeys      = 64 // for each game, which writes each at most once between checks, so that no loss is hidden
	ownGroups    = 12 // likewise
	sharedKeys   = 8
	sharedGroups = 3
)

// A group's keys are only ever written together, by one batch, all with one value.
const (
	groupWidth = 4
	wideWidth  = 200 // enough, with the largest values, that the store needs more than one transaction
)

var errTorn = errors.New("a batch is torn")

func placeOf(mapID, key string) place {
	if strings.HasPrefix(key, "map:") || strings.HasPrefix(key, "live:map:") {
		return place{mapID, key}
	}
	return place{"", key}
}

func (p place) realtime() bool { return strings.HasPrefix(p.key, "live:") }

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
