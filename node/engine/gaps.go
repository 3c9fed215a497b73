package engine

import (
	"errors"

	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// This file keeps presence.Gaps up to date, and on disk, so that a restart does not make a room pass for whole.

// gapKeeper is how far the stored gaps lag behind. They are saved at most once a tick, apart from the first.
type gapKeeper struct{ changed, saving bool }

// HearGaps takes what a member's heartbeat says that it lacks.
func (e *Engine) HearGaps(from roles.Member, theirs []reconcile.Gap) {
	if gaps := &e.Presence.Gaps; len(theirs) > 0 || len(gaps.Heard) > 0 {
		e.editGaps(func(local *state.Snapshot) bool { return gaps.Hear(e.cfg.Now(), from, theirs, local) })
	}
}

// Level notes that this node has all that a member has.
func (e *Engine) Level(with roles.Member) {
	if gaps := &e.Presence.Gaps; len(gaps.Own) > 0 {
		e.editGaps(func(local *state.Snapshot) bool { return gaps.Level(with, local) })
	}
}

func (e *Engine) noteDeferred(deferred []state.Gap) {
	if len(deferred) == 0 {
		return
	}
	e.editGaps(func(*state.Snapshot) bool {
		for _, gap := range deferred {
			e.Presence.Gaps.Defer(e.cfg.Now(), gap)
		}
		return true
	})
}

func (e *Engine) reviewGaps() {
	if gaps := &e.Presence.Gaps; !gaps.Empty() {
		diskFull := errors.Is(e.cfg.Writable(), roles.DiskFull)
		e.editGaps(func(local *state.Snapshot) bool {
			return gaps.Review(e.cfg.Now(), local, func(g state.Gap) state.GapCause { return e.cfg.Log.CauseNow(g, local.Members, diskFull) })
		})
	}
	e.saveGaps()
}

func (e *Engine) editGaps(edit func(local *state.Snapshot) (changed bool)) {
	local, gaps := e.Commits.Snapshot(), &e.Presence.Gaps
	defer local.Release()
	wasWhole, hadOwn := gaps.Empty(), len(gaps.Own) > 0
	if !edit(local) {
		return
	}
	e.gaps.changed = true
	if !hadOwn && len(gaps.Own) > 0 {
		e.cfg.Logger.Warn("this node lacks part of the room", "err", gaps.Problem(local.Members))
		e.outbox.changed = true
	}
	if wasWhole {
		e.saveGaps()
	}
}

// saveGaps may fail on a full disk, and is then tried again.
func (e *Engine) saveGaps() {
	k := &e.gaps
	if !k.changed || k.saving {
		return
	}
	k.changed, k.saving = false, true
	gaps := e.Presence.Gaps.Clone()
	e.record.edit(func(r *Record) { r.Gaps = &gaps }, func(err error) { k.saving, k.changed = false, k.changed || err != nil })
}
