package engine

import (
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/roles"
)

// This file has the inputs that bring other members' realtime keys.

// Receive takes what a member has gossiped, other than commits: its own keys, an unreliable message or, from a preferred host, others' keys.
func (e *Engine) Receive(from roles.Member, scope string, p fanout.Packet) {
	if p.Message != nil {
		e.Messages.ReceiveUnreliable(from, *p.Message)
		return
	}
	members, now := e.Presence.Members(), e.cfg.Now()
	if p.Forwarded && !e.Leadership.Elections.Preferred(from) {
		return
	}
	authorOf := func(named fanout.Short) (roles.Member, bool) {
		if p.Forwarded {
			return e.directory.Find(members, named)
		}
		return from, true
	}
	forward := p.ToForward && e.preferences.told.Forwards && e.directory.Names(members, from)
	for _, f := range p.Frames {
		if author, known := authorOf(f.Author); known && !e.Realtime.Receive(now, author, scope, f.Record) {
			e.outbox.missing = true
		}
		if forward && e.Realtime.IsOpen(scope) && e.Presence.Online(from) {
			e.outbox.forwarded.AddFrame(e.cfg.Uptime(), scope, from, f.Record)
		}
	}
	for _, u := range p.Updates {
		author, known := authorOf(u.Author)
		if !known {
			continue
		}
		if scope, taken := e.Realtime.ReceiveUpdate(now, author, u.Record); taken && forward {
			e.outbox.forwarded.AddUpdate(e.cfg.Uptime(), scope, from, u.Record)
		}
	}
}

// ReceiveSnapshot takes all of a member's realtime keys in one scope.
func (e *Engine) ReceiveSnapshot(from roles.Member, f replicate.ScopedFrame) {
	e.Realtime.ReceiveSnapshot(e.cfg.Now(), from, f.Scope, f.Frame)
	e.outbox.missing = true
}
