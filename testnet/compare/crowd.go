package main

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
)

var roomSizes = []int{2, 8, 16, 32, 64}

func uploadAt(size int) string { return fmt.Sprint("upload-", size) }

// muster is the first thing that the crowd is told.
type muster struct {
	Dir, Invite string
	Nodes       int
}

// crowd plays the other members of a large room, as real nodes in one process. They
// block each other, so each has one link, to the measured node: that has all of its
// usual work, and the machine is spared the rest of the mesh. Each later line says how
// many of them should be moving, and is answered once they are.
func crowd(t *trial, driver lines) {
	var m muster
	driver.hear(&m)
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	nodes, ids := make([]*node.Node, m.Nodes), make([]string, m.Nodes)
	for i := range nodes {
		n, err := node.Open(node.Options{Dir: filepath.Join(m.Dir, strconv.Itoa(i)), Loopback: true, Unwilling: true, Logger: logger})
		t.check(err)
		t.atEnd(func() { _ = n.Close() }) // its folder is thrown away
		nodes[i], ids[i] = n, n.ID()
	}
	for moving := 0; ; driver.say(moving) {
		var wanted int
		for driver.hear(&wanted); moving < wanted; moving++ {
			n, key := nodes[moving], keyOf(position, moving+1)
			t.check(n.Block(slices.Delete(slices.Clone(ids), moving, moving+1)...))
			room, err := n.Join(t.ctx, m.Invite)
			t.check(err)
			view, err := n.NewView(node.ViewOptions{})
			t.check(err)
			t.check(view.EnterRoom(t.ctx, room))
			t.everyFrame(moving+1, m.Nodes+1, func() {
				_, err := view.Set(t.ctx, key, payload())
				t.check(err)
			})
		}
	}
}

// crowded grows a room around one sidecar, whose game moves and watches everyone.
func crowded(t *trial) figures {
	full := t.size(slices.Max(roomSizes))
	measured := t.newNode()
	g := measured.create(roomName)
	var got atomic.Int64
	g.follow(position, func(e remote.Entry) {
		if e.Writer != measured.Member {
			got.Add(1)
		}
	})
	t.everyFrame(0, full, func() { g.move(keyOf(position, 0), payload()) })
	others := t.startPart("crowd")
	others.say(muster{t.tempDir(), measured.invite(roomName), full - 1})

	f := figures{}
	for _, size := range append(slices.DeleteFunc(slices.Clone(roomSizes), func(size int) bool { return size >= full }), full) {
		others.say(size - 1)
		others.hear(new(int))
		t.await("the crowd to link", func() bool { return len(measured.status(roomName).Peers) == size-1 })
		span, stop := t.span(2*time.Second), func() {}
		t.sleep(span / 2) // for the news of the joins to pass
		if size == full {
			t.sleep(span)
			span, stop = t.span(8*time.Second), measured.profile("node")
		}
		sentBefore, _ := measured.traffic()
		gotBefore, began := got.Load(), time.Now()
		f["cores"], f["MiB"] = measured.coresOver(span), measured.resident()
		// Well under 100 means that the machine could not keep up the load.
		f["delivered"] = 100 * float64(got.Load()-gotBefore) / float64(size-1) / (float64(time.Since(began)) / float64(frameTime))
		sent, _ := measured.traffic()
		f[uploadAt(size)] = (sent - sentBefore) / time.Since(began).Seconds()
		stop()
	}
	return f
}
