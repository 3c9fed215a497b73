package main

import (
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
)

// counters is how many there are where they are few.
const counters = 100

// raise begins a write that takes a key from one number to the next.
type raise func(g game, key string, to int) (wait func())

func byAdd(g game, key string, _ int) func() {
	return g.begin("add", struct {
		Key    string `json:"key"`
		Amount int    `json:"amount"`
	}{key, 1})
}

func bySet(g game, key string, to int) func() {
	return g.begin("set", struct {
		Key   string `json:"key"`
		Value int    `json:"value"`
	}{key, to})
}

// countUp raises each of some keys from nothing to top, taking the keys in turn.
func (g game) countUp(by raise, keys, top int) {
	g.t.pipeline(keys*top, func(i int) func() { return by(g, keyOf(roomWide, i%keys), i/keys+1) })
}

func (t *trial) numberIn(e remote.Entry) (n int) {
	t.check(e.Value.Decode(&n))
	return n
}

// adds sets the rate of adds against that of plain writes which leave the same numbers in the same keys.
func adds(t *trial) figures {
	n := t.size(100_000)
	top := max(n/counters, 1)
	return figures{
		"few": countingRate(t, "few-", byAdd, counters, top), "fewSets": countingRate(t, "few-sets-", bySet, counters, top),
		"many": countingRate(t, "many-", byAdd, n, 1), "manySets": countingRate(t, "many-sets-", bySet, n, 1),
	}
}

// countingRate lasts until the writer has every answer, and a game on another node has seen every key reach top.
func countingRate(t *trial, span string, by raise, keys, top int) float64 {
	nodes := t.newRoom(2)
	writer, reached, seen := nodes[0].enter(roomName), map[string]bool{}, make(chan struct{})
	reader := nodes[1].enter(roomName)
	reader.watch(roomWide)
	t.spawn(func() {
		defer close(seen)
		for len(reached) < keys {
			for _, e := range reader.changes().Changes {
				if n := t.numberIn(e); n > top {
					t.failf("%s has reached %d by %d writes", e.Key, n, top)
				} else if n == top {
					reached[e.Key] = true
				}
			}
		}
	})
	stop := profiles(map[string]*sidecar{span + "writer": nodes[0], span + "reader": nodes[1]})()
	began := time.Now()
	writer.countUp(by, keys, top)
	receive(t, seen)
	took := time.Since(began)
	stop()
	for _, n := range nodes {
		n.stop()
	}
	return float64(keys*top) / took.Seconds()
}

// joinCounters joins a room whose counters were raised by single adds, and one in which each was set once.
// A join takes about 20 ms and syncs a disk seven times, and now and then one sync takes longer than all the rest of it.
// So the two rooms take turns, and each is given its lower quartile.
func joinCounters(t *trial) figures {
	top := t.size(1_000_000 / counters)
	open := func(name string, by raise, top int) *sidecar {
		return t.runNode(t.preparedRoom(name, counters*top, 1, func(g game) { g.countUp(by, counters, top) })[0])
	}
	set, added := open("numbers", bySet, 1), open("adds", byAdd, top)
	t.awaitIdle(set, added)
	var fresh, ms []float64
	for range t.size(9) {
		fresh, ms = append(fresh, joinAndCount(set, "fresh-", 1)), append(ms, joinAndCount(added, "", top))
	}
	return figures{"fresh": quantile(fresh, 0.25), "ms": quantile(ms, 0.25)}
}

// joinAndCount returns the milliseconds of one join, after which every counter must be at top.
func joinAndCount(owner *sidecar, span string, top int) float64 {
	t := owner.t
	seconds, _ := coldJoin(owner, span, func(_ *sidecar, g game, invite string) float64 {
		seconds := joinAndRead(g, invite, roomWide, counters)
		entries, _, err := g.List(t.ctx, roomWide, "", counters)
		t.check(err)
		for _, e := range entries {
			if n := t.numberIn(e); n != top {
				t.failf("the joiner reads %d in %s, and not %d", n, e.Key, top)
			}
		}
		return seconds
	})
	return 1000 * seconds
}
