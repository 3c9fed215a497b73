package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"sync"
	"time"
)

// trialTimeout bounds a trial, with the folders that it has to prepare.
const trialTimeout = time.Hour

var errFinished = errors.New("the trial has finished")

// trial is one run of one workload. It owns its goroutines, processes and
// folders, which all end with it. As in a test, its first failure ends it.
type trial struct {
	*settings
	name  string
	scale float64

	ctx     context.Context
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
	dirs    []string
}

// attempt runs body as a trial, and returns once all that it started has ended.
func attempt(ctx context.Context, s *settings, name string, scale float64, body func(*trial)) error {
	ctx, stop := context.WithTimeoutCause(ctx, trialTimeout, fmt.Errorf("not finished after %v", trialTimeout))
	defer stop()
	t := &trial{settings: s, name: name, scale: scale}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	t.spawn(func() {
		body(t)
		t.cancel(errFinished)
	})
	t.workers.Wait()
	err := context.Cause(t.ctx)
	if errors.Is(err, errFinished) {
		err = nil
	}
	for _, dir := range t.dirs {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}

func (t *trial) spawn(work func()) { t.workers.Go(work) }

func (t *trial) atEnd(work func()) {
	t.spawn(func() {
		<-t.ctx.Done()
		work()
	})
}

// check ends the trial and the calling goroutine, if there is an error.
func (t *trial) check(err error) {
	if err != nil {
		t.cancel(err)
		runtime.Goexit()
	}
}

func (t *trial) failf(format string, args ...any) { t.check(fmt.Errorf(format, args...)) }

func (t *trial) wantCount(what string, got, want int) {
	if got != want {
		t.failf("%s has %d, and not %d", what, got, want)
	}
}

func receive[T any](t *trial, from <-chan T) (v T) {
	select {
	case v = <-from:
	case <-t.ctx.Done():
		runtime.Goexit()
	}
	return v
}

func send[T any](t *trial, to chan<- T, v T) {
	select {
	case to <- v:
	case <-t.ctx.Done():
		runtime.Goexit()
	}
}

func (t *trial) sleep(d time.Duration) { receive(t, time.After(d)) }

// await polls, so it is for setting up and never for timing.
func (t *trial) await(what string, done func() bool) {
	const limit = 2 * time.Minute
	for began := time.Now(); !done(); t.sleep(10 * time.Millisecond) {
		if time.Since(began) > limit {
			t.failf("waited %v for %s", limit, what)
		}
	}
}

// tempDir is for the trial's first goroutine.
func (t *trial) tempDir() string {
	dir, err := os.MkdirTemp(t.scratch, "")
	t.check(err)
	t.dirs = append(t.dirs, dir)
	return dir
}

// size scales a count, down to 2.
func (t *trial) size(full int) int { return max(int(math.Round(float64(full)*t.scale)), 2) }

// span scales a time, down to half a second.
func (t *trial) span(full time.Duration) time.Duration {
	return max(time.Duration(float64(full)*t.scale), time.Second/2)
}
