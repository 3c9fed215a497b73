package main

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
)

const (
	chest = roomWide + "chest"
	// contenders is how many players update one key.
	contenders = 8
)

// register is one player's connection to a key that holds a count.
type register interface {
	// read returns the count, which is 0 at first, and a compare-and-swap that stores the next one.
	read() (count uint64, swap func() (swapped bool))
	// increment reads and swaps until that succeeds, or until it gives up as a client's update does.
	increment() (done bool)
}

// table is some players' registers, and the nodes that serve them, if they are worldnode's.
type table struct {
	players  []register
	nodes    []*sidecar
	profiled map[string]*sidecar
}

// openRegisters connects some players to one key.
type openRegisters func(t *trial, players int) table

// meter starts the profiles. stop ends them, and adds the nodes' processor time for each success, in ms, to some figures.
func (tb table) meter() (stop func(successes uint64, f figures)) {
	used := func() (seconds float64) {
		for _, n := range tb.nodes {
			seconds += n.processorTime()
		}
		return seconds
	}
	stopProfiles := profiles(tb.profiled)()
	before := used()
	return func(successes uint64, f figures) {
		if tb.nodes != nil {
			f["cpu"] = 1000 * (used() - before) / float64(successes)
		}
		stopProfiles()
	}
}

// counted returns a payload that begins with a count.
func counted(count uint64) []byte {
	raw := payload()
	binary.BigEndian.PutUint64(raw, count)
	return raw
}

// uncontended times one player's swaps, after a tenth as many to warm up. The read before each is not timed.
func uncontended(open openRegisters) workload {
	return func(t *trial) figures {
		tb := open(t, 1)
		n, swaps := t.size(2000), uint64(0)
		one := func() float64 {
			_, swap := tb.players[0].read()
			began := time.Now()
			if !swap() {
				t.failf("a swap with no rival met a conflict")
			}
			swaps++
			return millis(time.Since(began))
		}
		for range n/10 + 1 {
			one()
		}
		stop, samples := tb.meter(), make([]float64, n)
		for i := range samples {
			samples[i] = one()
		}
		result := figures{"p50": quantile(samples, 0.5), "p99": quantile(samples, 0.99)}
		stop(uint64(n), result)
		t.awaitCount(tb.players, swaps)
		return result
	}
}

// contended has each player increment the key without a pause. The clock runs until the last has its last answer.
func contended(open openRegisters) workload {
	return func(t *trial) figures {
		tb := open(t, t.size(contenders))
		all := tb.players
		var total uint64
		for _, r := range all { // which also waits for the room to have an authority
			if r.increment() {
				total++
			}
		}
		stop := tb.meter()
		began, span, scores := time.Now(), t.span(5*time.Second), make(chan uint64)
		for _, r := range all {
			t.spawn(func() {
				var score uint64
				for time.Since(began) < span {
					if r.increment() {
						score++
					}
				}
				send(t, scores, score)
			})
		}
		var successes uint64
		each := make([]uint64, len(all))
		for i := range each {
			each[i] = receive(t, scores)
			successes += each[i]
		}
		result := figures{"rate": float64(successes) / time.Since(began).Seconds(), "least": 100 * float64(slices.Min(each)) / float64(successes)}
		stop(successes, result)
		t.awaitCount(all, total+successes)
		return result
	}
}

// awaitCount checks that every player comes to read as many increments as were acknowledged.
func (t *trial) awaitCount(all []register, want uint64) {
	for _, r := range all {
		t.await("a player to read every increment", func() bool {
			count, _ := r.read()
			if count > want {
				t.failf("the key has counted %d increments, and %d were acknowledged", count, want)
			}
			return count == want
		})
	}
}

// besideAuthority gives the player a node that is not the authority, in a room of some size.
func besideAuthority(size int) openRegisters {
	return func(t *trial, _ int) table {
		nodes := t.newRoom(size)
		authority, others := t.electIn(nodes)
		return table{[]register{gameRegister{others[0].enter(roomName)}}, nodes, map[string]*sidecar{"authority": authority, "writer": others[0]}}
	}
}

// nodeEach gives every player a node of its own, of which one is the authority.
func nodeEach(t *trial, players int) table {
	tb := table{nodes: t.newRoom(players)}
	authority, others := t.electIn(tb.nodes)
	for _, n := range append(others, authority) {
		tb.players = append(tb.players, gameRegister{n.enter(roomName)})
	}
	tb.profiled = map[string]*sidecar{"authority": authority, "member": others[0]}
	return tb
}

// oneHost attaches every player to a host that is its room's only member, as clients are attached to a server.
func oneHost(t *trial, players int) table {
	host := t.launch("host", t.preparedRoom("empty", 0, 1, func(game) {})[0]).awaitReady()
	tb := table{nodes: []*sidecar{host}, profiled: map[string]*sidecar{"host": host}}
	for range players {
		tb.players = append(tb.players, gameRegister{host.enter(roomName)})
	}
	return tb
}

// electIn makes the first node a preferred host, so that it is the room's authority for the whole trial.
func (t *trial) electIn(nodes []*sidecar) (authority *sidecar, others []*sidecar) {
	authority, others = nodes[0], slices.Clone(nodes[1:])
	authority.tool.call("member.set_host", params{"room": roomName, "member": authority.Member, "host": true}, nil)
	t.await("the nodes to follow the first", func() bool {
		return !slices.ContainsFunc(nodes, func(n *sidecar) bool { return n.status(roomName).RoomAuthority != authority.Member })
	})
	return authority, others
}

type gameRegister struct{ game }

func (g gameRegister) countIn(e remote.Entry) uint64 {
	if e.Value == nil {
		return 0
	}
	var raw []byte
	g.t.check(e.Value.Decode(&raw))
	return binary.BigEndian.Uint64(raw)
}

// succeeded tells success from a conflict. Any other error ends the trial.
func (g gameRegister) succeeded(err error) bool {
	if refusal, ok := errors.AsType[*remote.Error](err); ok && refusal.Reason == "conflict" {
		return false
	}
	g.t.check(err)
	return true
}

func (g gameRegister) read() (uint64, func() bool) {
	e, _, err := g.Get(g.t.ctx, chest)
	g.t.check(err)
	count := g.countIn(e)
	return count, func() bool {
		return g.succeeded(g.BatchIf(g.t.ctx, []remote.Expect{{Key: chest, Version: e.Version}}, remote.Write{Key: chest, Value: counted(count + 1)}))
	}
}

func (g gameRegister) increment() bool {
	return g.succeeded(g.Update(g.t.ctx, []string{chest}, func(current map[string]remote.Entry) ([]remote.Write, error) {
		return []remote.Write{{Key: chest, Value: counted(g.countIn(current[chest]) + 1)}}, nil
	}))
}
