package engine

import (
	"slices"

	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/replicate/fanout"
)

// preferences is what this node has told its peers about how to send to it.
type preferences struct {
	told    fanout.Preferences
	hurried bool // a change has had a heartbeat of its own since the last tick
}

// SetFocus gives a view's realtime focus, or with nil ends it.
func (e *Engine) SetFocus(v *view.View, focus *fanout.Sphere) {
	v.Focus = focus
	e.reviewFocus()
}

// reviewFocus follows a change to the views. A game that has no focus wants everything, and a tool that has none takes what the games get.
func (e *Engine) reviewFocus() {
	next, was := e.preferences.told, e.preferences.told.Focus
	next.Focus = nil
	for v := range e.Views.All() {
		if v.Focus == nil && v.Game || v.Focus != nil && len(next.Focus) == fanout.MaxSpheres {
			next.Focus = nil
			break
		}
		if v.Focus == nil {
			continue
		}
		if i := len(next.Focus); i < len(was) && was[i].StillFits(*v.Focus) {
			next.Focus = append(next.Focus, was[i])
		} else {
			next.Focus = append(next.Focus, v.Focus.Padded())
		}
	}
	// A focus that only drifts can wait for the next heartbeat.
	e.prefer(next, !slices.EqualFunc(was, next.Focus, fanout.Sphere.Holds))
}

// reviewHosts follows a change to who is in reach, or is a preferred host.
func (e *Engine) reviewHosts() {
	next, elections, members := e.preferences.told, e.Leadership.Elections, e.Presence.Members()
	next.Hosts = nil
	for _, host := range elections.Hosts() {
		if len(next.Hosts) < fanout.MaxHosts && e.Presence.Online(host) && e.directory.Names(members, host) {
			next.Hosts = append(next.Hosts, fanout.ShortOf(host))
		}
	}
	next.Forwards, next.Direct = elections.Preferred(e.cfg.Self), next.Hosts != nil && !e.directory.Names(members, e.cfg.Self)
	e.prefer(next, true)
}

func (e *Engine) prefer(next fanout.Preferences, urgent bool) {
	p := &e.preferences
	if next.Equal(&p.told) {
		return
	}
	p.told, e.outbox.preferences = next, &next
	if urgent && !p.hurried {
		p.hurried, e.outbox.beat = true, true
	}
}
