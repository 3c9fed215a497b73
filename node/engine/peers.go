package engine

import (
	"errors"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// This file has the inputs that come from other members' links, apart from commits, messages and realtime keys.

// Announce takes a member's heartbeat, as for state.Realtime.Announce. The first one brings it online.
func (e *Engine) Announce(from roles.Member, positions map[string]uint64, atOnce bool) {
	if !e.Presence.Online(from) {
		e.Presence.Arrive(from)
		e.announce(event.PeerJoined{Member: e.Presence.IDOf(from)})
		e.catchUp.Linked(from)
		e.Welcomed(func(error) {})
	}
	if e.Realtime.Announce(e.cfg.Now(), from, positions, atOnce) {
		e.outbox.missing = true
	}
}

// Depart takes the end of a member's link.
func (e *Engine) Depart(peer roles.Member) {
	e.Presence.Depart(peer)
	e.Realtime.Depart(e.cfg.Now(), peer)
	e.Keys.ShowRealtime() // its keys go before it does
	e.announce(event.PeerLeft{Member: e.Presence.IDOf(peer)})
	e.Leadership.Elections.Unlink(peer)
	e.reviewHosts()
}

// Hear takes a member's election state, and its reading of the room's clock.
func (e *Engine) Hear(from roles.Member, s election.State, clock int64) {
	if s.Candidacies[""].Term > 0 {
		e.Clock.guess(clock) // before this node can be elected
	}
	e.Presence.SetStays(from, s.Guests)
	e.Leadership.Elections.Hear(from, s)
	e.Maps.followOccupied(s)
}

// ElectionTick counts an election.TickInterval, given the members from which any byte has
// come since the last one. It returns false if more would change nothing until a member is heard.
func (e *Engine) ElectionTick(heard map[roles.Member]bool) bool {
	answering, holding := e.catchUp.tick(), e.Messages.Tick()
	electing := e.Leadership.Elections.Tick(heard)
	e.reviewHosts()
	return electing || answering || holding
}

// Digest answers a member that is about to pull with the digest of what this node holds.
func (e *Engine) Digest(from roles.Member, respond func(rpc.Response, error)) {
	e.catchUp.answerDigest(from, respond)
}

// Pulling takes the progress of the first sync, and calls done once that has had its effect.
func (e *Engine) Pulling(progress reconcile.Progress, done func(error)) {
	if !e.Presence.FirstSync.Advance(progress) {
		done(nil)
		return
	}
	e.record.edit(func(r *Record) { r.Joining = false }, func(err error) {
		e.Presence.FirstSync.Recorded(err == nil)
		if err == nil {
			e.catchUp.Forget() // its pulls so far have left maps out
			e.standingChanged()
		} else {
			e.cfg.Logger.Warn("the end of the first sync was not saved", "err", err)
		}
		done(err)
	})
}

// Refused takes a member's refusal of this node, with the entry that banned it if there is one.
// With the reason Protocol, the member speaks or holds something that is newer than this build reads.
func (e *Engine) Refused(by roles.Member, why error, ban *roles.Entry, done func(error)) {
	p := e.Presence
	if errors.Is(why, roles.Protocol) {
		if p.NoteNewer(by, why) {
			e.cfg.Logger.Warn("a member runs a newer worldnode, and this node must upgrade to follow it", "peer", by.String(), "err", why)
		}
		done(nil)
		return
	}
	if p.SetRefusal(why) {
		e.cfg.Logger.Warn("a member turned this node away", "peer", by.String(), "err", why)
	}
	// A member that does take this node in knows better, or will soon agree.
	if p.Alone() && errors.Is(why, roles.Banned) && p.Members().Removes(ban, p.Self) {
		e.setBanned(true, done)
	} else {
		done(nil)
	}
}

// Welcomed forgets any refusal, because a member has taken this node in.
func (e *Engine) Welcomed(done func(error)) {
	e.Presence.SetRefusal(nil)
	e.setBanned(false, done)
}

func (e *Engine) setBanned(banned bool, done func(error)) {
	p := e.Presence
	if p.Banned == banned && e.record.editing == 0 {
		done(nil)
		return
	}
	e.record.edit(func(r *Record) { r.Banned = banned }, func(err error) {
		if err != nil {
			e.cfg.Logger.Warn("a change of standing was not saved", "err", err)
		} else if p.Banned != banned {
			p.Banned = banned
			e.standingChanged()
			if p.Members().Role(p.Self) != routes.None { // or the log has told of it
				e.announce(event.RoleChanged{Member: p.ID, Role: p.Role()})
			}
		}
		done(err)
	})
}

func (e *Engine) standingChanged() {
	e.outbox.changed = true
	e.reviewOwnGuests()
}

// announce tells every view, and the log, of something that has happened to the room.
func (e *Engine) announce(news event.Event) {
	e.out.News = append(e.out.News, news)
	e.Views.Tell("", news, nil)
}
