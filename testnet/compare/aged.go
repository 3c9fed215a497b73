package main

import (
	"math/rand/v2"
	"time"
)

// yearOfPlay sets a room that is a year old against a fresh one of its live keys, before and after it is compacted.
func yearOfPlay(t *trial) figures {
	y, f := t.year(), figures{}
	freshDir := y.freshRoom(t)
	fresh := t.runRoom([]string{freshDir})[0]
	f["freshDisk"] = t.diskUse(freshDir)
	y.timeReads(fresh, f, "Fresh")
	f["freshS"], f["freshMB"] = y.newcomers(fresh, "fresh-")
	fresh.stop()

	dirs := y.playedRoom(t)
	nodes := t.runRoom(dirs)
	owner, member := nodes[0], nodes[1]
	t.awaitCollection(nodes...)
	f["diskBefore"] = t.diskUse(dirs[0])
	y.timeReads(owner, f, "Before")

	stop := profiles(map[string]*sidecar{"compact-owner": owner, "compact-member": member})()
	began := time.Now()
	owner.tool.call("room.compact", params{"room": roomName}, nil)
	f["compactS"] = time.Since(began).Seconds()
	t.agree(nodes...)
	t.awaitCollection(nodes...)
	stop()
	f["ownerDisk"], f["memberDisk"] = t.diskUse(dirs[0]), t.diskUse(dirs[1])
	member.stop()

	y.timeReads(owner, f, "")
	f["s"], f["MB"] = y.newcomers(owner, "")
	erasedMB := float64(y.erased()) / 1e6
	f["perErased"] = (f["MB"] - f["freshMB"]) / erasedMB
	f["mustMB"], f["aimMB"] = 1.5*f["freshMB"]+30*erasedMB, 1.1*f["freshMB"]+10*erasedMB
	return f
}

// awaitCollection lets stores drop their garbage, which they do once they have been idle for a whole second. The smallest scales do not wait that long.
func (t *trial) awaitCollection(nodes ...*sidecar) {
	t.awaitIdle(nodes...)
	t.sleep(min(t.span(time.Minute), 3*time.Second))
	t.awaitIdle(nodes...)
}

// medianOf returns the median of n times, in milliseconds. Each run says when its clock starts.
func medianOf(n int, run func() (began time.Time)) float64 {
	samples := make([]float64, n)
	for i := range samples {
		samples[i] = millis(time.Since(run()))
	}
	return quantile(samples, 0.5)
}

// timeReads adds the figures list, few, watch and load, each with a suffix.
func (y year) timeReads(n *sidecar, f figures, suffix string) {
	t, g := n.t, n.enter(roomName)
	defer g.leave()
	defer n.profile("reads" + suffix)()
	f["list"+suffix] = medianOf(t.size(5), func() time.Time {
		began := time.Now()
		g.listAll(itemPrefix, y.live)
		return began
	})
	// Each of these prefixes has had a hundred items, of which four or five are left.
	f["few"+suffix] = medianOf(200, func() time.Time {
		first := rand.IntN(y.live*itemsPerLive/100+1) * 100
		prefix, began := keyOf(itemPrefix, first), time.Now()
		g.listAll(prefix[:len(prefix)-2], y.liveBelow(first+100)-y.liveBelow(first))
		return began
	})
	f["watch"+suffix] = medianOf(t.size(5), func() time.Time {
		began := time.Now()
		id, err := g.Watch(t.ctx, itemPrefix)
		t.check(err)
		g.awaitSnapshot(y.live)
		g.call("unwatch", params{"watch": id}, nil)
		return began
	})
	g.enterMap(gateMap)
	g.watch(itemPrefix)
	f["load"+suffix] = medianOf(t.size(5), func() time.Time {
		g.enterMap(gateMap)
		began := time.Now()
		entered := g.begin("map.enter", params{"map": worldMap})
		g.awaitSnapshot(y.live)
		entered()
		return began
	})
}

// liveBelow counts the live items whose numbers are below one.
func (y year) liveBelow(item int) int { return min((item+itemsPerLive-1)/itemsPerLive, y.live) }

// newcomers returns the medians of the seconds until a new node's game has the
// world's items, and of the megabytes that the node has received once it wants no more.
func (y year) newcomers(owner *sidecar, span string) (seconds, megabytes float64) {
	t := owner.t
	var times, sizes []float64
	for range min(t.size(100)-1, 3) {
		took, _ := coldJoin(owner, span, func(joiner *sidecar, g game, invite string) float64 {
			took := joinAndRead(g, invite, itemPrefix, y.live)
			t.settle(roomName, owner, joiner)
			sizes = append(sizes, joiner.downloaded()/1000)
			return took
		})
		times = append(times, took)
	}
	return quantile(times, 0.5), quantile(sizes, 0.5)
}

// downloaded waits until only heartbeats arrive, and returns the kilobytes that have been received.
func (n *sidecar) downloaded() (received float64) {
	const heartbeats = 5 // kilobytes, and more than those of one span
	for before := -2.0 * heartbeats; received-before > heartbeats; {
		_, before = n.traffic()
		n.t.sleep(n.t.span(3 * time.Second))
		_, received = n.traffic()
	}
	return received
}
