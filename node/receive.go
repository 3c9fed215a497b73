package node

import (
	"context"
	"errors"
	"time"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// This file takes other members' commits, from gossip or from a pull, to the room's writer.

func (p replica) ReceiveCommits(from roles.Member, commits replicate.Commits) {
	if r := p.room; r.inboxes.Put(from, commits.Raw, commits.Run, commits.First) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.spawn(func() { r.emptyInbox(from) })
	}
}

// emptyInbox verifies one turn's commits while those before are being stored.
func (r *Room) emptyInbox(from roles.Member) {
	last := settled(0, nil)
	for r.ctx.Err() == nil {
		raws, span := r.inboxes.Take(from, false)
		if raws == nil {
			<-last.Done() // so that the member never has two turns queued
			if raws, span = r.inboxes.Take(from, true); raws == nil {
				return
			}
		}
		began := time.Now()
		commits, err := state.VerifyCommits(raws)
		if err != nil { // the writer will not slow down a member whose commits never reach it
			r.log.Debug("a member sent a commit that cannot be read", "peer", from.String(), "err", err)
			r.mesh.Charge(from, replicate.GossipClass, began)
		}
		if <-last.Done(); len(commits) > 0 {
			last = r.storeGossip(from, commits, span, err == nil)
		}
	}
}

// storeGossip counts a span of a member's commits as judged, if it is whole and none of them has to come again.
func (r *Room) storeGossip(from roles.Member, commits []*state.Commit, span causal.Span, whole bool) *Pending {
	firstSync := r.joining()
	return r.writer.submit(r.ctx, sizeOf(commits), &job{
		apply: func(u *state.Update) error {
			early, full := r.accept(u, commits, firstSync)
			whole = whole && !early
			return full
		},
		shown: func() {
			if whole {
				r.causes.Judged(from, span)
				r.advance()
			}
		},
	})
}

func (r *Room) joining() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.notes.Joining
}

func sizeOf(commits []*state.Commit) (size int) {
	for _, c := range commits {
		size += c.Size()
	}
	return size
}

func (p replica) Store(ctx context.Context, entries []*roles.Entry, commits []*state.Commit) error {
	_, err := p.room.store(ctx, entries, commits).Wait(ctx)
	return err
}

func (r *Room) store(ctx context.Context, entries []*roles.Entry, commits []*state.Commit) *Pending {
	firstSync := r.joining()
	return r.writer.submit(ctx, sizeOf(commits), &job{apply: func(u *state.Update) error {
		for _, e := range entries {
			if err := u.AcceptEntry(e); err != nil {
				return err
			}
		}
		_, full := r.accept(u, commits, firstSync)
		return full
	}})
}

// accept reports whether any commit has come ahead of its membership entries. It returns an error only if the room is full.
func (r *Room) accept(u *state.Update, commits []*state.Commit, firstSync bool) (early bool, full error) {
	u.Expect(commits)
	for _, c := range commits {
		err := u.Accept(c, firstSync)
		if err == nil {
			continue
		}
		if errors.Is(err, state.ErrRoomFull) {
			full = err
		}
		r.log.Debug("a commit was not accepted", "err", err)
		if errors.Is(err, roles.ErrUnknownHeads) {
			early = true
			continue
		}
		first := c.First()
		r.noteRefusal(first.Map, first.Key, r.idOf(first.Writer), err)
	}
	return early, full
}
