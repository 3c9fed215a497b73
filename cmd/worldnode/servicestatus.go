package main

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"
)

const publishRetry = time.Second

// keepPublished publishes each change of status until ctx ends, and tries again
// after a failure. failed is how the last try went.
func keepPublished(ctx context.Context, status ready, failed error, log *slog.Logger, publish func(ready) error) {
	now, changes := status.clone(), make(chan ready)
	var following sync.WaitGroup
	defer following.Wait()
	if status.follow != nil {
		following.Go(func() {
			status.follow(func() {
				select {
				case changes <- status.clone():
				case <-ctx.Done():
				}
			})
		})
	}
	for warned := false; ; failed = publish(now) {
		var retry <-chan time.Time
		if failed != nil && !warned {
			log.Warn("the status file was not written; still trying", "err", failed)
		}
		warned = failed != nil
		if warned {
			retry = time.After(publishRetry)
		}
		select {
		case <-ctx.Done():
			return
		case now = <-changes:
		case <-retry:
		}
	}
}

// clone copies what follow changes.
func (r ready) clone() ready {
	r.Rooms = slices.Clone(r.Rooms)
	if len(r.Rooms) > 0 {
		r.repeatFirstRoom()
	}
	return r
}

// repeatFirstRoom sets the fields at the top of a host's ready line.
func (r *ready) repeatFirstRoom() {
	first := r.Rooms[0]
	r.Room, r.Invitation, r.Content = first.Room, first.Invitation, &first.Content
}

func isNoSpace(err error) bool {
	const handleDiskFull, diskFull = syscall.Errno(39), syscall.Errno(112) // on Windows
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) ||
		runtime.GOOS == "windows" && (errors.Is(err, handleDiskFull) || errors.Is(err, diskFull))
}
