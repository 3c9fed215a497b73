package node

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// This file fetches blobs before anyone asks: a host every one that is linked,
// and a map's authority its chunks. Methods are called with r.mu held, unless they say otherwise.

const (
	hoardWorkers = 8
	// Past maxFresh newly linked blobs, they are found by a scan instead.
	maxFresh = 65536
	// What could not be had is tried again after 1, 2, 4… ticks, up to this many, and when a member arrives.
	maxHoardWait = 600
)

// hoard is what a room means to fetch.
type hoard struct {
	fresh        map[blob.ID]bool
	scan         bool
	running      bool
	lacking      bool // a fetch has failed since the last scan
	wait, waited int
	slots        chan struct{} // a semaphore
}

// linksChanged takes a set of changes on either channel.
func (r *Room) linksChanged(changes []state.Change, durable bool) {
	for _, c := range changes {
		if !value.MayLink(c.After.Value) {
			continue
		}
		isChunk := durable && strings.HasPrefix(c.After.Key, chunk.KeyPrefix)
		wanted := durable && r.node.dedicated || isChunk && r.offices[c.After.Map].Member == r.node.id
		blob.Linked(c.After.Value, func(id blob.ID) {
			if r.linkedSince != nil {
				r.linkedSince[id] = true
			}
			if wanted && r.mesh != nil {
				r.hoardOne(id)
			}
			if isChunk {
				blob.Linked(c.Before.Value, func(old blob.ID) { r.terrain.Replace(c.After.Map, old, id) })
			}
		})
	}
}

func (r *Room) hoardOne(id blob.ID) {
	h := &r.hoard
	if len(h.fresh) >= maxFresh {
		h.fresh, h.scan = nil, true
	}
	if h.fresh == nil {
		h.fresh = map[blob.ID]bool{}
	}
	h.fresh[id], h.wait = true, 0
	r.startHoarding()
}

func (r *Room) hoardAll() {
	r.hoard.scan, r.hoard.wait = true, 0
	r.startHoarding()
}

// hoardAgain counts a tick, or takes the arrival of a member.
func (r *Room) hoardAgain(arrived bool) {
	h := &r.hoard
	if h.waited++; h.lacking && (arrived || h.waited > h.wait) {
		h.scan, h.lacking, h.waited, h.wait = true, false, 0, min(2*h.wait+1, maxHoardWait)
	}
	r.startHoarding()
}

func (r *Room) startHoarding() {
	if h := &r.hoard; !h.running && len(r.peers) > 0 && (h.scan || len(h.fresh) > 0) {
		h.running = r.spawn(r.runHoard)
	}
}

// runHoard takes r.mu itself. It hands blobs to workers until none is left.
func (r *Room) runHoard() {
	var workers sync.WaitGroup
	defer workers.Wait()
	for ids := r.takeWanted(); ids != nil; ids = r.takeWanted() {
		for _, id := range ids {
			select {
			case <-r.ctx.Done():
				return
			case r.hoard.slots <- struct{}{}:
			}
			workers.Go(func() {
				defer func() { <-r.hoard.slots }()
				if err := r.fetch(r.ctx, "", id); err != nil {
					r.log.Debug("a linked blob was not fetched", "err", err)
					r.mu.Lock()
					defer r.mu.Unlock()
					r.hoard.lacking = true
				}
			})
		}
	}
}

// takeWanted takes r.mu itself. It returns nil, and ends the run, if nothing is wanted.
func (r *Room) takeWanted() []blob.ID {
	r.mu.Lock()
	h := &r.hoard
	scan, ids := h.scan, slices.AppendSeq([]blob.ID{}, maps.Keys(h.fresh))
	h.scan, h.fresh = false, nil
	if h.running = !r.closed && (scan || len(ids) > 0); !h.running || !scan {
		defer r.mu.Unlock()
		if !h.running {
			return nil
		}
		return ids
	}
	var served []string
	for scope, a := range r.offices {
		if scope != "" && a.Member == r.node.id {
			served = append(served, scope)
		}
	}
	snap := r.snapshot()
	r.mu.Unlock()
	defer snap.Release()

	lacking := map[blob.ID]bool{}
	note := func(id blob.ID) bool {
		if _, held := r.blobs.Size(id); !held {
			lacking[id] = true
		}
		return r.ctx.Err() == nil
	}
	var err error
	if r.node.dedicated {
		served, err = nil, snap.Linked(note)
	}
	for _, mapID := range served {
		err = errors.Join(err, terrain.IndexOf(snap, mapID).Scan(terrain.Everywhere, func(_ chunk.Coord, id blob.ID) bool { return note(id) }))
	}
	if err != nil {
		r.log.Warn("the linked blobs could not be listed", "err", err)
	}
	return slices.AppendSeq(ids, maps.Keys(lacking))
}
