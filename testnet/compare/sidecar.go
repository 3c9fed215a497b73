package main

import (
	"os"
	"slices"
	"strconv"

	"github.com/worldnode/worldnode/node/clients/remote"
)

// roomName names the room of every workload that has only one.
const roomName = "Bench"

// endpoint is a node's ready line.
type endpoint struct{ API, Token, Member, Metrics, Guests string }

// sidecar is a process of the worldnode binary.
type sidecar struct {
	*process
	endpoint
	tool game // a connection that is no game's, and stands in no map
}

// launch does not wait for the node to be ready. Later flags beat earlier ones.
func (t *trial) launch(command, dir string, flags ...string) *sidecar {
	args := []string{command, "--loopback", "--json", "--data", dir, "--parent-pid", strconv.Itoa(os.Getpid()), "--log-level", "warn"}
	if t.profiles != "" {
		args = append(args, "--metrics", "127.0.0.1:0", "--pprof")
	}
	return &sidecar{process: t.start(t.binary, append(args, flags...)...)}
}

func (n *sidecar) awaitReady() *sidecar {
	n.hear(&n.endpoint)
	n.tool = n.t.dial(n.endpoint, remote.Options{})
	return n
}

func (t *trial) runNode(dir string) *sidecar { return t.launch("run", dir).awaitReady() }

func (t *trial) newNode() *sidecar { return t.runNode(t.tempDir()) }

// newRoom returns n linked nodes, of which the first owns the room.
func (t *trial) newRoom(n int) []*sidecar {
	nodes := []*sidecar{t.newNode()}
	nodes[0].create(roomName).leave()
	for len(nodes) < n {
		nodes = append(nodes, t.newNode())
	}
	t.gather(roomName, nodes...)
	return nodes
}

// gather has the others join the first node's room, and waits until all agree.
func (t *trial) gather(room string, nodes ...*sidecar) {
	invite := nodes[0].invite(room)
	for _, n := range nodes[1:] {
		n.tool.call("room.join", params{"invite": invite, "enter": false}, nil)
	}
	t.settle(room, nodes...)
}

func (t *trial) settle(room string, nodes ...*sidecar) {
	t.await("the nodes to link and agree", func() bool {
		digest := nodes[0].status(room).Digest
		return !slices.ContainsFunc(nodes, func(n *sidecar) bool {
			s := n.status(room)
			return s.Joining || s.Digest != digest || len(s.Peers) != len(nodes)-1
		})
	})
}

// agree waits until nodes hold the same, whoever else is linked to them.
func (t *trial) agree(nodes ...*sidecar) {
	t.await("the nodes to agree", func() bool {
		digest := nodes[0].status(roomName).Digest
		return !slices.ContainsFunc(nodes[1:], func(n *sidecar) bool { return n.status(roomName).Digest != digest })
	})
}

// attach returns a game that is in no room.
func (n *sidecar) attach() game { return n.t.dial(n.endpoint, remote.Options{Game: true}) }

func (n *sidecar) create(room string) game {
	g := n.attach()
	g.call("room.create", params{"name": room}, nil)
	return g
}

func (n *sidecar) enter(room string) game {
	g := n.attach()
	g.call("room.enter", params{"room": room}, nil)
	return g
}

func (n *sidecar) invite(room string) string {
	var made struct {
		Invite string `json:"invite"`
	}
	n.tool.call("invite.create", params{"room": room}, &made)
	return made.Invite
}

func (n *sidecar) status(room string) (s remote.RoomStatus) {
	n.tool.call("room.status", params{"room": room}, &s)
	return s
}

func (n *sidecar) block(members ...string) {
	n.tool.call("node.block", params{"members": append([]string{}, members...)}, nil)
}

// traffic returns the kilobytes on the room's links so far, before encryption.
func (n *sidecar) traffic() (sent, received float64) {
	var counts struct {
		Sent     int64 `json:"sent"`
		Received int64 `json:"received"`
	}
	n.tool.call("inspect.room", params{"room": roomName}, &counts)
	return float64(counts.Sent) / 1000, float64(counts.Received) / 1000
}
