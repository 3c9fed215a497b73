package node

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// replica is a room as its mesh sees it. Its methods for commits, elections,
// messages and queries are in the files that have the rest of each.
type replica struct{ room *Room }

func (p replica) Members() *roles.State     { return p.room.members.Load() }
func (p replica) Now() time.Time            { return p.room.node.now() }
func (p replica) Clock() int64              { return p.room.Now().UnixMicro() }
func (p replica) Snapshot() *state.Snapshot { return p.room.current() }

func (p replica) Standing() (map[string]uint64, bool) {
	p.room.mu.Lock()
	defer p.room.mu.Unlock()
	return p.room.live.Positions(), !p.room.notes.Joining
}

func (p replica) handlers() replicate.Handlers {
	return replicate.Handlers{Session: p, Gossip: p, Sync: p, Election: p, RPC: p, Contacts: p, Blobs: p.room.blobs, Members: p.Members, Now: p.Now}
}

// startSending publishes the outbox whenever it is flushed, until stop is called.
func (r *Room) startSending() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var sending sync.WaitGroup
	sending.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-r.unsent:
			}
			r.mu.Lock()
			out := r.takeOutgoing()
			r.mu.Unlock()
			r.mesh.Publish(out)
		}
	})
	return func() {
		cancel()
		sending.Wait()
	}
}

// takeOutgoing empties the outbox. The caller holds r.mu.
func (r *Room) takeOutgoing() replicate.Outgoing {
	out := replicate.Outgoing{Commits: r.outbox.commits, Changed: r.outbox.changed}
	if r.outbox.scopes {
		out.Scopes = append(slices.Collect(maps.Keys(r.scopes)), "")
	}
	r.outbox = outbox{}
	for _, scope := range r.live.Unsent() {
		for f, ok := r.live.NextFrame(scope); ok; f, ok = r.live.NextFrame(scope) {
			out.Frames = append(out.Frames, replicate.ScopedFrame{Scope: scope, Frame: f})
		}
	}
	r.live.Missing(func(peer roles.Member, scope string) {
		out.Wants = append(out.Wants, replicate.Want{From: peer, Scope: scope})
	})
	return out
}

func (p replica) RealtimeSnapshot(scope string) state.Frame {
	p.room.mu.Lock()
	defer p.room.mu.Unlock()
	return p.room.live.WholeFrame(scope)
}

func (p replica) Announce(from roles.Member, positions map[string]uint64, atOnce bool) {
	r := p.room
	since := r.lockFor()
	arrived := !r.peers[from]
	if arrived {
		r.peers[from] = true
		delete(r.newer, from) // a pull finds out again
		r.tellAll(event.PeerJoined{Member: r.idOf(from)})
		r.hoard.Arrived()
		r.causes.Linked(from)
	}
	if r.live.Announce(r.node.now(), from, positions, atOnce) {
		r.flush()
	}
	r.showLive()
	r.notifyWaiters()
	r.unlockFor(from, replicate.SessionClass, since)
	if arrived {
		r.welcomed()
	}
}

func (p replica) Depart(peer roles.Member) {
	r := p.room
	defer r.unlockFor(peer, replicate.SessionClass, r.lockFor())
	if delete(r.peers, peer); len(r.peers) == 0 {
		r.hoard.Alone()
	}
	r.live.Depart(r.node.now(), peer)
	r.showLive()
	r.tellAll(event.PeerLeft{Member: r.idOf(peer)})
	r.elections.Unlink(peer)
	r.elect(nil)
	r.notifyWaiters()
}

func (p replica) ReceiveFrame(from roles.Member, f replicate.ScopedFrame) {
	r := p.room
	defer r.unlockFor(from, replicate.GossipClass, r.lockFor())
	if !r.live.Receive(r.node.now(), from, f.Scope, f.Frame) {
		r.flush() // to ask for what is missing
	}
	r.showLive()
}

func (p replica) ReceiveSnapshot(from roles.Member, f replicate.ScopedFrame) {
	r := p.room
	defer r.unlockFor(from, replicate.SessionClass, r.lockFor())
	r.live.ReceiveWhole(r.node.now(), from, f.Scope, f.Frame)
	r.notifyWaiters()
	r.flush()
	r.showLive()
}

func (p replica) Pulling(progress reconcile.Progress) {
	r := p.room
	if len(progress.Pending) == 0 {
		if err := r.editNotes(func(notes *roomNotes) { notes.Joining = false }); err != nil {
			r.log.Warn("the end of the first sync was not saved", "err", err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pull = &progress
	r.notifyWaiters()
}

func (p replica) Loading() bool {
	p.room.mu.Lock()
	defer p.room.mu.Unlock()
	for v := range p.room.views {
		if v.feed.Loading() {
			return true
		}
	}
	return false
}

func (p replica) Admit(ctx context.Context, joiner roles.Member, a roles.Application) error {
	n := p.room.node
	if _, err := p.room.ownRole(); err != nil { // its own log may not show that it was removed
		return ErrUnreachable.Errorf("the node that answered is no longer a member of the room; ask for a new invite")
	}
	now := p.room.clockOf(p.Members().Inviter(a))
	// A stranger's bad proof must not take the writer's time.
	if change, err := p.Members().Admission(n.self.Member(), joiner, a, now); change == nil {
		return err
	}
	return p.room.writer.do(ctx, func(u *state.Update) error {
		change, err := u.Members().Admission(n.self.Member(), joiner, a, now)
		if change != nil {
			_, err = u.Change(*change)
		}
		return err
	})
}

func (p replica) Refused(by roles.Member, why error, ban *roles.Entry) {
	r := p.room
	if errors.Is(why, ErrProtocol) {
		r.noteNewer(by, why)
		return
	}
	banned := errors.Is(why, ErrBanned) && p.Members().Removes(ban, r.node.self.Member())
	r.mu.Lock()
	if r.problem == nil {
		r.log.Warn("a member turned this node away", "peer", by.String(), "err", why)
	}
	r.problem = why
	banned = banned && len(r.peers) == 0 // a member that takes us knows better, or will soon agree
	r.notifyWaiters()
	r.mu.Unlock()
	if banned {
		r.setBanned(true)
	}
}

func (p replica) SaveContacts(contacts []roles.Contact) {
	p.room.node.tryNote(p.room.id, contactsNote, contacts)
}

// welcomed forgets any refusal, now that a member has taken this node in.
func (r *Room) welcomed() {
	r.mu.Lock()
	r.problem = nil
	r.mu.Unlock()
	r.setBanned(false)
}

// setBanned records what this node was told. It cannot add the ban to its log,
// because it is no longer given the entries that the ban follows.
func (r *Room) setBanned(banned bool) {
	var was bool
	if err := r.editNotes(func(notes *roomNotes) { was, notes.Banned = notes.Banned, banned }); err != nil {
		r.log.Warn("a change of standing was not saved", "err", err)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if was != banned && r.members.Load().Role(r.node.self.Member()) != routes.None {
		r.tellAll(event.RoleChanged{Member: r.node.id, Role: r.me().Role})
	}
}

// lockFor takes r.mu for work that a member has brought, and returns the time for unlockFor.
func (r *Room) lockFor() time.Time {
	r.mu.Lock()
	return time.Now()
}

// unlockFor lets go of r.mu, and charges the member for having held it.
func (r *Room) unlockFor(member roles.Member, lane replicate.TrafficClass, since time.Time) {
	r.mu.Unlock()
	if r.mesh != nil {
		r.mesh.Charge(member, lane, since)
	}
}
