package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/worldnode/worldnode/state/pause"
)

const (
	progressDelay = time.Second
	// A terminal's line is redrawn often. A log gets a new line now and then.
	redrawInterval  = 250 * time.Millisecond
	newLineInterval = 2 * time.Second
)

// showProgress shows what describe returns on stderr, if the work takes long, until stop is called.
func (d *diagnostics) showProgress(ctx context.Context, describe func(context.Context) string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	terminal := term.IsTerminal(int(os.Stderr.Fd()))
	var showing sync.WaitGroup
	showing.Go(func() {
		width := 0
		for wait := progressDelay; pause.For(ctx, wait) == nil; {
			switch line := describe(ctx); {
			case line == "":
			case terminal:
				width, wait = max(width, len(line)), redrawInterval
				fmt.Fprintf(d.to, "\r%-*s", width, line)
			default:
				wait = newLineInterval
				d.note("%s", line)
			}
		}
		if width > 0 {
			fmt.Fprintf(d.to, "\r%*s\r", width, "")
		}
	})
	return func() { cancel(); showing.Wait() }
}

// showStages is showProgress for work that says where it is. Any goroutine may call show.
func (d *diagnostics) showStages(ctx context.Context, first string) (show func(line string), stop func()) {
	var latest atomic.Pointer[string]
	latest.Store(&first)
	return func(line string) { latest.Store(&line) }, d.showProgress(ctx, func(context.Context) string { return *latest.Load() })
}
