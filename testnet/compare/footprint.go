package main

import (
	"fmt"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
)

// idle is a sidecar with one link, and a game that watches every key.
func idle(t *trial) figures {
	n := t.newRoom(2)[1]
	n.enter(roomName).watch("")
	t.sleep(t.span(2 * time.Second))
	defer n.profile("node")()
	return figures{"percent": 100 * n.coresOver(t.span(10*time.Second)), "MiB": n.resident()}
}

// manyRooms has a host with 1,000 keys in each room. Each busy room has four
// players, who move at 30 Hz and each overwrite three durable keys a second.
func manyRooms(t *trial) figures {
	const keys, guests, framesPerWrite = 1000, 4, 10
	rooms, busy := t.size(200), t.size(10)
	name := func(i int) string { return fmt.Sprintf("Room %03d", i) }
	host := t.launch("host", t.prepared(worldnode+"-rooms", rooms, func(t *trial, dir string) {
		n := t.runNode(dir)
		for i := range rooms {
			g := n.create(name(i))
			g.fill(keys, under(roomWide))
			g.leave()
		}
	})).awaitReady()

	nodes := []*sidecar{host}
	for range guests {
		nodes = append(nodes, t.newNode())
	}
	for room := range busy {
		t.gather(name(room), nodes...)
	}
	commitsBefore := host.status(name(0)).Commits
	for i := range busy * guests {
		g, frame := nodes[1+i%guests].enter(name(i/guests)), 0
		g.follow(position, func(remote.Entry) {})
		t.everyFrame(i, busy*guests, func() {
			g.move(keyOf(position, i), payload())
			frame++
			if (frame+i)%framesPerWrite == 0 {
				g.set(keyOf(roomWide, (frame*guests+i)%keys))()
			}
		})
	}
	t.await("the host to get writes", func() bool { return host.status(name(0)).Commits > commitsBefore })
	defer host.profile("host")()
	return figures{"cores": host.coresOver(t.span(10 * time.Second)), "MiB": host.resident()}
}
