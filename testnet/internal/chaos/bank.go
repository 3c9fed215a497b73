//go:build unix

package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/worldnode/worldnode/node/clients/remote"
)

const (
	// Each node has two tellers that make decisions, and one that makes transfers between purses and so never waits for an authority.
	tellersEach = 3
	// bankPace is a teller's mean pause between turns.
	bankPace = 50 * ms
)

// bank is the workload of decisions and counters.
type bank struct {
	*run
	books    books
	closed   atomic.Bool                      // by the last check, so that the run counts nothing that it has not audited
	doubting [slots * tellersEach]atomic.Bool // the tellers that have been left in doubt since the last audit
}

func (*bank) gamesEach() int { return tellersEach }

func (b *bank) play(p *process, i int) error {
	w, err := p.enter(true)
	if err != nil {
		return err
	}
	defer w.close()
	t := &teller{mirror: w, bank: b, id: p.slot*tellersEach + i, rng: rand.New(rand.NewPCG(b.Seed, b.serial.Add(1)))}
	turn := func() error {
		switch {
		case b.closed.Load():
			return nil
		case i == 0:
			return t.transfer()
		}
		return t.decide()
	}
	return fmt.Errorf("teller %d: %w", i, p.takeTurns(t.rng, bankPace, turn))
}

// enter returns a connection that is in the room, and watches nothing.
func (p *process) enter(game bool) (*mirror, error) {
	w, err := p.open(game)
	if err != nil {
		return nil, err
	}
	if err := w.untilReady("room.enter", fields{"room": p.run.room}); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

// check holds the tellers back until the nodes agree, audits each node, and aims the next round at the authority.
func (b *bank) check(next Round) error {
	b.remember("check")
	began := time.Now()
	if err := b.await("every node to be in the room", b.allInRoom); err != nil {
		return err
	}
	if len(b.settling) == 0 && b.Bank == FailoverHost {
		if err := b.bindToHost(); err != nil {
			return err
		}
	}
	release, err := b.holdGames()
	if err != nil {
		return err
	}
	defer release()
	b.closed.Store(next.steps == nil)

	var views []*mirror
	for slot := range slots {
		w, err := b.nodes[slot].Load().enter(false)
		if err != nil {
			return err
		}
		defer w.close()
		views = append(views, w)
	}
	if err := b.until(50*ms, func() error { return b.settle(views) }); err != nil {
		return err
	}
	b.settling = append(b.settling, time.Since(began))

	held := make([]holdings, slots)
	for slot, w := range views {
		if held[slot], err = w.holdings(); err != nil {
			return fmt.Errorf("node %d: %w", slot, err)
		}
	}
	for i := range b.doubting {
		b.doubting[i].Store(false)
	}
	settled := time.Now()
	err = b.books.audit(held, b.draw)
	b.Logf("check %d: agreed after %v on the authority of node %d, and audited in %v",
		len(b.settling), settled.Sub(began).Round(ms), b.firstSlot, time.Since(settled).Round(ms))
	return err
}

func (b *bank) allInRoom() bool {
	all := true
	b.each(func(p *process) { all = all && p.inRoom.Load() })
	return all
}

func (b *bank) bindToHost() error {
	owner, host := b.nodes[ownerSlot].Load().control, b.member(hostSlot)
	return errors.Join(
		owner.Call(b.ctx, "member.set_host", fields{"room": b.room, "member": host, "host": true}, nil),
		owner.Call(b.ctx, "room.settings", fields{"room": b.room, "failover": FailoverHost, "host": host}, nil))
}

// settle returns nil once the nodes agree, and no decision that is in doubt can take effect any more. For that each node asks for
// one that must be declined. The authority takes a node's decisions in order, and settles what its predecessor left before any of them.
func (b *bank) settle(views []*mirror) error {
	for _, w := range views {
		_, err := w.Add(b.ctx, accountKey(till), remote.Add{Amount: 1, Min: new(int64(2 * credit))})
		if !refused(err, "out_of_range") {
			return errors.Join(fmt.Errorf("node %d does not decline an add that is out of range", w.node.slot), err)
		}
	}
	nodes, err := b.nodeStates()
	if err != nil {
		return err
	}
	b.firstSlot = slices.IndexFunc(nodes, func(n nodeState) bool { return n.member == nodes[0].leader.Authority })
	if b.Bank == FailoverHost && b.firstSlot != hostSlot {
		return fmt.Errorf("%w: the host has not taken over", errAuthorities)
	}
	return nodesAgree(nodes)
}

func (w *mirror) holdings() (h holdings, err error) {
	read := func(amounts []int64, key func(int) string) {
		for i := 0; i < len(amounts) && err == nil; i++ {
			var e remote.Entry
			if e, _, err = w.Get(w.node.ctx, key(i)); err == nil {
				amounts[i], err = amountIn(e)
			}
		}
	}
	read(h.balances[:], accountKey)
	read(h.purses[:], purseKey)
	read(h.trips[:], tripsKey)
	return h, err
}

// draw leaves a page that shows a history which has no order, and the longest orders of its beginning.
func (b *bank) draw(model porcupine.Model, info porcupine.LinearizationInfo) {
	page := filepath.Join(b.Dir, "history.html")
	if err := porcupine.VisualizePath(model, info, page); err != nil {
		b.Logf("draw the history: %v", err)
		return
	}
	b.Logf("the history is drawn in %s", page)
}
