package main

import "time"

// millionKeys returns the folders of two members that hold the same keys.
func millionKeys(t *trial) (dirs []string, n int) {
	n = max(t.size(1_000_000), batchSize)
	return t.preparedRoom("batches", n, 2, func(g game) { g.fill(n, under(roomWide)) }), n
}

// reconnect cuts a member off while the owner overwrites keys from all over the room.
func reconnect(t *trial) figures {
	const differing = 10
	dirs, n := millionKeys(t)
	nodes := t.runRoom(dirs)
	owner, away := nodes[0], nodes[1]
	writer, reader := owner.enter(roomName), away.enter(roomName)

	away.block(owner.Member)
	t.await("the link to end", func() bool { return len(owner.status(roomName).Peers)+len(away.status(roomName).Peers) == 0 })
	wanted := map[string]string{}
	for i := range differing {
		w := t.write(keyOf(roomWide, (2*i+1)*n/(2*differing)), payload())
		wanted[w.Key] = string(w.Value)
		reader.watch(w.Key)
		writer.call("set", w, nil)
	}
	t.sleep(t.span(time.Second)) // for the elections that the cut has caused
	sentBefore, receivedBefore := away.traffic()

	defer owner.profile("owner")()
	defer away.profile("returner")()
	began := time.Now()
	away.block()
	for len(wanted) > 0 {
		for _, e := range reader.changes().Changes {
			if wanted[e.Key] == string(e.Value) {
				delete(wanted, e.Key)
			}
		}
	}
	took := time.Since(began)

	t.settle(roomName, nodes...)
	t.sleep(time.Second / 4) // the owner's own pull counts too
	sent, received := away.traffic()
	return figures{"ms": millis(took), "KB": sent - sentBefore + received - receivedBefore}
}

// openFolder starts the clock before the process. The files are in the system's cache.
func openFolder(t *trial) figures {
	dirs, n := millionKeys(t)
	began := time.Now()
	node, stop := t.launchProfiled(dirs[0], "node")
	node.awaitReady()
	ready := time.Since(began)
	_, found, err := node.enter(roomName).Get(t.ctx, keyOf(roomWide, n-1))
	read := time.Since(began)
	t.check(err)
	if !found {
		t.failf("the folder lacks its last key")
	}
	stop()
	return figures{"s": ready.Seconds(), "read": read.Seconds()}
}
