// Package harness runs many nodes at once, for tests and benchmarks: in this
// process or as real processes, always on loopback, with real sockets and disks.
//
// Whatever goes wrong fails the test, and everything is stopped when it ends.
package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
)

// timeout bounds every wait. It is long, because it only matters when a test fails.
const timeout = 120 * time.Second

// Options says how a Net runs its nodes. The zero value runs them in this process.
type Options struct {
	// Binary is the path of a worldnode binary, to run each node as a process.
	Binary string
	// Configure edits the options of the i'th node each time it starts in this process.
	Configure func(i int, opts *node.Options)
}

// Net is a set of nodes.
type Net struct {
	Peers []*Peer
	// Room is the id of the room that Share made.
	Room string

	tb     testing.TB
	opts   Options
	invite string
}

// New starts n nodes, each in its Home.
func New(tb testing.TB, n int, opts Options) *Net {
	tb.Helper()
	net := &Net{tb: tb, opts: opts}
	for range n {
		net.Add()
	}
	return net
}

// Add starts one more node.
func (net *Net) Add() *Peer {
	net.tb.Helper()
	p := &Peer{Dir: net.tb.TempDir(), net: net, index: len(net.Peers)}
	net.Peers = append(net.Peers, p)
	net.tb.Cleanup(p.Stop)
	p.Start()
	return p
}

// Share has the first node create a room with a route table ("" for the
// default), and the others join it as peers. It returns when all are linked.
func (net *Net) Share(routes string) {
	net.tb.Helper()
	params := map[string]any{"name": "Test"}
	if routes != "" {
		params["routes"] = routes
	}
	var created struct {
		Room string `json:"room"`
	}
	net.Peers[0].call("room.create", params, &created)
	net.Room = created.Room
	net.invite = net.Peers[0].Invite("peer")
	for _, p := range net.Peers[1:] {
		p.Join(net.invite)
	}
	net.Settle()
}

// Partition lets each group of nodes reach only its own, and returns once the
// other links are down. A node in no group is alone.
func (net *Net) Partition(groups ...[]*Peer) {
	net.tb.Helper()
	for _, p := range net.Peers {
		p.blocked = nil
		for _, other := range net.Peers {
			together := func(g []*Peer) bool { return slices.Contains(g, p) && slices.Contains(g, other) }
			if other != p && !slices.ContainsFunc(groups, together) {
				p.blocked = append(p.blocked, other.ID)
			}
		}
		p.block()
	}
	for _, p := range net.running() {
		Eventually(net.tb, func() error {
			if net.Room != "" && p.joined && slices.ContainsFunc(p.Status().Peers, p.blocks) {
				return fmt.Errorf("node %d still has a link across the partition", p.index)
			}
			return nil
		})
	}
}

// Heal ends any partition.
func (net *Net) Heal() {
	net.tb.Helper()
	net.Partition(net.Peers)
}

// Settle waits until the given nodes, or with none given all running nodes in
// the room, are linked to those that they can reach and agree with them.
func (net *Net) Settle(peers ...*Peer) {
	net.tb.Helper()
	if len(peers) == 0 {
		peers = slices.DeleteFunc(net.running(), func(p *Peer) bool { return !p.joined })
	}
	Eventually(net.tb, func() error {
		status := make([]remote.RoomStatus, len(peers))
		for i, p := range peers {
			status[i] = p.Status()
		}
		for i, p := range peers {
			for j, other := range peers {
				switch {
				case status[i].Joining:
					return fmt.Errorf("node %d is still joining", p.index)
				case i == j || p.blocks(other.ID):
				case !slices.Contains(status[i].Peers, other.ID):
					return fmt.Errorf("node %d has no link to node %d", p.index, other.index)
				case status[i].Digest != status[j].Digest:
					return fmt.Errorf("node %d has %d commits and node %d has %d, and their digests differ",
						p.index, status[i].Commits, other.index, status[j].Commits)
				}
			}
		}
		return nil
	})
}

func (net *Net) running() []*Peer {
	return slices.DeleteFunc(slices.Clone(net.Peers), func(p *Peer) bool { return p.run == nil })
}

// context is not the test's own, which ends before its cleanup runs.
func (net *Net) context() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.Background(), timeout, errors.New("the node did not answer in time"))
}

// Eventually waits until check returns nil, and fails the test with its last
// error if that takes very long.
func Eventually(tb testing.TB, check func() error) {
	tb.Helper()
	deadline := time.Now().Add(timeout)
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("after %v: %v", timeout, err)
		}
		time.Sleep(pause)
	}
}
