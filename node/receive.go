package node

import (
	"context"
	"errors"
	"time"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// This file takes other members' commits, from gossip or from a pull, to the room's writer.

func (p replica) Offer(from roles.Member, raws [][]byte) {
	if r := p.room; r.inboxes.Put(from, raws) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.spawn(func() { r.emptyInbox(from) })
	}
}

// emptyInbox verifies one turn's commits while those before are being stored.
func (r *Room) emptyInbox(from roles.Member) {
	last := settled(0, nil)
	for r.ctx.Err() == nil {
		raws := r.inboxes.Take(from, false)
		if raws == nil {
			<-last.Done() // so that the member never has two turns queued
			if raws = r.inboxes.Take(from, true); raws == nil {
				return
			}
		}
		began := time.Now()
		commits, err := state.VerifyCommits(raws)
		if err != nil { // the writer will not slow down a member whose commits never reach it
			r.log.Debug("a member sent a commit that cannot be read", "peer", from.String(), "err", err)
			r.mesh.Charge(from, replicate.GossipLane, began)
		}
		if <-last.Done(); len(commits) > 0 {
			last = r.store(r.ctx, nil, commits)
		}
	}
}

func (p replica) Store(ctx context.Context, entries []*roles.Entry, commits []*state.Commit) error {
	_, err := p.room.store(ctx, entries, commits).Wait(ctx)
	return err
}

func (r *Room) store(ctx context.Context, entries []*roles.Entry, commits []*state.Commit) *Pending {
	r.mu.Lock()
	firstSync := r.notes.Joining
	r.mu.Unlock()
	size := 0
	for _, c := range commits {
		size += c.Size()
	}
	return r.writer.submit(ctx, size, &job{apply: func(u *state.Update) error {
		for _, e := range entries {
			if err := u.AcceptEntry(e); err != nil {
				return err
			}
		}
		return r.accept(u, commits, firstSync)
	}})
}

// accept returns an error only if the room is full.
func (r *Room) accept(u *state.Update, commits []*state.Commit, firstSync bool) (full error) {
	u.Expect(commits)
	for _, c := range commits {
		err := u.Accept(c, firstSync)
		if err == nil {
			continue
		}
		if errors.Is(err, state.ErrRoomFull) {
			full = err
		}
		first := c.First()
		if r.log.Debug("a commit was not accepted", "err", err); !errors.Is(err, roles.ErrUnknownHeads) { // that one is only early
			r.noteRefusal(first.Map, first.Key, r.idOf(first.Writer), err)
		}
	}
	return full
}
