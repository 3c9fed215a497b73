package hosting

import (
	"context"
	"log/slog"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/pause"
)

// maxScheduleWait is how long a room that is new to a schedule can go unnoticed.
const maxScheduleWait = time.Minute

// Autosave saves every room but Home that often, and keeps so many saves of each, until ctx ends. 0 is never.
func Autosave(ctx context.Context, n *node.Node, every time.Duration, keep int, log *slog.Logger) {
	due := map[string]time.Time{}
	for wait := time.Duration(0); every > 0 && pause.For(ctx, wait) == nil; {
		next := time.Now().Add(min(every, maxScheduleWait))
		for _, r := range SharedRooms(n) {
			at, known := due[r.ID()]
			if !known {
				at = firstDue(ctx, r, every)
			}
			if !time.Now().Before(at) {
				saveRoom(ctx, r, keep, log)
				at = time.Now().Add(every)
			}
			due[r.ID()] = at
			if at.Before(next) {
				next = at
			}
		}
		wait = time.Until(next)
	}
}

// firstDue goes by the last run's saves, so that restarts neither put saving off nor use up those that are kept.
func firstDue(ctx context.Context, r *node.Room, every time.Duration) time.Time {
	saves, _ := r.Saves(ctx) // saving meets any error again
	for _, s := range saves {
		if s.Scheduled {
			return time.Now().Add(every - max(time.Since(s.Time), 0))
		}
	}
	return time.Now()
}

func saveRoom(ctx context.Context, r *node.Room, keep int, log *slog.Logger) {
	info, made, err := r.Autosave(ctx, node.AutosaveOptions{Keep: keep})
	log = log.With("room", r.ID(), "room_name", r.Name())
	switch {
	case err != nil && ctx.Err() == nil:
		log.Warn("a scheduled save failed", "err", err)
	case made && info.MissingBlobs > 0:
		log.Warn("saved a room without some blobs, which no member in reach has", "save", info.Name, "missing", info.MissingBlobs)
	case made:
		log.Info("saved a room", "save", info.Name, "keys", info.Keys, "size", info.Size)
	}
}
