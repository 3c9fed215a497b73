package main

import (
	"context"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/hosting"
)

func TestTheLatestStatusIsPublishedOnceThereIsSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		status := ready{Content: &hosting.Content{Content: hosting.Fallback}}
		status.follow = func(changed func()) {
			status.Content.Content = hosting.Loaded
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
		equal(t, "written", strings.Join(written, " "), hosting.Loaded)
		equal(t, "warnings", strings.Count(log.String(), "\n"), 1)
	})
}
