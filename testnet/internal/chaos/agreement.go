package chaos

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// What must cease to be so, soon after the faults and the writes have stopped.
var (
	errApart       = errors.New("the nodes are not all linked")
	errDigests     = errors.New("the digests differ")
	errAuthorities = errors.New("there is not one authority")
	errKeys        = errors.New("the keys differ")
)

// leader is who leads a scope, and in which term, as room.status and authority.changed give it.
type leader struct {
	Authority string
	Simulator string
	Term      uint64
}

// nodeState is what a node says of the room.
type nodeState struct {
	member  string
	peers   []string
	joining bool
	digest  string
	leader  leader
}

// gameState is what a game has been told, and what it last wrote to its own realtime keys.
type gameState struct {
	name    string
	mapID   string
	leaders map[string]leader // by scope
	hashes  map[place]hash
	wrote   map[place]hash
}

// nodesAgree wants every node linked to exactly the others, with one digest and one authority among them.
func nodesAgree(nodes []nodeState) error {
	var members []string
	for _, n := range nodes {
		members = append(members, n.member)
	}
	slices.Sort(members)
	for _, n := range nodes {
		linked := append(slices.Clone(n.peers), n.member)
		slices.Sort(linked)
		switch first := nodes[0]; {
		case n.joining || !slices.Equal(linked, members):
			return fmt.Errorf("%w: %s has %v, and joining is %t", errApart, n.member, n.peers, n.joining)
		case n.digest == "" || n.digest != first.digest:
			return fmt.Errorf("%w: %s has %s, and %s has %s", errDigests, first.member, first.digest, n.member, n.digest)
		case n.leader != first.leader || !slices.Contains(members, n.leader.Authority):
			return fmt.Errorf("%w: %s has %+v, and %s has %+v", errAuthorities, first.member, first.leader, n.member, n.leader)
		}
	}
	return nil
}

// gamesAgree wants the games in each scope to have been told of one live authority and of the same
// keys. Their own realtime keys must be as last written, and those of games that have gone must be gone, as must every drop.
func gamesAgree(nodes []nodeState, games []gameState) error {
	live := func(id string) bool {
		return slices.ContainsFunc(nodes, func(n nodeState) bool { return n.member == id })
	}
	for _, scope := range append([]string{""}, mapIDs...) {
		here := slices.DeleteFunc(slices.Clone(games), func(g gameState) bool { return scope != "" && g.mapID != scope })
		written := map[place]hash{}
		for _, g := range here {
			maps.Copy(written, g.wrote)
		}
		inScope := func(p place) bool { return p.scope == scope }
		own := func(p place) bool { return inScope(p) && p.is(realtimeKey) && strings.Contains(p.key, ":own:") }
		for _, g := range here {
			if err := same(g.hashes, nil, func(p place) bool { return p.is(drop) }); err != nil {
				return fmt.Errorf("%s, whose drops should have expired: %w", g.name, err)
			}
			want := here[0].leaders[scope]
			if scope == "" {
				want = nodes[0].leader
			}
			if got := g.leaders[scope]; got != want || !live(got.Authority) || !live(got.Simulator) {
				return fmt.Errorf("%w in the map %q: %s was told %+v, and others have %+v", errAuthorities, scope, g.name, got, want)
			}
			if err := same(g.hashes, written, own); err != nil {
				return fmt.Errorf("%s, against what the games wrote: %w", g.name, err)
			}
			if err := same(g.hashes, here[0].hashes, inScope); err != nil {
				return fmt.Errorf("%s, against %s: %w", g.name, here[0].name, err)
			}
		}
	}
	return nil
}

// same compares two sets of keys at the places that matter.
func same(got, want map[place]hash, matters func(place) bool) error {
	for _, either := range []map[place]hash{got, want} {
		for p := range either {
			if got[p] != want[p] && matters(p) {
				return fmt.Errorf("%w: %v has %x, not %x", errKeys, p, got[p], want[p])
			}
		}
	}
	return nil
}
