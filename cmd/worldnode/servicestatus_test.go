package main

import (
	"context"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLatestStatusIsPublishedOnceThereIsSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		status := ready{Content: &Content{Content: contentFallback}}
		status.follow = func(changed func()) {
			status.Content.Content = contentLoaded
			changed()
		}
		var log buffer
		var written []string
		freed := time.Now().Add(time.Minute)
		keepPublished(ctx, status, syscall.ENOSPC, slog.New(slog.NewTextHandler(&log, nil)), func(now ready) error {
			if time.Now().Before(freed) {
				return syscall.ENOSPC
			}
			written = append(written, now.Content.Content)
			return nil
		})
		equal(t, "written", strings.Join(written, " "), contentLoaded)
		equal(t, "warnings", strings.Count(log.String(), "\n"), 1)
	})
}
