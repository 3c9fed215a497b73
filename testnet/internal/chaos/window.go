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
)

var markSeed = maphash.MakeSeed()

func markOf(value []byte) mark { return mark(maphash.Bytes(markSeed, value)) }

// window is a view that watches every key, and checks that each snapshot and commit is whole.
type window struct {
	*remote.Client
	node      *process
	following sync.WaitGroup
	arriving  map[place]mark // follow's own

	mu      sync.Mutex
	mapID   string // of the latest snapshot
	marks   map[place]mark
	offices map[string]office
}

// open returns a window in no room.
func (p *process) open(game bool) (*window, error) {
	c, err := p.dial(game)
	if err != nil {
		return nil, err
	}
	w := &window{Client: c, node: p, arriving: map[place]mark{}, offices: map[string]office{}}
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

func (w *window) close() {
	_ = w.Close() // the node may have gone
	w.following.Wait()
}

func (w *window) follow(n remote.Notification) error {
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
		before := w.offices[p.Map]
		if w.offices[p.Map] = (office{p.Member, p.Simulator, p.Term}); p.Map == "" && p.Member != "" && p.Term < before.Term {
			return fmt.Errorf("the room's term fell from %d to %d", before.Term, p.Term)
		}
		return nil
	case "state.loaded":
		w.mapID, w.marks = p.Map, map[place]mark{}
	}
	if p.First {
		clear(w.arriving)
	}
	for _, e := range p.Changes {
		at := placeOf(p.Map, e.Key)
		if w.arriving[at] = absent; !e.Erased {
			w.arriving[at] = markOf(e.Value)
		}
	}
	if p.Snapshot || p.More {
		return nil
	}
	defer clear(w.arriving)
	for at, m := range w.arriving {
		if w.marks[at] = m; m == absent {
			delete(w.marks, at)
		}
	}
	return whole(w.arriving)
}

// visit moves to a map other than the one that the window shows, and has the ledger judge what is there.
func (w *window) visit(mapID string, settled bool) (reading, error) {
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
		err = sleep(node.ctx, ms)
	}
	if err != nil {
		return r, fmt.Errorf("enter the map %q: %w", mapID, err)
	}
	r.marks = w.outlook().marks
	maps.DeleteFunc(r.marks, func(p place, _ mark) bool { return p.realtime() })
	return r, node.run.ledger.judge(r)
}

// untilReady repeats a move for as long as a newcomer's room has not arrived.
func (w *window) untilReady(method string, params fields) error {
	for {
		err := w.Call(w.node.ctx, method, params, nil)
		if !refused(err, "not_ready") {
			return err
		}
		if err := sleep(w.node.ctx, 100*ms); err != nil {
			return err
		}
	}
}

func (w *window) showing() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.mapID
}

func (w *window) outlook() outlook {
	w.mu.Lock()
	defer w.mu.Unlock()
	return outlook{mapID: w.mapID, offices: maps.Clone(w.offices), marks: maps.Clone(w.marks)}
}
