package antientropy

import (
	"context"
	"errors"

	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// storer is the last stage of a pull.
type storer struct {
	handler   Handler
	reporting bool                    // as pullOptions.report
	fail      context.CancelCauseFunc // ends the pull

	held               reconcile.HoldBack
	skipped, overQuota error // why some commits were left out
}

// take stores a batch once it is verified, unless the pull has failed.
func (s *storer) take(ctx context.Context, b *batch) {
	b.verifying.Wait()
	if s.reporting { // no game sees a map until it is reported whole, so nothing may be held back then, and nothing need be
		s.store(ctx, b.commits)
	} else if ctx.Err() == nil && len(b.commits) > 0 {
		premature, err := s.handler.StoreReady(ctx, b.commits)
		s.stored(err)
		s.store(ctx, s.held.Add(premature))
	}
	if ctx.Err() == nil && b.delivery != nil {
		if err := s.handler.StoreCheckpoint(ctx, b.delivery); err != nil {
			s.fail(err)
		}
	}
	if roles.ReasonOf(b.complaint) == roles.Protocol {
		s.skipped = b.complaint // those that this build can read are still taken
	} else if b.complaint != nil {
		s.fail(b.complaint)
	}
	if ctx.Err() == nil && s.skipped == nil && b.progress != nil {
		s.handler.Pulling(*b.progress)
	}
}

func (s *storer) store(ctx context.Context, commits []*state.Commit) {
	if ctx.Err() == nil && len(commits) > 0 {
		s.stored(s.handler.Store(ctx, nil, commits))
	}
}

func (s *storer) stored(err error) {
	switch {
	case errors.Is(err, state.ErrRoomFull):
		s.skipped = err // the erases further on are still taken
	case errors.Is(err, state.ErrOverQuota):
		s.overQuota = err // which does not keep a first sync from ending
	case err != nil:
		s.fail(err)
	}
}
