// Package source gives the map readers their input, and keeps one import within
// its limits of memory and time.
//
// A reader calls Spend before it allocates in proportion to a number that a
// file declares, and Tick in every long loop.
package source

import (
	"context"
	"fmt"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

const (
	maxMemory   = 3 << 30 // bytes that one import may hold at once
	maxWarnings = 20
	tickEvery   = 1 << 16 // the most units of work between looks at the context
)

// Job is one import. It is used from one goroutine.
type Job struct {
	// Load returns a file's content. NewJob makes it read the disk.
	Load func(path string) ([]byte, error)
	// List returns the names of a folder's files, sorted, or none if it cannot be read.
	List     func(dir string) []string
	Warnings []string

	ctx      context.Context
	progress func(stage string, done, total int64)
	held     int64

	stage             string
	done, total, next int64
}

// NewJob starts an import. progress may be nil.
func NewJob(ctx context.Context, progress func(stage string, done, total int64)) *Job {
	j := &Job{ctx: ctx, progress: progress}
	j.Load, j.List = j.readFile, listFiles
	return j
}

// Spend accounts for memory that is about to be held or, if negative, was let go.
func (j *Job) Spend(bytes int) error {
	j.held += int64(bytes)
	if j.held > maxMemory {
		return roles.TooLarge.Errorf("importing it would take more than %d GiB of memory; split it into several maps", maxMemory>>30)
	}
	return nil
}

// Quiet returns a job for parsing a companion file: it is cancelled with j, and
// leaves j's progress alone.
func (j *Job) Quiet() *Job { return NewJob(j.ctx, nil) }

// Begin starts a stage of total units of work.
func (j *Job) Begin(stage string, total int) {
	j.stage, j.done, j.total, j.next = stage, 0, int64(total), 0
}

// Tick counts work done in the stage, and fails once the import is cancelled.
func (j *Job) Tick(units int) error {
	j.done += int64(units)
	if j.done < j.next {
		return nil
	}
	j.next = j.done + min(tickEvery, j.total/100+1)
	if j.done < j.total {
		j.next = min(j.next, j.total)
	}
	if j.progress != nil {
		j.progress(j.stage, min(j.done, j.total), j.total)
	}
	return j.Err()
}

// Err reports whether the import is cancelled, for work that no stage counts.
func (j *Job) Err() error { return j.ctx.Err() }

// Warnf adds a warning, unless it was given before or there are many already.
func (j *Job) Warnf(format string, args ...any) {
	if len(j.Warnings) >= maxWarnings {
		return
	}
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.Warnings, text) {
		j.Warnings = append(j.Warnings, text)
	}
}
