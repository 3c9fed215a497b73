package replicate

import (
	"context"
	"sync"
)

// tasks owns a set of goroutines, some of them started by peers at any moment.
type tasks struct {
	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex // orders wg.Add against stop
	wg     sync.WaitGroup
}

func newTasks(parent context.Context) *tasks {
	t := &tasks{}
	t.ctx, t.cancel = context.WithCancel(parent)
	return t
}

func (t *tasks) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.wg.Add(1)
	return true
}

// run calls f as one of the tasks, and start does so in a new goroutine. Both
// return false, without calling it, once the tasks are cancelled.
func (t *tasks) run(f func()) bool {
	if !t.enter() {
		return false
	}
	defer t.wg.Done()
	f()
	return true
}

func (t *tasks) start(f func()) bool {
	if !t.enter() {
		return false
	}
	go func() {
		defer t.wg.Done()
		f()
	}()
	return true
}

// stop cancels the tasks and waits for them.
func (t *tasks) stop() {
	t.mu.Lock()
	t.cancel()
	t.mu.Unlock()
	t.wg.Wait()
}

// signal wakes the goroutine that waits on c, which has room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
