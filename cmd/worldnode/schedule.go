package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
)

// maxScheduleWait is how long a room that is new to a schedule can go unnoticed.
const maxScheduleWait = time.Minute

// schedule is a host's --save-every and --save-keep.
type schedule struct {
	every lifetime
	keep  int
}

func (s *schedule) add(cmd *cobra.Command) {
	cmd.Flags().Var(&s.every, "save-every", "save each room that has changed this often, such as 30m or 1d")
	cmd.Flags().IntVar(&s.keep, "save-keep", 10, "keep each room's last `N` scheduled saves")
	completeWith(cmd, "save-every")
	completeWith(cmd, "save-keep")
}

func (s schedule) check(cmd *cobra.Command) error {
	switch {
	case s.keep < 1:
		return usageError{errors.New("--save-keep must be 1 or more"), cmd.CommandPath()}
	case s.every == 0 && cmd.Flags().Changed("save-keep"):
		return usageError{errors.New("--save-keep needs a schedule, such as --save-every 1h"), cmd.CommandPath()}
	}
	return nil
}

// run saves every room but Home, until ctx ends.
func (s schedule) run(ctx context.Context, n *node.Node, log *slog.Logger) {
	every, due := time.Duration(s.every)*time.Second, map[string]time.Time{}
	for wait := time.Duration(0); every > 0 && sleep(ctx, wait) == nil; {
		next := time.Now().Add(min(every, maxScheduleWait))
		for _, r := range sharedRooms(n) {
			at, known := due[r.ID()]
			if !known {
				at = firstDue(ctx, r, every)
			}
			if !time.Now().Before(at) {
				s.save(ctx, r, log)
				at = time.Now().Add(every)
			}
			if due[r.ID()] = at; at.Before(next) {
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

func (s schedule) save(ctx context.Context, r *node.Room, log *slog.Logger) {
	info, made, err := r.Autosave(ctx, s.keep)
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
