package engine

import (
	"errors"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// gapKeeper keeps presence.Gaps up to date, and on disk, so that a restart does not make a room pass for whole.
type gapKeeper struct {
	gaps    *presence.Gaps
	commits *commitq.Queue
	record  *recordKeeper
	outbox  *outbox
	cfg     *Config

	// These say how far the stored gaps lag behind. They are saved at most once a tick, apart from the first.
	changed, saving bool
}

// HearGaps takes what a member's heartbeat says that it lacks.
func (e *Engine) HearGaps(from roles.Member, theirs []reconcile.Gap) { e.gaps.hear(from, theirs) }

// Level notes that this node has all that a member has.
func (e *Engine) Level(with roles.Member) { e.gaps.level(with) }

func (k *gapKeeper) hear(from roles.Member, theirs []reconcile.Gap) {
	if len(theirs) > 0 || len(k.gaps.Heard) > 0 {
		k.edit(func(local *state.Snapshot) bool { return k.gaps.Hear(k.cfg.Now(), from, theirs, local) })
	}
}

func (k *gapKeeper) level(with roles.Member) {
	if len(k.gaps.Own) > 0 {
		k.edit(func(local *state.Snapshot) bool { return k.gaps.Level(with, local) })
	}
}

func (k *gapKeeper) noteDeferred(deferred []state.Gap) {
	if len(deferred) == 0 {
		return
	}
	k.edit(func(*state.Snapshot) bool {
		for _, gap := range deferred {
			k.gaps.Defer(k.cfg.Now(), gap)
		}
		return true
	})
}

func (k *gapKeeper) review() {
	if !k.gaps.Empty() {
		diskFull := errors.Is(k.cfg.Writable(), roles.DiskFull)
		k.edit(func(local *state.Snapshot) bool {
			return k.gaps.Review(k.cfg.Now(), local, func(g state.Gap) state.GapCause { return k.cfg.Log.CauseNow(g, local.Members, diskFull) })
		})
	}
	k.save()
}

func (k *gapKeeper) edit(change func(local *state.Snapshot) (changed bool)) {
	local := k.commits.Snapshot()
	defer local.Release()
	wasWhole, hadOwn := k.gaps.Empty(), len(k.gaps.Own) > 0
	if !change(local) {
		return
	}
	k.changed = true
	if !hadOwn && len(k.gaps.Own) > 0 {
		k.cfg.Logger.Warn("this node lacks part of the room", "err", k.gaps.Problem(local.Members))
		k.outbox.changed = true
	}
	if wasWhole {
		k.save()
	}
}

// save may fail on a full disk, and is then tried again.
func (k *gapKeeper) save() {
	if !k.changed || k.saving {
		return
	}
	k.changed, k.saving = false, true
	gaps := k.gaps.Clone()
	k.record.edit(func(r *Record) { r.Gaps = &gaps }, func(err error) { k.saving, k.changed = false, k.changed || err != nil })
}
