package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/value"
)

const (
	valueSize = 100
	inFlight  = 256
	// batchSize is the keys in a batch, where a room is filled by batches.
	batchSize = 100

	roomWide = "state:"     // durable, in the default route table
	perMap   = "world:sky:" // the same, in each map
	position = "player:pos:"
)

type params map[string]any

type write struct {
	Key   string      `json:"key"`
	Value value.Value `json:"value"`
}

func keyOf(prefix string, i int) string { return fmt.Sprintf("%s%07d", prefix, i) }

// payload is random, so that no system gains by compressing it.
func payload() []byte {
	raw := make([]byte, valueSize)
	for i := 0; i < len(raw); i += 4 {
		binary.LittleEndian.PutUint32(raw[i:], rand.Uint32())
	}
	return raw
}

// game is a connection to a sidecar, in CBOR.
type game struct {
	*remote.Client
	t *trial
}

func (t *trial) dial(e endpoint, opts remote.Options) game {
	c, err := remote.Dial(t.ctx, e.API, e.Token, opts)
	t.check(err)
	t.atEnd(func() { _ = c.Close() }) // the node may have gone
	return game{c, t}
}

func (g game) leave() { g.t.check(g.Close()) }

func (g game) call(method string, params, result any) {
	if err := g.Call(g.t.ctx, method, params, result); err != nil {
		g.t.failf("%s: %w", method, err)
	}
}

// begin is call without the wait.
func (g game) begin(method string, params any) (wait func()) {
	call := g.Start(g.t.ctx, method, params)
	return func() {
		if err := call.Wait(g.t.ctx, nil); err != nil {
			g.t.failf("%s: %w", method, err)
		}
	}
}

func (t *trial) write(key string, raw []byte) write {
	v, err := value.From(raw)
	t.check(err)
	return write{key, v}
}

func (g game) set(key string) (wait func()) { return g.begin("set", g.t.write(key, payload())) }

// move sets a realtime key, with no reply.
func (g game) move(key string, raw []byte) { g.t.check(g.Notify(g.t.ctx, "set", g.t.write(key, raw))) }

// fill makes n writes in batches. The i'th is of key(i).
func (g game) fill(n int, key func(i int) string) {
	g.t.pipeline((n+batchSize-1)/batchSize, func(batch int) func() {
		var writes []write
		for i := batch * batchSize; i < min((batch+1)*batchSize, n); i++ {
			writes = append(writes, g.t.write(key(i), payload()))
		}
		return g.begin("batch", params{"writes": writes})
	})
}

func under(prefix string) func(int) string { return func(i int) string { return keyOf(prefix, i) } }

func (g game) watch(prefix string) { g.call("watch", params{"prefix": prefix}, nil) }

// changes waits for the next page or change of any watch.
func (g game) changes() (changed remote.Changed) {
	for {
		n, err := g.Next(g.t.ctx)
		g.t.check(err)
		switch n.Method {
		case "state.changed":
			g.t.check(n.Decode(&changed))
			return changed
		case "write.rejected":
			var why struct {
				Message string `json:"message"`
			}
			g.t.check(n.Decode(&why))
			g.t.failf("a write was rejected: %s", why.Message)
		}
	}
}

// follow calls each for every value under a prefix, until the trial ends.
func (g game) follow(prefix string, each func(remote.Entry)) {
	g.watch(prefix)
	g.t.spawn(func() {
		for {
			for _, e := range g.changes().Changes {
				if !e.Erased {
					each(e)
				}
			}
		}
	})
}

// pipeline begins n calls, with up to inFlight of them unanswered, and waits for all.
func (t *trial) pipeline(n int, begin func(i int) (wait func())) {
	var waits [inFlight]func()
	for i := range n + inFlight {
		if i >= inFlight {
			waits[i%inFlight]()
		}
		if i < n {
			waits[i%inFlight] = begin(i)
		}
	}
}

func (g game) enterMap(id string) { g.call("map.enter", params{"map": id}, nil) }

// listAll pages through a prefix, which must have n values.
func (g game) listAll(prefix string, n int) {
	const page = 1000
	read := 0
	for after, more := "", true; more; more = after != "" {
		var entries []remote.Entry
		var err error
		entries, after, err = g.List(g.t.ctx, prefix, after, page)
		g.t.check(err)
		read += len(entries)
	}
	g.t.wantCount(prefix, read, n)
}

// awaitSnapshot reads a watch's snapshot, which must have n values.
func (g game) awaitSnapshot(n int) {
	read := 0
	for read < n {
		read += len(g.changes().Changes)
	}
	g.t.wantCount("a snapshot", read, n)
}
