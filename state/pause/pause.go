// Package pause has a sleep that a context can end, and tickers that share their wake-ups.
package pause

import (
	"context"
	"time"
)

// For waits for d, or until ctx ends, and returns the context's error.
func For(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
