//go:build unix

package chaos

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/worldnode/worldnode/node/clients/remote"
)

type storedBlob struct {
	cid     string
	content hash
}

// check holds the games back until the nodes agree, judges all that each one has, and prepares the next round.
func (r mixedWrites) check(next Round) error {
	r.remember("check")
	began := time.Now()
	if err := r.await("every node to be in the room with its games", r.allPlaying); err != nil {
		return err
	}
	release, err := r.holdGames()
	if err != nil {
		return err
	}
	defer release()

	if err := r.until(50*ms, func() error {
		nodes, err := r.nodeStates()
		if err == nil {
			err = nodesAgree(nodes)
		}
		if err != nil {
			return err
		}
		return gamesAgree(nodes, r.gameStates())
	}); err != nil {
		return err
	}
	r.settling = append(r.settling, time.Since(began))

	held, err := r.readAll()
	if err != nil {
		return err
	}
	if err := r.until(50*ms, func() error { return r.gamesHave(held) }); err != nil {
		return err
	}
	if err := r.counters.settle(held); err != nil {
		return err
	}
	r.ledger.settle(held)
	r.blobs.Clear()
	r.Logf("check %d: %d keys, agreed after %v", len(r.settling), len(held), r.settling[len(r.settling)-1].Round(ms))
	return r.prepare(next)
}

func (r *run) allPlaying() bool {
	for slot := range slots {
		p := r.nodes[slot].Load()
		for i := range p.games {
			if !p.inRoom.Load() || slot != hostSlot && p.games[i].Load() == nil {
				return false
			}
		}
	}
	return true
}

func (r *run) nodeStates() (nodes []nodeState, err error) {
	for slot := range slots {
		p := r.nodes[slot].Load()
		var s remote.RoomStatus
		if err := p.control.Call(r.ctx, "room.status", fields{"room": r.room}, &s); err != nil {
			return nil, fmt.Errorf("ask node %d: %w", slot, err)
		}
		nodes = append(nodes, nodeState{p.info.Member, s.Peers, s.Joining, s.Digest, leader{s.Authority, s.Simulator, s.Term}})
	}
	return nodes, nil
}

func (r *run) gameStates() (games []gameState) {
	for slot := range slots {
		for i := range gamesEach {
			if g := r.nodes[slot].Load().games[i].Load(); g != nil {
				o := g.gameState()
				o.name, o.wrote = "game "+g.name, g.wrote
				games = append(games, o)
			}
		}
	}
	return games
}

// gamesHave checks that the changes which each game was told add up to what the nodes hold.
func (r *run) gamesHave(held map[place]hash) error {
	for _, g := range r.gameStates() {
		if err := same(g.hashes, held, func(p place) bool { return !p.is(realtimeKey, cell) && (p.scope == "" || p.scope == g.mapID) }); err != nil {
			return fmt.Errorf("%s, against the nodes: %w", g.name, err)
		}
	}
	return nil
}

// readAll returns the durable keys, which must be the same on every node whatever their digests say.
func (r *run) readAll() (map[place]hash, error) {
	var held [slots]map[place]hash
	var reading errgroup.Group
	for slot := range slots {
		reading.Go(func() (err error) {
			if held[slot], err = r.nodes[slot].Load().read(); err != nil {
				return fmt.Errorf("node %d: %w", slot, err)
			}
			return nil
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	for slot := range slots {
		if err := same(held[slot], held[0], func(place) bool { return true }); err != nil {
			return nil, fmt.Errorf("node %d, against node 0, with equal digests: %w", slot, err)
		}
	}
	return held[0], nil
}

// read judges every map of a node, and the blobs that were linked since the last check.
func (p *process) read() (map[place]hash, error) {
	w, err := p.open(false)
	if err != nil {
		return nil, err
	}
	defer w.close()
	held := map[place]hash{}
	for _, mapID := range mapIDs {
		found, err := w.visit(mapID, true)
		if err != nil {
			return nil, err
		}
		maps.Copy(held, found.hashes)
	}
	for at, m := range held {
		if b, linked := p.run.blobs.Load(m); linked {
			if err := w.fetch(b.(storedBlob)); err != nil {
				return nil, fmt.Errorf("the blob of %v: %w", at, err)
			}
		}
	}
	return held, nil
}

func (w *mirror) fetch(b storedBlob) error {
	body, _, err := w.OpenBlob(w.node.ctx, w.node.run.room, b.cid)
	if err != nil {
		return err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	w.node.run.count("blobs read back")
	if err == nil && hashOf(content) != b.content {
		return errors.New("it has other bytes than were stored")
	}
	return err
}

// prepare sends the guest away if the round has a newcomer, who gets a fresh invite.
func (r *run) prepare(next Round) error {
	if !next.newcomer {
		return nil
	}
	guest, owner := r.member(guestSlot), r.nodes[ownerSlot].Load().control
	if err := errors.Join(r.do(step{act: stop, slot: guestSlot}), r.do(step{act: wipe, slot: guestSlot})); err != nil {
		return err
	}
	if next.ban {
		r.remember("ban the old guest")
		r.count("members banned")
		if err := owner.Call(r.ctx, "member.ban", fields{"room": r.room, "member": guest}, nil); err != nil {
			return err
		}
	}
	var made struct {
		Invite string `json:"invite"`
	}
	err := owner.Call(r.ctx, "invite.create", fields{"room": r.room}, &made)
	r.invite = made.Invite
	return err
}
