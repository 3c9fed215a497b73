package assemble

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// SpawnRank is how clearly an object says that players start at it. The ranks of
// its name and its class add up, so that of a SpawnPoint named "goblin" and one
// named "player" the second wins. Zero is not at all.
type SpawnRank int

const (
	rankHint   SpawnRank = 1 // "start" or "player", which may mean something else
	rankSpawn  SpawnRank = 3 // "spawn point", of no one in particular
	rankPlayer SpawnRank = 5 // "player start"
	rankExact  SpawnRank = 6 // the name is "spawn" and no more
	// RankDeclared is for a property or an extension that says so, and beats any name.
	RankDeclared SpawnRank = 20
)

const placeWords = `(point|pos|position|location|marker|area)?`

var (
	notLetters  = regexp.MustCompile(`[23]d\b|\PL+?`)
	playerNames = regexp.MustCompile(`^((info)?(player|hero|default|initial)(spawn|start)` + placeWords + `|(spawn|start)` + placeWords + `player)$`)
	hintNames   = regexp.MustCompile(`^(start|entrance|(player|hero)` + placeWords + `)$`)
	spawnNames  = regexp.MustCompile(`^(spawn|start|starting)` + placeWords + `$`)
)

// rankOf reads a name without its letter case, numbers and punctuation.
func rankOf(name string) SpawnRank {
	const longest = 64 // no spawn's name is longer, and others are not worth matching
	if name == "" || len(name) > longest {
		return 0
	}
	switch word := notLetters.ReplaceAllString(strings.ToLower(name), ""); {
	case playerNames.MatchString(word):
		return rankPlayer
	case hintNames.MatchString(word):
		return rankHint
	case spawnNames.MatchString(word):
		return rankSpawn
	}
	return 0
}

// RankSpawn ranks an object by its name, class, layer and custom properties.
func RankSpawn(o *chunk.Object, properties map[string]any) SpawnRank {
	rank := rankOf(o.Name)
	if strings.EqualFold(strings.TrimSpace(o.Name), "spawn") {
		rank = rankExact
	}
	rank += rankOf(o.Class)
	if source.Flag(properties, "spawn") == source.Yes {
		return rank + RankDeclared
	}
	if rank == 0 && rankOf(strings.TrimRight(o.Layer, "sS")) > 0 {
		return rankHint
	}
	return rank
}

// Clear reports whether the object is a spawn, and not only something that might be.
func (r SpawnRank) Clear() bool { return r >= rankSpawn }

// marker is the best spawn offered so far.
type marker struct {
	at   [3]float64
	name string
	rank SpawnRank
	tied bool // a later one, elsewhere, ranks the same
}

func (m marker) certain() bool { return m.rank.Clear() && !m.tied }

// OfferSpawn makes at the spawn if o outranks every earlier object. One that only
// hints at a spawn is passed over if it collides, as a player would start inside it.
func (w *World) OfferSpawn(at [3]float64, o *chunk.Object, rank SpawnRank, collides bool) {
	switch {
	case rank == 0 || (collides && !rank.Clear()):
	case rank > w.marker.rank:
		w.marker = marker{at: at, name: cmp.Or(o.Name, o.Class, o.ID), rank: rank}
	case rank == w.marker.rank && at != w.marker.at:
		w.marker.tied = true
	}
}
