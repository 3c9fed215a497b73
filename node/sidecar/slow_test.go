package sidecar

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAClientThatStopsReadingCostsBoundedMemory(t *testing.T) {
	s := offline(t)
	c, writer := atHome(t, s, websocket.MessageBinary), viewOf(t, s)
	c.call("watch", obj{"prefix": "player:"})
	c.until("state.loaded")

	const keys, rounds = 20, 500 // 160 MB in all
	before, padding := liveHeap(), strings.Repeat("x", 16_000)
	for round := range rounds {
		for key := range keys {
			_, err := writer.Set(t.Context(), fmt.Sprint("player:pos:", key), []any{round, padding})
			check(t, err)
		}
		runtime.Gosched()
	}
	if grown := liveHeap() - before; grown > 16<<20 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}

	// Its own writes still work: behind a reply that it has not read, and however many are refused.
	move := c.start("map.enter", obj{"map": "cave"})
	refused := obj{"key": strings.Repeat("k", 1000), "value": 1}
	for range 2 * replyBudget / 2000 {
		c.notify("set", refused)
	}
	c.notify("set", obj{"key": "state:alive", "value": 1})
	eventually(t, "the write is through", func() bool { return holds(t, writer, "state:alive") })
	if grown := liveHeap() - before; grown > 32<<20 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}

	c.result(move)
	latest := map[any]any{}
	for _, m := range c.heard {
		if changes, ok := m.Params["changes"].([]any); ok && m.Params["map"] == "default" {
			for _, change := range changes {
				latest[change.(obj)["key"]] = change.(obj)["value"].([]any)[0]
			}
		}
	}
	for key := range keys {
		same(t, latest[fmt.Sprint("player:pos:", key)], rounds-1)
	}
}

func TestUnreadRepliesAreBounded(t *testing.T) {
	s := offline(t)
	c, v := atHome(t, s, websocket.MessageBinary), viewOf(t, s)
	c.call("set", obj{"key": "state:big", "value": strings.Repeat("x", 200<<10)})
	before := liveHeap()
	const gets = 600 // 120 MB of replies
	first := c.lastID + 1
	for i := range gets {
		c.start("get", obj{"key": "state:big"})
		c.notify("set", obj{"key": fmt.Sprint("player:pos:", i), "value": 1})
	}
	progress := func() int {
		entries, _, err := v.List(t.Context(), "player:pos:", "", 0)
		check(t, err)
		return len(entries)
	}
	// A collection counts what is allocated while it runs, so measure a node that is standing still.
	var grown int64
	eventually(t, "the node has stopped running requests", func() bool {
		done := progress()
		grown = liveHeap() - before
		return done > 70 && done == progress()
	})
	if done := progress(); grown > 32<<20 || done == gets {
		t.Errorf("the node ran %d of %d requests, and its heap grew by %d MiB", done, gets, grown>>20)
	}
	same(t, c.result(first)["found"], true)
	check(t, c.ws.CloseNow())
	eventually(t, "the view has gone", func() bool { return !holds(t, v, "player:pos:70") })
}
