package main

import (
	"fmt"
	"time"
)

const joinKeys = 100_000

// joinAndRead has a game join by an invite, and returns the seconds until its watch has brought n values.
func joinAndRead(g game, invite, prefix string, n int) float64 {
	g.watch(prefix)
	began := time.Now()
	joined, answer := g.Start(g.t.ctx, "room.join", params{"invite": invite}), make(chan error, 1)
	g.t.spawn(func() {
		err := joined.Wait(g.t.ctx, nil)
		answer <- err
		g.t.check(err)
	})
	read := 0
	for read < n {
		page := g.changes()
		if page.First {
			read = 0
		}
		read += len(page.Changes)
	}
	took := time.Since(began)
	g.t.check(receive(g.t, answer))
	if read != n {
		g.t.failf("the joiner read %d keys of %d", read, n)
	}
	return took.Seconds()
}

// joining has a game of the joiner's join by an invite, and returns the seconds until it has what it came for.
type joining func(joiner *sidecar, g game, invite string) float64

func reading(prefix string, n int) joining {
	return func(_ *sidecar, g game, invite string) float64 { return joinAndRead(g, invite, prefix, n) }
}

// coldJoin times a new node that is already running. Its peak is read when the game has what it came for.
func coldJoin(owner *sidecar, span string, join joining) (seconds, peak float64) {
	owner.t.awaitIdle(owner)
	joiner := owner.t.newNode()
	g, invite := joiner.attach(), owner.invite(roomName)
	stopOwner, stopJoiner := owner.profile(span+"owner"), joiner.profile(span+"joiner")
	seconds, peak = join(joiner, g, invite), joiner.peakResident()
	stopJoiner()
	stopOwner()
	joiner.stop()
	return seconds, peak
}

// setEach writes keys as a busy game does: one by one, so that those in flight share commits.
func setEach(n int) func(game) {
	return func(g game) { g.t.pipeline(n, func(i int) func() { return g.set(keyOf(roomWide, i)) }) }
}

// setApart writes each key in a commit of its own, since neighbours on different rows of the route table never share one.
func setApart(n int) func(game) {
	return func(g game) {
		g.t.pipeline(n, func(i int) func() { return g.set(keyOf([]string{roomWide, "presence:"}[i%2], i)) })
	}
}

func joinShared(t *trial) figures {
	n := t.size(joinKeys)
	seconds, peak := coldJoin(t.runNode(t.preparedRoom("sets", n, 1, setEach(n))[0]), "", reading(roomWide, n))
	return figures{"s": seconds, "MiB": peak}
}

func joinOwnCommits(compacted bool) workload {
	return func(t *trial) figures {
		n := t.size(joinKeys)
		owner := t.runNode(t.preparedRoom("commits", n, 1, setApart(n))[0])
		if commits := owner.status(roomName).Commits; commits != uint64(n) {
			t.failf("%d keys are in %d commits", n, commits)
		}
		span := ""
		if compacted {
			owner.tool.call("room.compact", params{"room": roomName}, nil)
			span = "compacted-"
		}
		seconds, peak := coldJoin(owner, span, reading("", n))
		return figures{"s": seconds, "MiB": peak}
	}
}

// firstMap joins a room whose first map was written in the middle of the others, and one with that map alone.
func firstMap(t *trial) figures {
	n := t.size(50_000)
	join := func(maps int, span string) float64 {
		owner := t.runNode(t.preparedRoom(fmt.Sprint(maps, "-maps"), n, 1, func(g game) {
			for i := range maps {
				id := fmt.Sprint("area-", i)
				if i == maps/2 {
					id = "default"
				}
				g.call("map.enter", params{"map": id}, nil)
				g.fill(n, under(perMap))
			}
		})[0])
		seconds, _ := coldJoin(owner, span, reading(perMap, n))
		owner.stop()
		return seconds
	}
	return figures{"alone": join(1, "alone-"), "s": join(20, "")}
}

// shortJoin returns the median of five joins, or of two at a small scale, in milliseconds. It stops the owner.
func shortJoin(owner *sidecar, span string, join joining) float64 {
	var samples []float64
	for range owner.t.size(5) {
		seconds, _ := coldJoin(owner, span, join)
		samples = append(samples, seconds*1000)
	}
	owner.stop()
	return quantile(samples, 0.5)
}

func overwritten(t *trial) figures {
	join := func(writes int, span string) float64 {
		return shortJoin(t.runNode(t.preparedRoom("overwritten", writes, 1, func(g game) {
			g.fill(writes, func(i int) string { return keyOf(roomWide, i%batchSize) })
		})[0]), span, reading(roomWide, batchSize))
	}
	return figures{"fresh": join(batchSize, "fresh-"), "ms": join(batchSize+t.size(1_000_000), "")}
}
