//go:build unix

package chaos

import (
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/pause"
)

var hashSeed = maphash.MakeSeed()

func hashOf(value []byte) hash { return hash(maphash.Bytes(hashSeed, value)) }

// mirror is a view that watches every key, and checks that each snapshot and commit is whole.
type mirror struct {
	*remote.Client
	node      *process
	following sync.WaitGroup
	arriving  map[place]hash // follow's own

	mu      sync.Mutex
	mapID   string // of the latest snapshot
	hashes  map[place]hash
	leaders map[string]leader
}

// open returns a mirror in no room.
func (p *process) open(game bool) (*mirror, error) {
	c, err := p.dial(game)
	if err != nil {
		return nil, err
	}
	w := &mirror{Client: c, node: p, arriving: map[place]hash{}, leaders: map[string]leader{}}
	w.following.Go(func() {
		for {
			n, err := c.Next(p.ctx)
			if err != nil { // which any call meets too
				return
			}
			p.blame(w.follow(n))
		}
	})
	return w, nil
}

func (w *mirror) close() {
	_ = w.Close() // the node may have gone
	w.following.Wait()
}

func (w *mirror) follow(n remote.Notification) error {
	var p struct {
		remote.Changed
		Member    string `json:"member"`
		Simulator string `json:"simulator"`
		Term      uint64 `json:"term"`
		Message   string `json:"message"`
	}
	switch n.Method {
	case "state.changed", "state.loaded", "authority.changed", "write.rejected":
	default:
		return nil
	}
	if err := n.Decode(&p); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch n.Method {
	case "write.rejected":
		return errors.New("a write was set aside: " + p.Message)
	case "authority.changed":
		before := w.leaders[p.Map]
		w.leaders[p.Map] = leader{p.Member, p.Simulator, p.Term}
		if p.Map == "" && p.Member != "" && p.Term < before.Term {
			return fmt.Errorf("the room's term fell from %d to %d", before.Term, p.Term)
		}
		return nil
	case "state.loaded":
		w.mapID, w.hashes = p.Map, map[place]hash{}
	}
	if p.First {
		clear(w.arriving)
	}
	for _, e := range p.Changes {
		at := placeOf(p.Map, e.Key)
		switch {
		case e.Erased:
			w.arriving[at] = absent
		case at.is(counter, decidedCounter):
			var sum hash
			if err := e.Value.Decode(&sum); err != nil {
				return fmt.Errorf("%v: %w", at, err)
			}
			w.arriving[at] = sum
		default:
			w.arriving[at] = hashOf(e.Value)
		}
	}
	if p.Snapshot || p.More {
		return nil
	}
	defer clear(w.arriving)
	for at, m := range w.arriving {
		w.hashes[at] = m
		if m == absent {
			delete(w.hashes, at)
		}
	}
	return whole(w.arriving)
}

// visit moves to a map other than the one that the mirror shows, and has the ledger judge what is there.
func (w *mirror) visit(mapID string, settled bool) (reading, error) {
	node := w.node
	r := reading{member: node.info.Member, mapID: mapID, began: time.Now(), settled: settled}
	first := w.showing() == ""
	var err error
	if first {
		err = w.untilReady("room.enter", fields{"room": node.run.room})
	}
	if err == nil {
		err = w.untilReady("map.enter", fields{"map": mapID})
	}
	if err == nil && first {
		_, err = w.Watch(node.ctx, "")
	}
	for err == nil && w.showing() != mapID {
		err = pause.For(node.ctx, ms)
	}
	if err != nil {
		return r, fmt.Errorf("enter the map %q: %w", mapID, err)
	}
	r.hashes = w.gameState().hashes
	maps.DeleteFunc(r.hashes, func(p place, _ hash) bool { return p.is(realtimeKey, drop) })
	if err := w.readCells(r); err != nil {
		return r, fmt.Errorf("read the cells of the map %q: %w", mapID, err)
	}
	return r, node.run.ledger.judge(r)
}

// untilReady repeats a move for as long as a newcomer's room has not arrived.
func (w *mirror) untilReady(method string, params fields) error {
	for {
		err := w.Call(w.node.ctx, method, params, nil)
		if !refused(err, "not_ready") {
			return err
		}
		if err := pause.For(w.node.ctx, 100*ms); err != nil {
			return err
		}
	}
}

func (w *mirror) showing() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.mapID
}

func (w *mirror) gameState() gameState {
	w.mu.Lock()
	defer w.mu.Unlock()
	return gameState{mapID: w.mapID, leaders: maps.Clone(w.leaders), hashes: maps.Clone(w.hashes)}
}
