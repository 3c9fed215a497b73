package main

import (
	"log"
	"os"
	"path/filepath"
	"strconv"
)

const (
	itemPrefix = perMap + "item:"
	// itemsPerLive is how many items are dropped for each one that stays. So the live keys lie evenly among the erased ones.
	itemsPerLive = 21
	notesEach    = 5 // the keys that a visitor leaves

	worldMap = "default"
	gateMap  = "gate" // where visitors arrive
	startMap = "world:settings:current_map"
)

// year is the sizes of a year of play.
type year struct {
	live, regulars, visitors int
	rounds                   int // each has one role change
}

func (t *trial) year() year {
	rounds := t.size(100)
	return year{live: t.size(100_000), regulars: min(8, rounds+1), visitors: t.size(200), rounds: rounds}
}

func (y year) erased() int { return y.live * (itemsPerLive - 1) }

// share returns the range of n things that falls in a round.
func (y year) share(n, round int) (first, end int) {
	return n * round / y.rounds, n * (round + 1) / y.rounds
}

func liveKey(i int) string { return keyOf(itemPrefix, i*itemsPerLive) }

func noteKey(i int) string { return keyOf(perMap+"note:", i) }

// playedRoom returns the folders of the owner and of another regular, at the end of the year.
func (y year) playedRoom(t *trial) []string {
	all := t.prepared(worldnode+"-year", y.live, func(t *trial, dir string) {
		var nodes []*sidecar
		for i := range y.regulars {
			if i < 2 {
				nodes = append(nodes, t.runNode(filepath.Join(dir, strconv.Itoa(i))))
			} else {
				nodes = append(nodes, t.newNode())
			}
		}
		y.play(t, nodes)
	})
	return []string{filepath.Join(all, "0"), filepath.Join(all, "1")}
}

// freshRoom returns the folder of a room in which the owner has written the year's live keys, and nothing else has happened.
func (y year) freshRoom(t *trial) string {
	return t.preparedRoom("year-fresh", y.live, 1, func(g game) {
		g.fill(y.live, liveKey)
		g.enterMap(gateMap)
		g.fill(y.visitors*notesEach, noteKey)
	})[0]
}

// play has the regulars take turns. One drops items, visitors come, a role changes, and the next regular picks the items up.
func (y year) play(t *trial, nodes []*sidecar) {
	owner := nodes[0]
	gate := owner.create(roomName)
	gate.call("set", params{"key": startMap, "value": gateMap}, nil)
	gate.enterMap(gateMap)
	t.gather(roomName, nodes...)
	var games []game
	for _, n := range nodes {
		g := n.enter(roomName)
		g.enterMap(worldMap)
		games = append(games, g)
	}
	invite, isMod := owner.invite(roomName), map[int]bool{}
	for round := range y.rounds {
		dropper, picker := round%len(nodes), (round+1)%len(nodes)
		first, end := y.share(y.live, round)
		first, end = first*itemsPerLive, end*itemsPerLive
		t.pipeline(end-first, func(i int) func() { return games[dropper].set(keyOf(itemPrefix, first+i)) })
		t.agree(nodes...)

		for visitor, last := y.share(y.visitors, round); visitor < last; visitor++ {
			visit(gate, invite, visitor)
		}
		changed := max(dropper, 1) // not the owner
		isMod[changed] = !isMod[changed]
		role := "peer"
		if isMod[changed] {
			role = "mod"
		}
		owner.tool.call("member.set_role", params{"room": roomName, "member": nodes[changed].Member, "role": role}, nil)
		t.agree(nodes...)

		t.pipeline(end-first, func(i int) func() {
			if i%itemsPerLive == 0 {
				return func() {}
			}
			return games[picker].begin("erase", params{"key": keyOf(itemPrefix, first+i)})
		})
		if (round+1)%10 == 0 {
			log.Printf("round %d of %d", round+1, y.rounds)
		}
	}
	gate.call("erase", params{"key": startMap}, nil)
	t.agree(nodes...)
}

// visit has a new member leave notes at the gate. It goes as soon as the host has them, without waiting for the rest of the room.
func visit(host game, invite string, visitor int) {
	t := host.t
	dir := t.tempDir()
	n := t.runNode(dir)
	g := n.attach()
	g.call("room.join", params{"invite": invite}, nil)
	t.pipeline(notesEach, func(i int) func() { return g.set(noteKey(visitor*notesEach + i)) })
	for i := range notesEach {
		t.await("a visitor's notes", func() bool {
			_, found, err := host.Get(t.ctx, noteKey(visitor*notesEach+i))
			t.check(err)
			return found
		})
	}
	n.stop()
	t.check(os.RemoveAll(dir))
}
